package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file detects the scheduler, and holds the hosts and slots that it has given the job.

// An Allocation is what a scheduler has given this job.
type Allocation struct {
	*Scheduler
	Hosts *hostlist.List
	Self  string // the scheduler's name for this host, if it gives one

	TaskSize place.TaskSize

	Remark string // a note for the user, about something in the allocation that they may not expect

	Bound    bool // the scheduler has bound the job's script to cores
	Outside  bool // this process is not on the job's CPUs, even if it is on one of its hosts
	Stepless bool // the scheduler signals only tasks that it has started, so even a job of one host needs one

	// NeedsOwnTask says that ranks on this host too are to be started by the scheduler, and not by this process.
	NeedsOwnTask bool

	// StarterEnv holds variables that the starter must get in place of the script's.
	StarterEnv []string

	// doubt is set if the starter may well take one host for another. It says why, and what to do.
	doubt string

	// NoCoresAdvice, which is optional, says why the scheduler has bound no task on some hosts, and what to do.
	NoCoresAdvice func(hosts string) string

	// MoreSlots returns the command with which to ask the scheduler for enough slots.
	MoreSlots func(place.Shortage) string

	byKey     map[string]*allocatedHost // by a host's key
	longNames map[string]string         // by short name; empty where two hosts have the same

	coresByTask bool                                          // cores are granted to each task, and not to each slot
	tooFewCores func(from cpuSource, cores, slots int) string // optional: advice for a host that lacks cores
}

// An allocatedHost is one host's part in an Allocation.
type allocatedHost struct {
	slots int
	line  int    // the index of its first entry in the scheduler's list, by which some starters name a host
	name  string // in that list, if the allocation was read from a copy that may spell it otherwise
	grant grant
}

// errNoAllocation is what a scheduler's readHosts returns if its variables turn out not to be those of a job.
var errNoAllocation = errors.New("there is no allocation")

// Detect returns the allocation of the scheduler whose job this is, or nil outside a job. It considers only the
// schedulers that admit accepts.
func Detect(env Env, admit func(*Scheduler) bool) (*Allocation, error) {
	found := slices.DeleteFunc(Schedulers(), func(s *Scheduler) bool {
		return s.hostsVariable(env) == "" || !admit(s)
	})
	if len(found) == 0 {
		return nil, nil
	}
	// Some sites set one scheduler's variables under another, for old scripts. So the likeliest wins, and among
	// equals the first in the list.
	s := slices.MaxFunc(found, func(a, b *Scheduler) int { return a.likelihood(env) - b.likelihood(env) })
	a := newAllocation(s)
	name := s.hostsVariable(env)
	err := s.readHosts(env, a)
	if errors.Is(err, errNoAllocation) {
		return Detect(env, func(other *Scheduler) bool { return other.Name != s.Name && admit(other) })
	}
	if err == nil && len(a.byKey) == 0 {
		err = fmt.Errorf("%s names no host", name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nThe job's hosts come from %s; unset the variable if this is no %s job",
			err, name, s.Name)
	}
	if s.readCPUs != nil {
		if err := s.readCPUs(env, a); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func newAllocation(s *Scheduler) *Allocation {
	return &Allocation{
		Scheduler: s,
		Hosts:     &hostlist.List{Source: "the " + s.Name + " allocation", Style: hostlist.Option},
		byKey:     map[string]*allocatedHost{},
		longNames: map[string]string{},
	}
}

// likelihood ranks the signs that the job is the scheduler's: a job id, and beyond that a starter program.
func (s *Scheduler) likelihood(env Env) int {
	if !s.InJob(env) {
		return 0
	}
	if _, err := s.Starter(env, ""); err != nil {
		return 1
	}
	return 2
}

// add gives a host further slots. It checks the name and the count, which come from outside.
func (a *Allocation) add(name, slots string) (*allocatedHost, error) {
	host, err := hostlist.ParseName(name)
	if err != nil {
		return nil, err
	}
	count, err := hostlist.ParseCount(slots)
	if err != nil {
		return nil, err
	}
	return a.addEntry(hostlist.Entry{Host: host, Slots: count}), nil
}

func (a *Allocation) addEntry(entry hostlist.Entry) *allocatedHost {
	if a.byKey[entry.Key()] == nil {
		a.byKey[entry.Key()] = &allocatedHost{line: len(a.Hosts.Entries)}
		if _, taken := a.longNames[entry.Short()]; taken {
			a.longNames[entry.Short()] = ""
		} else {
			a.longNames[entry.Short()] = entry.Name
		}
	}
	n := a.byKey[entry.Key()]
	n.slots += max(1, entry.Slots)
	a.Hosts.Entries = append(a.Hosts.Entries, entry)
	return n
}

// readLines adds a slot for each line of a file of host names.
func (a *Allocation) readLines(path string) error {
	list, err := ReadHostFile(path, hostlist.Option)
	if err != nil {
		return err
	}
	for _, entry := range list.Entries {
		a.addEntry(entry)
	}
	return nil
}

// find returns nil for a host that is not allocated, and for a nil Allocation.
func (a *Allocation) find(host hostlist.Host) *allocatedHost {
	if a == nil {
		return nil
	}
	return a.byKey[host.Key()]
}

// Has reports whether the scheduler knows a host of the job by this name. a may be nil.
func (a *Allocation) Has(host hostlist.Host) bool { return a.find(host) != nil }

// Spelling returns the scheduler's name for a host that the user has written with its domain while the scheduler has
// not, or the other way round. Any other name is returned as it is. a may be nil.
func (a *Allocation) Spelling(host hostlist.Host) hostlist.Host {
	if a == nil || a.Has(host) {
		return host
	}
	if short := (hostlist.Host{Name: host.Short()}); a.Has(short) {
		return short
	}
	if name := a.longNames[host.Key()]; name != "" {
		return hostlist.Host{Name: name}
	}
	return host
}

// Target returns what a starter needs to know of a host, which has the given number in the job. a may be nil.
func (a *Allocation) Target(number int, host hostlist.Host) msg.Target {
	target := msg.Target{Host: number, Login: host}
	if n := a.find(host); n != nil {
		target.Line = n.line
		target.Login.Name = cmp.Or(n.name, host.Name)
	}
	return target
}

// IsSelf reports whether host is the scheduler's name for the host of this process. a may be nil.
func (a *Allocation) IsSelf(host hostlist.Host) bool {
	return a.Has(host) && host.Key() == hostlist.Host{Name: a.Self}.Key()
}

// maxSlots returns the slots of the host that has the most.
func (a *Allocation) maxSlots() (slots int) {
	for _, n := range a.byKey {
		slots = max(slots, n.slots)
	}
	return slots
}

func (a *Allocation) totalSlots() (slots int) {
	for _, n := range a.byKey {
		slots += n.slots
	}
	return slots
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
