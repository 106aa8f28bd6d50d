package launcher

import (
	"net/netip"
	"slices"
	"testing"
)

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

func TestChoiceOfTransport(t *testing.T) {
	for btl, want := range map[string]bool{
		"":               false,
		"tcp,self":       true,
		"self,vader,tcp": false,
		"^sm":            true,
		"^openib":        false,
	} {
		if OnlyTCP(environment{"OMPI_MCA_btl": btl}.get) != want {
			t.Errorf("%q is not taken as %v", btl, want)
		}
	}
}

func TestChoiceOfAddresses(t *testing.T) {
	loopback := netip.MustParseAddr("127.0.0.1")
	for _, c := range []struct {
		include, exclude string
		wantLoopback     bool
	}{
		{"", "", false},
		{"lo", "", true},
		{"none,127.0.0.0/8", "", true},
		{"lo", "127.0.0.0/8", false},
	} {
		env := environment{"OMPI_MCA_btl_tcp_if_include": c.include, "OMPI_MCA_btl_tcp_if_exclude": c.exclude}
		got, err := Addresses(env.get)
		if slices.Contains(got, loopback) != c.wantLoopback || (err == nil) != (len(got) > 0) {
			t.Errorf("%+v gave %v, %v", c, got, err)
		}
	}
}
