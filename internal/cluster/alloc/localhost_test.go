package alloc

import (
	"net/netip"
	"testing"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// The names are addresses or this host's own, so nothing is looked up.
func TestLocalHost(t *testing.T) {
	local := &LocalHost{
		Hostname:  "Head.example",
		user:      "ana",
		addresses: func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("192.0.2.1")} },
	}
	for host, want := range map[hostlist.Host]bool{
		{Name: "localhost"}:         true,
		{Name: "HEAD"}:              true,
		{Name: "head.example"}:      true,
		{Name: "head", User: "ana"}: true,
		{Name: "head", User: "bob"}: false,
		{Name: "head", Port: 2222}:  false,
		{Name: "192.0.2.1"}:         true,
		{Name: "::ffff:192.0.2.1"}:  true,
		{Name: "192.0.2.2"}:         false,
	} {
		if local.Is(host) != want {
			t.Errorf("%+v: want %v", host, want)
		}
	}
}
