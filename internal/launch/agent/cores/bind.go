package cores

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file binds ranks. A child inherits the CPU mask of the thread that forks it. So that thread is bound first,
// and the rank is on its CPUs before its first instruction.

// A Binder binds the ranks of one launch. Several goroutines may use it, each for other ranks.
type Binder struct {
	launch   *msg.Launch
	hostname string
	notice   func(format string, args ...any)
	masks    []idset.Set // by local rank: what the kernel said just before each start
	warnOnce sync.Once

	numaNodes func() numaNodes // read at the first call
}

// NewBinder returns the Binder of a launch. It does nothing if the launch has no Topology.
func NewBinder(launch *msg.Launch, hostname string, notice func(format string, args ...any)) *Binder {
	b := &Binder{launch: launch, hostname: hostname, notice: notice, masks: make([]idset.Set, len(launch.Ranks))}
	b.numaNodes = sync.OnceValue(func() numaNodes {
		return readNUMANodes(proc.KernelFiles{}, proc.Status(os.Getpid(), "Mems_allowed_list"))
	})
	return b
}

// LockThread keeps the calling goroutine on its thread, as Bind requires. unlock restores the thread's mask and memory
// policy. The goroutine must call unlock before it ends. Otherwise Go ends the thread, and the kernel then kills the
// ranks that it has started, through their parent-death signal.
func (b *Binder) LockThread() (unlock func()) {
	if b.launch.Topology == nil {
		return func() {}
	}
	runtime.LockOSThread()
	own, _ := proc.Affinity()
	// A job without --mem-bind makes no call about memory, since a filter of system calls may forbid those.
	restoreMemory := func() error { return nil }
	if b.launch.Memory.Mode != jobinfo.InheritedMemory {
		restoreMemory = proc.CurrentMemoryPolicy().Set
	}
	return func() {
		_ = restoreMemory()
		_ = proc.SetAffinity(own) // If this mask cannot be set, no rank's could be, and the thread is unchanged.
		runtime.UnlockOSThread()
	}
}

// Bind gives the calling thread a rank's CPUs, which it reads back, and its memory policy. If the CPUs cannot be had,
// the rank runs unbound, unless the launch says that it must be bound.
func (b *Binder) Bind(assignment jobinfo.Assignment) error {
	machine := b.launch.Topology
	if machine == nil {
		return nil
	}
	want := assignment.CPUs
	if want == nil {
		want = machine.Granted
	}
	err := proc.SetAffinity(want)
	got, _ := proc.Affinity()
	if err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("the kernel gave CPU %v", got)
	}
	if err != nil && assignment.CPUs != nil {
		if b.launch.MustBind {
			const fix = "add :if-supported to --bind-to, or run with --bind-to none"
			return fmt.Errorf("cannot bind it to CPU %v: %w; %s", want, err, fix)
		}
		b.warnOnce.Do(func() { b.notice("cannot bind ranks on %s (%v), so they run unbound", b.hostname, err) })
		_ = proc.SetAffinity(machine.Granted) // The mask is read back next, whatever came of this.
		got, _ = proc.Affinity()
	}
	b.masks[assignment.LocalRank] = got
	return b.bindMemory(assignment.LocalRank, got)
}
