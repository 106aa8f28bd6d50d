package cores

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// launchOn returns a launch with one rank on each of the given CPUs.
func launchOn(machine *topo.Machine, cpus ...int) *msg.Launch {
	launch := &msg.Launch{World: jobinfo.World{ID: 1}, Topology: machine, Claim: true}
	for rank, cpu := range cpus {
		launch.Ranks = append(launch.Ranks, jobinfo.Assignment{Rank: rank, LocalRank: rank, CPUs: idset.Of(cpu)})
	}
	return launch
}

func TestJobsKeepOffEachOthersCores(t *testing.T) {
	machine, err := topo.Parse("package:1 core:4 pu:1")
	if err != nil {
		t.Fatal(err)
	}
	prefix := "@rankrun-test." + rand.Text() + "."
	first, second, third := NewClaims(prefix), NewClaims(prefix), NewClaims(prefix)
	first.Assign(launchOn(machine, 0, 0))

	if _, shared := second.Assign(launchOn(machine, 0)); !slices.Equal(shared, idset.Of(0)) {
		t.Errorf("a rank that cannot move shares %v", shared)
	}
	movable := launchOn(machine, 0)
	movable.Movable = true
	if ranks, shared := third.Assign(movable); shared != nil || ranks[0].CPUs.Has(0) || ranks[0].Locality == "" {
		t.Errorf("a rank that can move is at %+v, and shares %v", ranks[0], shared)
	}

	for rank, stillClaimed := range []bool{true, false} {
		first.Release(jobinfo.Proc{World: 1, Rank: rank})
		if claimed := second.OfAllJobs(); claimed.Has(0) != stillClaimed {
			t.Errorf("after the end of rank %d the claims are %v", rank, claimed)
		}
	}
}

func thisMachine(t *testing.T) *topo.Machine {
	machine, err := thishost.Machine()
	if err != nil {
		t.Fatal(err)
	}
	return machine
}

// bind binds the ranks of a launch in turn. It returns the thread's last mask, and the text of all notices and errors.
func bind(launch *msg.Launch) (mask idset.Set, text string) {
	b := NewBinder(launch, "n0", func(format string, args ...any) { text += fmt.Sprintf(format+"\n", args...) })
	unlock := b.LockThread()
	defer unlock()
	for _, assignment := range launch.Ranks {
		if err := b.Bind(assignment); err != nil {
			return nil, err.Error()
		}
	}
	b.Report()
	mask, _ = proc.Affinity()
	return mask, text
}

func TestTheThreadTakesTheRanksCPUs(t *testing.T) {
	machine := thisMachine(t)
	cpu := slices.Collect(machine.Granted.All())[0]
	mask, text := bind(launchOn(machine, cpu))
	if !slices.Equal(mask, idset.Of(cpu)) || !strings.Contains(text, fmt.Sprint("rank 0 on n0 is bound to CPU ", cpu)) {
		t.Errorf("got %v and %q", mask, text)
	}
}

func TestACPUThatCannotBeHad(t *testing.T) {
	const absent = 1 << 15
	launch := launchOn(thisMachine(t), absent, absent)
	mask, text := bind(launch)
	if !slices.Equal(mask, launch.Topology.Granted) || strings.Count(text, "so they run unbound") != 1 {
		t.Errorf("got %v and %q", mask, text)
	}
	launch.MustBind = true
	if _, text := bind(launch); !strings.Contains(text, "cannot bind it") {
		t.Errorf("got %q", text)
	}
}
