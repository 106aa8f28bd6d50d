// Package cores gives ranks their CPUs. Before a launch it claims their cores against other jobs on the host, and
// just before each rank starts it binds it.
//
// It touches abstract Unix sockets, /proc/net/unix, and the CPU mask of the calling thread. None of that can hang.
package cores

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file claims cores. A job claims one by binding a socket to an abstract name. Every user's jobs see that name,
// only one can have it, and the kernel frees it when its process ends.

// HostPrefix begins the names that all jobs on a host claim.
const HostPrefix = "@rankrun.core."

// Claims are the cores that one agent has, by place.CoreID. They are safe for concurrent use.
type Claims struct {
	prefix string

	mu      sync.Mutex
	sockets map[int]int // by core
	users   map[int]int // by core: how many ranks are on it
	byRank  map[jobinfo.Proc][]int
}

// NewClaims returns Claims that compete with all others of the same prefix.
func NewClaims(prefix string) *Claims {
	return &Claims{prefix: prefix, sockets: map[int]int{}, users: map[int]int{}, byRank: map[jobinfo.Proc][]int{}}
}

// Assign returns a launch's assignments with their final CPUs and their locality. If the launch asks for claims,
// ranks may be moved off cores that another job has. shared are the CPUs that they still share with one.
func (c *Claims) Assign(launch *msg.Launch) (ranks []jobinfo.Assignment, shared idset.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	machine := launch.Topology
	bindings := make([]idset.Set, len(launch.Ranks))
	for i, assignment := range launch.Ranks {
		bindings[i] = assignment.CPUs
	}
	if launch.Claim {
		shared = place.ResolveClaims(machine, bindings, launch.Movable, c.take)
	}
	for i, assignment := range launch.Ranks {
		if cpus := bindings[i]; cpus != nil {
			assignment.CPUs = cpus
			assignment.Locality = machine.Locality(cpus)
		}
		if launch.Claim && assignment.CPUs != nil {
			c.use(jobinfo.Proc{World: launch.World.ID, Rank: assignment.Rank}, machine, assignment.CPUs)
		}
		ranks = append(ranks, assignment)
	}
	return ranks, shared
}

// take claims a core, and reports whether it was free. Where claims cannot be made, every core counts as free.
func (c *Claims) take(core int) bool {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	if err = syscall.Bind(fd, &syscall.SockaddrUnix{Name: c.prefix + strconv.Itoa(core)}); err != nil {
		_ = syscall.Close(fd)
		return !errors.Is(err, syscall.EADDRINUSE)
	}
	c.sockets[core] = fd
	return true
}

// use notes that a rank runs on the claimed cores among those of cpus.
func (c *Claims) use(rank jobinfo.Proc, machine *topo.Machine, cpus idset.Set) {
	for _, index := range machine.Holding(cpus)[topo.Core] {
		core := place.CoreID(machine, machine.Objects[topo.Core][index])
		if _, held := c.sockets[core]; held {
			c.users[core]++
			c.byRank[rank] = append(c.byRank[rank], core)
		}
	}
}

// Release gives up the cores of a rank that no other rank is on.
func (c *Claims) Release(rank jobinfo.Proc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, core := range c.byRank[rank] {
		c.users[core]--
		if c.users[core] == 0 {
			_ = syscall.Close(c.sockets[core])
			delete(c.sockets, core)
		}
	}
	delete(c.byRank, rank)
}

// OfAllJobs lists the cores that any job on this host has claimed.
func (c *Claims) OfAllJobs() idset.Set {
	table, _ := os.ReadFile("/proc/net/unix")
	var cores []int
	for line := range strings.Lines(string(table)) {
		_, number, _ := strings.Cut(strings.TrimSpace(line), " "+c.prefix)
		if core, err := strconv.Atoi(number); err == nil {
			cores = append(cores, core)
		}
	}
	return idset.Of(cores...)
}
