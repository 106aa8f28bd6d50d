package remote

import (
	"syscall"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/proc"
)

func TestDiscardedEarlyAgentIsGone(t *testing.T) {
	early := StartEarlyAgent("job")
	pid := early.pid
	if !proc.Alive(pid) {
		t.Fatal("it has not started")
	}
	early.Discard()
	if syscall.Kill(pid, 0) == nil {
		t.Error("it is still there")
	}
}

func TestEarlyAgentServesTheFirstHost(t *testing.T) {
	n := newNode(t)
	n.early = StartEarlyAgent("job")
	pid := n.early.pid
	n.adopt = func(pid int, onStatus proc.Watcher) {
		go func() {
			var status syscall.WaitStatus
			_, _ = syscall.Wait4(pid, &status, 0, nil)
			onStatus(status)
		}()
	}
	if err := n.StartAgent(0); err != nil {
		t.Fatal(err)
	}
	n.early.Discard()
	if _, isAdopted := n.next().(*msg.Adopted); !isAdopted {
		t.Fatal("the host is not attached")
	}
	n.Release(ample)
	if all := n.allChildren(); len(all) != 1 || all[0].pid != pid || !all[0].hasEnded() || all[0].status != 0 {
		t.Errorf("the early agent is %d, and the first of %d children is %+v", pid, len(all), all[0])
	}
}
