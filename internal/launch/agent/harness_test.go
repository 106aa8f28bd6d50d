package agent

import (
	"crypto/rand"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file plays the launcher to an agent that runs in the test's own process, over a link in memory.
// An agent ends all descendants of its process, so these tests cannot run in parallel.

// hangTimeout only keeps a broken agent from hanging a test.
const hangTimeout = time.Minute

// sharedReaper returns the one Reaper that a process may have.
var sharedReaper = sync.OnceValue(proc.NewReaper)

// A fakeLauncher is the far end of an agent's link.
type fakeLauncher struct {
	t        *testing.T
	link     *tree.Link
	inbox    chan msg.Message
	unread   []msg.Message // those that no call of await has wanted yet
	output   strings.Builder
	signals  chan os.Signal
	dirs     scratch.Host
	exited   chan struct{}
	deadline <-chan time.Time
}

// startAgent returns the launcher of an agent that has been welcomed.
func startAgent(t *testing.T, welcome *msg.Welcome) *fakeLauncher {
	agentIn, launcherOut := io.Pipe()
	launcherIn, agentOut := io.Pipe()
	l := &fakeLauncher{
		t:        t,
		link:     tree.NewLink(launcherIn, launcherOut),
		inbox:    make(chan msg.Message, 1000),
		signals:  make(chan os.Signal, 1),
		dirs:     scratch.Host{Shm: t.TempDir(), Temp: t.TempDir(), Hostname: "n0"},
		exited:   make(chan struct{}),
		deadline: time.After(hangTimeout),
	}
	d := newDriver(config{
		id:           scratch.AgentID(scratch.NewJobID(time.Now(), rand.Text()), 0),
		hostname:     "n0",
		link:         tree.NewLink(agentIn, agentOut),
		linkFD:       -1,
		newReaper:    sharedReaper,
		catchSignals: func() <-chan os.Signal { return l.signals },
		scratchHost:  func(string) scratch.Host { return l.dirs },
		claimPrefix:  "@rankrun-test." + rand.Text() + ".",
	})
	go func() {
		d.run()
		_ = agentOut.Close()
		close(l.exited)
	}()
	go l.readLink()
	t.Cleanup(func() {
		l.link.Close()
		<-l.exited
	})
	welcome.NamespacePrefix = "secret"
	welcome.Window = 1 << 20
	welcome.Umask = 0o022
	l.send(welcome)
	return l
}

func (l *fakeLauncher) readLink() {
	defer close(l.inbox)
	for {
		m, err := l.link.Receive()
		if err != nil {
			return
		}
		l.inbox <- m
	}
}

func (l *fakeLauncher) send(m msg.Message) { l.link.Send(0, m) }

// shellRanks returns a Launch whose ranks run a script. In it, pmi sends one PMI request and reads the reply.
func (l *fakeLauncher) shellRanks(script string) *msg.Launch {
	const pmi = `pmi() { echo "$1" >&8; read reply <&8; }; rank=$OMPI_COMM_WORLD_RANK; `
	return &msg.Launch{Apps: []jobinfo.App{{Argv: []string{"/bin/sh", "-c", pmi + script}, Dir: l.t.TempDir()}}}
}

// launch starts the first world, with n ranks that are all on this host.
func (l *fakeLauncher) launch(n int, launch *msg.Launch) {
	assignments := &msg.Assignments{World: jobinfo.FirstWorld}
	for rank := range n {
		assignment := jobinfo.Assignment{Rank: rank, LocalRank: rank}
		if launch.Topology != nil {
			assignment.CPUs = launch.Topology.Granted
		}
		assignments.Ranks = append(assignments.Ranks, assignment)
	}
	launch.World = jobinfo.World{ID: jobinfo.FirstWorld, Size: n, Hosts: max(1, launch.World.Hosts), AppSizes: []int{n}}
	l.send(assignments)
	l.send(launch)
}

// receive takes one message from the agent.
func (l *fakeLauncher) receive(awaited any) {
	l.t.Helper()
	select {
	case m, open := <-l.inbox:
		if !open {
			l.t.Fatalf("the agent has ended without %#v; its output was %q", awaited, l.output.String())
		}
		if output, ok := m.(*msg.Output); ok {
			l.output.Write(output.Data)
		} else {
			l.unread = append(l.unread, m)
		}
	case <-l.deadline:
		l.t.Fatalf("the agent has not sent %#v; its output was %q", awaited, l.output.String())
	}
}

// await returns the next message of type M.
func await[M msg.Message](l *fakeLauncher) M {
	l.t.Helper()
	for i := 0; ; i++ {
		for i == len(l.unread) {
			l.receive(*new(M))
		}
		if m, ok := l.unread[i].(M); ok {
			l.unread = slices.Delete(l.unread, i, i+1)
			return m
		}
	}
}

func (l *fakeLauncher) awaitOutput(text string) {
	l.t.Helper()
	for !strings.Contains(l.output.String(), text) {
		l.receive(text)
	}
}

// awaitNotice passes over other notices.
func (l *fakeLauncher) awaitNotice(text string) {
	l.t.Helper()
	for {
		if strings.Contains(await[*msg.Notice](l).Text, text) {
			return
		}
	}
}

// stop ends the agent, and checks that it has left nothing.
func (l *fakeLauncher) stop(stop *msg.Stop) *msg.Done {
	l.t.Helper()
	l.send(stop)
	done := await[*msg.Done](l)
	l.expectNothingLeft()
	return done
}

func (l *fakeLauncher) expectNothingLeft() {
	l.t.Helper()
	<-l.exited
	if left := proc.Descendants(); len(left) > 0 {
		l.t.Errorf("processes are left: %v", left)
	}
	for _, dir := range []string{l.dirs.Shm, l.dirs.Temp} {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			l.t.Errorf("files are left: %v", left)
		}
	}
}
