package job

import (
	"slices"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// newIdleJob returns a job with one host and one rank, and no processes.
func newIdleJob() *job {
	j := newJob(&Spec{NewStarter: func(*tree.Hub) tree.Starter { return nil }})
	j.hosts = []*host{{name: "here"}}
	j.addRank()
	return j
}

func (j *job) addRank() jobinfo.Proc {
	j.live++
	return jobinfo.Proc{World: j.addWorld(nil, &place.Plan{Hosts: []int{0}, AppSizes: []int{1}}, 1).ID}
}

func TestEndedWorldsAreFreed(t *testing.T) {
	j := newIdleJob()
	running := j.addRank()
	for range 1000 {
		j.handle(j.hosts[0], &msg.Exited{Proc: j.addRank(), Stage: jobinfo.Finalized, InitCount: 1})
	}
	kept := slices.DeleteFunc(slices.Clone(j.worlds), func(w *world) bool { return w == nil })
	if len(kept) > 100 || j.world(jobinfo.FirstWorld) == nil || j.world(running.World) == nil {
		t.Errorf("%d worlds are kept, or one that runs is not", len(kept))
	}

	// What a rank has left running may still be heard from.
	late := jobinfo.Proc{World: running.World + 1}
	for _, m := range []msg.Message{
		&msg.Output{Proc: late}, &msg.Initialized{Proc: late, InitCount: 2}, &msg.NotInitialized{World: late.World}, &msg.Fetch{Proc: late},
	} {
		j.handle(j.hosts[0], m)
	}
	j.reportLoners()
	if j.stopping {
		t.Errorf("the job has ended: %v", j.cause)
	}
}
