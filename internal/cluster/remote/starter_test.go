package remote

import (
	"strings"
	"syscall"
	"testing"

	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

func (n *node) startAgent() {
	n.t.Helper()
	if err := n.StartAgent(7); err != nil {
		n.t.Fatal(err)
	}
	if m, ok := n.next().(*msg.Adopted); !ok || m.Host != 7 {
		n.t.Fatalf("got the report %#v", m)
	}
}

// reasonForLoss skips the first report of a loss, which comes at once and has no reason yet.
func (n *node) reasonForLoss() string {
	n.t.Helper()
	for {
		lost, ok := n.next().(*msg.Lost)
		if !ok {
			n.t.Fatal("no loss was reported")
		}
		if lost.Reason != "" {
			return lost.Reason
		}
	}
}

func TestAgentThatEndsWellNeedsNoCleanUp(t *testing.T) {
	n := newNode(t)
	n.startAgent()
	n.Release(ample)
	if agent := n.allChildren()[0]; !agent.hasEnded() || agent.status != 0 || len(n.swept) > 0 {
		t.Errorf("the agent has the status %v, and files were removed %d times", agent.status, len(n.swept))
	}
	if err := n.StartAgent(8); err == nil {
		t.Error("an agent was started after Release")
	}
}

func TestAgentThatCrashesIsExplainedAndCleanedUpAfter(t *testing.T) {
	t.Setenv(crashVariable, "1")
	n := newNode(t)
	n.startAgent()
	expectParts(t, n.reasonForLoss(), "its agent exited with status 3", "\n| something broke")
	<-n.swept
}

func TestDropKillsTheHostsChild(t *testing.T) {
	n := newNode(t)
	method := throughShell(t, "printf %s "+quote(tree.Greeting)+"; exec sleep 60")
	if reason := n.start(method, "a")[0]; reason != "" {
		t.Fatal(reason)
	}
	n.Handle(&msg.Drop{Host: 0})
	if shell := n.allChildren()[0]; !shell.endsWithin(ample) || shell.status.Signal() != syscall.SIGKILL {
		t.Errorf("the shell has the status %v", shell.status)
	}
}

func TestInvitedHostMovesItsLink(t *testing.T) {
	n, key := newNode(t), dial.NewKey()
	n.Handle(&msg.Invite{Host: 5, Listen: msg.ListenConfig{Key: key}})
	invited := n.next().(*msg.Invited)
	conn, host, err := dial.Connect(t.Context(), key, onLoopback(invited.Addresses), MoveToken(5))
	if err != nil || host != 5 {
		t.Fatalf("got the host %d, %v", host, err)
	}
	if m, ok := n.next().(*msg.Adopted); !ok || m.Host != 5 {
		t.Fatalf("got the report %#v", m)
	}
	_ = conn.Close()
	expectParts(t, n.reasonForLoss(), "the connection to its agent has closed")
}

func TestTailKeepsTheLastLinesThatAreNotBlank(t *testing.T) {
	var last tail
	for line := range strings.Lines("1\n2\n\n3\n4\n  \nrankrun: 5\n6\n" + strings.Repeat("x", 999)) {
		last.add([]byte(line))
	}
	if got, want := last.quoted(), "\n| 2\n| 3\n| 4\n| 5\n| 6\n| "+strings.Repeat("x", maxTailWidth); got != want {
		t.Errorf("got %q", got)
	}
}

func TestStartsRankrun(t *testing.T) {
	for commands, want := range map[string]bool{
		"srun --job-name=rankrun --nodes=2":    true,
		"mpirun a\nrankrun --internal-agent j": true,
		"srun ./rankrun-demo":                  false,
	} {
		if StartsRankrun(commands) != want {
			t.Errorf("%q: want %v", commands, want)
		}
	}
}
