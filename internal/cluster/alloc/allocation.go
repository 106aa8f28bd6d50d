package alloc

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// An Env reads the environment.
type Env func(name string) string

// first returns the first of some variables that is set, and its value.
func (e Env) first(names ...string) (name, value string) {
	for _, name := range names {
		if value := e(name); value != "" {
			return name, value
		}
	}
	return "", ""
}

// A Scheduler is what rankrun knows about one batch system.
type Scheduler struct {
	Name     string
	Hydra    string // what -launcher and -rmk call it
	PLM, RAS string // Open MPI's components that start its tasks, and that read its allocation

	Delegates bool // a task may start further tasks
	BySession bool // it finds a job's processes by their session, and misses others

	jobID        []string // variables: one is set in every job
	also         string   // one more that must be, where those have common names
	hostsIn      []string // one is set in every job that has an allocation
	serial       string   // or this one, in a job that has slots on one host alone
	read         func(Env, *Allocation) error
	readCPUs     func(Env, *Allocation) error // nil if read has done it
	starters     func(Env) []string           // the programs that may start its tasks, the best first
	Command      func(starter []string, targets []msg.Target) []string
	Environ      func(own []string) []string      // for the starter; nil for our own
	FailedHosts  func(line string) []string       // the hosts whose tasks have ended, by a line from a starter that serves many; nil if each has its own
	KeyBy        string                           // how a starter can pass the key to its task: fromStdin, fromEnv, or empty for neither
	Noise        string                           // a line of the starter's that explains nothing
	KillEndsJob  bool                             // killing a starter kills the whole job
	StartsAtOnce int                              // starts
	hostsOf      func(id string) (Listing, error) // asks the scheduler; a job that does not run has no hosts
	running      func() []string                  // may be nil
	Advice       string                           // after a refusal
}

// Schedulers returns all that are known. Where one runs inside another, the inner is most often the earlier.
func Schedulers() []*Scheduler { return []*Scheduler{gridEngine(), pbs(), lsf(), slurm()} }

// SchedulerNamed returns nil if none is.
func SchedulerNamed(name string) *Scheduler {
	for _, s := range Schedulers() {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// InJob reports whether this process is part of one of the scheduler's jobs.
func (s *Scheduler) InJob(env Env) bool {
	_, id := env.first(s.jobID...)
	return id != "" && (s.also == "" || env(s.also) != "")
}

// Starter returns the path of the program that starts the job's tasks, or an error that names it. chosen may name another.
func (s *Scheduler) Starter(env Env, chosen string) (string, error) {
	candidates := s.starters(env)
	if chosen != "" {
		candidates = []string{chosen}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s was not found", filepath.Base(candidates[len(candidates)-1]))
}

// An Allocation is what a scheduler has given this job.
type Allocation struct {
	*Scheduler
	Hosts *hostlist.List
	Self  string // the scheduler's name for this host, if it gives one

	Remark string // about what the user may not expect

	Bound    bool // Grid Engine has given cores to the job's script
	Outside  bool // this process is not on the job's CPUs, even if it is on one of its hosts
	Stepless bool // the scheduler signals only tasks that it has started, so even a job of one host needs one
	Doubtful bool // a task may land on another host than the one that was meant

	// MoreSlots returns the line that asks the scheduler for enough.
	MoreSlots func(place.Shortage) string

	nodes     map[string]*node
	longNames map[string]string // by short name; empty where two hosts have the same
	binding   string            // the start of the qsub line that asks for cores
}

// A node is one host's part in an Allocation.
type node struct {
	slots int
	line  int // its first in a PBS node file
	grant grant
}

// Detect returns the allocation of the innermost scheduler among those that
// admit lets in, or nil outside a job.
func Detect(env Env, admit func(*Scheduler) bool) (*Allocation, error) {
	found := slices.DeleteFunc(Schedulers(), func(s *Scheduler) bool {
		return s.source(env) == "" || !admit(s)
	})
	if len(found) == 0 {
		return nil, nil
	}
	// Some sites set one scheduler's variables under another, for old scripts.
	s := slices.MaxFunc(found, func(a, b *Scheduler) int { return a.evidence(env) - b.evidence(env) })
	a := &Allocation{
		Scheduler: s, Hosts: &hostlist.List{Source: "the " + s.Name + " allocation", Style: hostlist.Option},
		nodes: map[string]*node{}, longNames: map[string]string{},
	}
	name := s.source(env)
	err := s.read(env, a)
	if err == nil && len(a.nodes) == 0 {
		err = fmt.Errorf("%s names no host", name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nThe job's hosts come from %s; unset the variable if this is no %s job", err, name, s.Name)
	}
	if s.readCPUs != nil {
		if err := s.readCPUs(env, a); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// source returns the variable that tells of an allocation, or "".
func (s *Scheduler) source(env Env) string {
	name, _ := env.first(s.hostsIn...)
	if name == "" && s.serial != "" && s.InJob(env) {
		name, _ = env.first(s.serial)
	}
	return name
}

// evidence weighs the signs that the job is the scheduler's.
func (s *Scheduler) evidence(env Env) int {
	if !s.InJob(env) {
		return 0
	}
	if _, err := s.Starter(env, ""); err != nil {
		return 1
	}
	return 2
}

// add gives a host further slots.
func (a *Allocation) add(name, slots string) (*node, error) {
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

func (a *Allocation) addEntry(entry hostlist.Entry) *node {
	if a.nodes[entry.Key()] == nil {
		a.nodes[entry.Key()] = &node{line: len(a.Hosts.Entries)}
		if _, taken := a.longNames[entry.Short()]; taken {
			a.longNames[entry.Short()] = ""
		} else {
			a.longNames[entry.Short()] = entry.Name
		}
	}
	n := a.nodes[entry.Key()]
	n.slots += max(1, entry.Slots)
	a.Hosts.Entries = append(a.Hosts.Entries, entry)
	return n
}

// readLines adds a slot for each line of a file.
func (a *Allocation) readLines(path string) error {
	list, err := hostlist.ReadFile(path, hostlist.Option)
	if err != nil {
		return err
	}
	for _, entry := range list.Entries {
		a.addEntry(entry)
	}
	return nil
}

// node returns nil for a host that is not allocated, and for a nil Allocation.
func (a *Allocation) node(host hostlist.Host) *node {
	if a == nil {
		return nil
	}
	return a.nodes[host.Key()]
}

// Has reports whether the scheduler knows a host of the job by this name.
func (a *Allocation) Has(host hostlist.Host) bool { return a.node(host) != nil }

// Spelling returns the scheduler's name for a host that the user writes with its domain while the scheduler does not, or the other way round. a may be nil.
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

// Target returns the order to start host, which has the given number. a may be nil.
func (a *Allocation) Target(number int, host hostlist.Host) msg.Target {
	target := msg.Target{Host: number, Login: host}
	if n := a.node(host); n != nil {
		target.Line = n.line
	}
	return target
}

// IsSelf reports whether the scheduler calls this host so. a may be nil.
func (a *Allocation) IsSelf(host hostlist.Host) bool {
	return a.Has(host) && host.Key() == hostlist.Host{Name: a.Self}.Key()
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Where a guard finds the key, if not in a file. Only a process's owner can read its environment.
const (
	KeyFromStdin = "stdin"
	KeyFromEnv   = "env"
	KeyVariable  = "RANKRUN_KEY"
)
