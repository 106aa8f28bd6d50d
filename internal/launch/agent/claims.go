package agent

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A job claims a core by binding a socket to an abstract name. Every user's
// jobs see that name, only one can have it, and it goes with its process.
const claimPrefix = "@rankrun.core."

// claims are the cores that this agent has, by place.CoreID.
type claims struct {
	sockets map[int]int
	users   map[int]int // ranks
	byRank  map[jobinfo.Proc][]int
}

func newClaims() claims { return claims{map[int]int{}, map[int]int{}, map[jobinfo.Proc][]int{}} }

// take reports whether nobody had the core. Where claims cannot be made, nobody has.
func (c claims) take(core int) bool {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	if err = syscall.Bind(fd, &syscall.SockaddrUnix{Name: claimPrefix + strconv.Itoa(core)}); err != nil {
		_ = syscall.Close(fd)
		return !errors.Is(err, syscall.EADDRINUSE)
	}
	c.sockets[core] = fd
	return true
}

func (c claims) use(rank jobinfo.Proc, core int) {
	if _, held := c.sockets[core]; held {
		c.users[core]++
		c.byRank[rank] = append(c.byRank[rank], core)
	}
}

func (c claims) release(rank jobinfo.Proc) {
	for _, core := range c.byRank[rank] {
		if c.users[core]--; c.users[core] == 0 {
			_ = syscall.Close(c.sockets[core])
			delete(c.sockets, core)
		}
	}
	delete(c.byRank, rank)
}

// claimedCores lists those that any job on this host has.
func claimedCores() idset.Set {
	table, _ := os.ReadFile("/proc/net/unix")
	var cores []int
	for line := range strings.Lines(string(table)) {
		_, number, _ := strings.Cut(strings.TrimSpace(line), " "+claimPrefix)
		if core, err := strconv.Atoi(number); err == nil {
			cores = append(cores, core)
		}
	}
	return idset.Of(cores...)
}

// settleCores makes the CPUs of a launch's seats final, and adds their locality.
func (a *agent) settleCores(m *msg.Launch) {
	bindings := make([]idset.Set, len(m.Ranks))
	for i, seat := range m.Ranks {
		bindings[i] = seat.CPUs
	}
	if m.Claim {
		if shared := place.ResolveClaims(m.Topology, bindings, m.Movable, a.claims.take); shared != nil {
			a.notice("%s", place.SharingWarning(a.hostname, shared, m.Movable))
		}
	}
	for i, cpus := range bindings {
		if cpus == nil {
			continue
		}
		m.Ranks[i].CPUs, m.Ranks[i].Locality = cpus, m.Topology.Locality(cpus)
		if m.Claim {
			for _, core := range m.Topology.Holding(cpus)[topo.Core] {
				a.claims.use(jobinfo.Proc{World: m.World.ID, Rank: m.Ranks[i].Rank}, place.CoreID(m.Topology, m.Topology.Objects[topo.Core][core]))
			}
		}
	}
}
