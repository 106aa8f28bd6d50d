// Package rendezvous decides where the ranks of a PyTorch job meet: at which address and port rank 0 serves the store,
// and on which hosts gloo must be told an interface.
//
// The caller reads the user's Settings, has the hosts try the Candidates, and passes the results to the methods of
// Trial. The package touches nothing.
package rendezvous

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A Setting is the user's value of a variable.
type Setting struct {
	Value      string // empty if there is none
	IsRequired bool   // it is on the command line, so no other value may take its place
}

// Settings returns MASTER_ADDR and MASTER_PORT. Those that come from the rank of an outer job are not the user's.
func Settings(app jobinfo.App) (address, port Setting) {
	isInRank := valueOf(app.Env, "RANK") != "" && valueOf(app.Env, "LOCAL_RANK") != ""
	setting := func(name string) Setting {
		if value := valueOf(app.Set, name); value != "" || isInRank {
			return Setting{Value: value, IsRequired: value != ""}
		}
		return Setting{Value: valueOf(app.Env, name)}
	}
	return setting("MASTER_ADDR"), setting("MASTER_PORT")
}

// valueOf returns the last value that entries give a variable.
func valueOf(entries []string, name string) string {
	for _, entry := range slices.Backward(entries) {
		if value, isIt := strings.CutPrefix(entry, name+"="); isIt {
			return value
		}
	}
	return ""
}

// Port returns the setting as a port. That is 0 if any port will do.
func (s Setting) Port() (int, error) {
	port, err := strconv.ParseUint(cmp.Or(s.Value, "0"), 10, 16)
	if err != nil {
		return 0, fmt.Errorf("MASTER_PORT is %q, which is not a port; unset it, and rankrun chooses one", s.Value)
	}
	return int(port), nil
}

// Candidates returns the addresses of hosts[0] that the others may reach, the likeliest first: the one that its name
// resolves to, and then those in a subnet that most of them share. An address that several hosts have is left out.
func Candidates(hosts []facts.Host, named string) []string {
	clashes := check.Clashes(hosts)
	var found []netip.Prefix
	scores := map[netip.Prefix]int{}
	for _, i := range hosts[0].Interfaces {
		for _, prefix := range i.Addresses {
			if i.Up && clashes[prefix.Addr()] == nil {
				found = append(found, prefix)
				scores[prefix] = countIn(hosts, prefix)
			}
			if prefix.Addr().String() == named {
				scores[prefix] = len(hosts) + 1
			}
		}
	}
	slices.SortStableFunc(found, func(a, b netip.Prefix) int { return scores[b] - scores[a] })
	addresses := make([]string, len(found))
	for i, prefix := range found {
		addresses[i] = prefix.Addr().String()
	}
	return addresses
}

// countIn returns how many hosts have an address in a subnet.
func countIn(hosts []facts.Host, subnet netip.Prefix) (count int) {
	isInside := func(i facts.Interface) bool {
		return i.Up && slices.ContainsFunc(i.Addresses, func(p netip.Prefix) bool { return subnet.Contains(p.Addr()) })
	}
	for _, h := range hosts {
		if slices.ContainsFunc(h.Interfaces, isInside) {
			count++
		}
	}
	return count
}
