package agent

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A child inherits the CPU mask of the thread that forks it. So that thread is
// bound first, and the rank is in its place before its first instruction.

// holdThread keeps the goroutine on its thread. The result gives the thread
// back with its old mask. It must not end, for its ranks would die with it.
func holdThread() (release func()) {
	runtime.LockOSThread()
	own, _ := proc.Affinity()
	return func() {
		_ = proc.SetAffinity(own) // if it cannot be set, no rank's could be either
		runtime.UnlockOSThread()
	}
}

// bind gives the calling thread the CPUs of seat, and reads them back.
func (l *launcher) bind(seat jobinfo.Assignment) error {
	if l.Topology == nil {
		return nil
	}
	want := seat.CPUs
	if want == nil {
		want = l.Topology.Granted
	}
	err := proc.SetAffinity(want)
	got, _ := proc.Affinity()
	if err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("the kernel gave CPU %v", got)
	}
	switch {
	case err == nil || seat.CPUs == nil:
	case l.MustBind:
		return fmt.Errorf("cannot bind it to CPU %v: %w; add :if-supported to --bind-to, or run with --bind-to none", want, err)
	default:
		l.unbound.Do(func() { l.notice("cannot bind ranks on %s (%v), so they run unbound", l.hostname, err) })
		_ = proc.SetAffinity(l.Topology.Granted) // what the kernel makes of it is read next
		got, _ = proc.Affinity()
	}
	l.masks[seat.LocalRank] = got
	return nil
}

func (l *launcher) reportBindings() {
	for i, cpus := range l.masks {
		if cpus == nil { // it was never started
			continue
		}
		rank, holding := jobinfo.Proc{World: l.World.ID, Rank: l.Ranks[i].Rank}, l.Topology.Holding(cpus)
		how, where := "is bound to", words.Numbered("core", idset.Of(holding[topo.Core]...))
		if l.Ranks[i].CPUs == nil {
			how = "is not bound, and may use"
		}
		if sockets := holding[topo.Socket]; sockets != nil {
			where = words.Numbered("socket", idset.Of(sockets...)) + ", " + where
		}
		l.notice("%v on %s %s %s (%s)", rank, l.hostname, how, "CPU "+cpus.String(), where)
	}
}
