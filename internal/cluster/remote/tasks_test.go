package remote

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/system/proc"
)

func TestSSHConnection(t *testing.T) {
	ends := func(near, far string) proc.Connection {
		return proc.Connection{Near: netip.MustParseAddrPort(near), Far: netip.MustParseAddrPort(far)}
	}
	for text, want := range map[string]proc.Connection{
		"192.0.2.1 50000 192.0.2.2 22\n":     ends("192.0.2.1:50000", "192.0.2.2:22"),
		"2001:db8::1 50000 2001:db8::2 2222": ends("[2001:db8::1]:50000", "[2001:db8::2]:2222"),
		"":                                   {},
		"192.0.2.1 50000 22":                 {},
		"192.0.2.1 50000 192.0.2.2 65536":    {},
		"UNKNOWN 65535 192.0.2.2 22":         {},
	} {
		if got := SSHConnection(text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

// An empty word would hang Torque's pbsdsh.
func TestAnErrandRoundTripsWithNoEmptyWord(t *testing.T) {
	addresses := rapid.Custom(func(t *rapid.T) netip.AddrPort {
		address := netip.MustParseAddr(rapid.SampledFrom([]string{"192.0.2.1", "2001:db8::1"}).Draw(t, "address"))
		return netip.AddrPortFrom(address, rapid.Uint16().Draw(t, "port"))
	})
	rapid.Check(t, func(t *rapid.T) {
		e := GuardArgs{
			Job:       rapid.StringMatching("[a-z0-9]{1,8}").Draw(t, "job"),
			build:     rapid.SampledFrom([]string{"", "0123456789abcdef"}).Draw(t, "build"), // a stripped program has none
			ticket:    rapid.SampledFrom([]string{"1/", "12/node2"}).Draw(t, "ticket"),
			keyFile:   rapid.SampledFrom([]string{string(alloc.KeyFromStdin), "/my home/key"}).Draw(t, "key"),
			patience:  time.Duration(rapid.Int64Min(0).Draw(t, "patience")),
			addresses: rapid.SliceOfN(addresses, 1, 3).Draw(t, "addresses"),
		}
		args := e.args()
		if back, err := ParseGuardArgs(args[1:]); args[0] != ConnectingGuardRole || slices.Contains(args, "") || err != nil || !reflect.DeepEqual(back, e) {
			t.Fatalf("%q came back as %+v, %v", args, back, err)
		}
	})
}

func TestBadErrands(t *testing.T) {
	for _, rest := range []string{"", "5s", "soon 192.0.2.1:7", "5s 192.0.2.1", "5s node1:7 192.0.2.1:7"} {
		if e, err := ParseGuardArgs(strings.Fields("job build= 1/ stdin " + rest)); err == nil {
			t.Errorf("%q gives %+v", rest, e)
		}
	}
}
