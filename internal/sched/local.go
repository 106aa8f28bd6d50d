package sched

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/proc"
)

// StartLocal starts an agent as a child. It shares the caller's stdin and stderr.
func StartLocal(reaper *proc.Reaper, job string, host int) (*Carrier, error) {
	down, err := proc.PipeTo()
	if err != nil {
		return nil, err
	}
	defer down.CloseTheirs()
	up, err := proc.PipeFrom()
	if err != nil {
		return nil, err
	}
	defer up.CloseTheirs()
	c := newCarrier()
	c.In, c.Out = up.Ours, down.Ours
	files := append(proc.Inherited(LinkFD), down.Theirs, up.Theirs)
	files[1] = 2
	// It stays in the caller's session, by which some schedulers find a job's processes.
	c.Pid, err = reaper.Start(proc.Self, Argv(LocalRole, job, host), &syscall.ProcAttr{
		Env: os.Environ(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true},
	}, c.watch)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", proc.Self, err)
	}
	return c, nil
}

// A Here knows the names of the launcher's host.
type Here struct {
	Hostname  string
	user      string
	addresses func() []netip.Addr
}

// NewHere returns the Here of this process.
func NewHere() *Here {
	hostname, _ := os.Hostname() // then only "localhost" and the addresses name it
	return &Here{hostname, os.Getenv("USER"), sync.OnceValue(ownAddresses)}
}

func ownAddresses() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs() // then only the names tell
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// IsCalled reports whether host is this one by its very name.
func (h *Here) IsCalled(host hostlist.Host) bool {
	name, own := host.Key(), strings.ToLower(h.Hostname)
	short, _, _ := strings.Cut(own, ".")
	return name == "localhost" || name == own || name == short
}

// Is reports whether host needs no remote shell. It asks DNS only about a name
// that begins like this host's own. An alias that it misses is found out by
// the agent's Hello.
func (h *Here) Is(host hostlist.Host) bool {
	if host.Port != 0 || host.User != "" && host.User != h.user {
		return false
	}
	if h.IsCalled(host) {
		return true
	}
	name := host.Key()
	short, _, _ := strings.Cut(strings.ToLower(h.Hostname), ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return slices.Contains(h.addresses(), address.Unmap().WithZone(""))
	}
	resolver := &net.Resolver{PreferGo: true}
	if !strings.HasPrefix(name, short+".") {
		resolver.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	addresses, _ := resolver.LookupNetIP(ctx, "ip", host.Name) // the remote shell may still know it
	return slices.ContainsFunc(addresses, func(address netip.Addr) bool {
		return address.IsLoopback() || slices.Contains(h.addresses(), address.Unmap().WithZone(""))
	})
}
