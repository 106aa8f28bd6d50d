package agent

import (
	"os"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// CatchSignals returns the signals that agents and guards report to the job.
func CatchSignals() <-chan os.Signal { return thishost.CatchSignals() }

// watch beats, and reports signals to the agent itself.
func (a *agent) watch() {
	signals := CatchSignals() // an earlier one kills the agent, and its parent cleans up
	for beats := time.Tick(tree.HeartbeatInterval); ; {
		select {
		case sig := <-signals:
			a.send(&msg.Signal{Signal: sig.(syscall.Signal)})
		case <-beats:
			a.send(&msg.Heartbeat{})
		}
	}
}

// passOn sends sig to the ranks, unless a scheduler does. The caller holds the mutex.
func (a *agent) passOn(sig syscall.Signal) {
	if !a.welcome.Batch || sig == syscall.SIGCONT {
		a.signalRanks(sig)
		return
	}
	go func() {
		if !a.witness.saw(sig) {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.signalRanks(sig)
		}
	}()
}

// signalRanks sends sig to each rank's process group, which takes in the program behind a wrapper.
func (a *agent) signalRanks(sig syscall.Signal) {
	for _, r := range a.ranks {
		if r.pid != 0 {
			_ = syscall.Kill(-r.pid, sig) // it may have just ended
		}
	}
}
