package remote

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// The tests start real processes on this host. The test binary stands in for rankrun, and scripts stand in for remote
// shells and schedulers. No host name is ever looked up.

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "--internal-") {
		os.Exit(playRole(os.Args[1], os.Args[2:]))
	}
	os.Exit(m.Run())
}

// crashVariable makes a stand-in agent fail at once.
const crashVariable = "TEST_AGENT_CRASHES"

// playRole stands in for an agent or a guard, which holds its link until that is closed.
func playRole(role string, args []string) (status int) {
	switch role {
	case AgentRole:
		if os.Getenv(crashVariable) != "" {
			fmt.Fprintln(os.Stderr, "rankrun: something broke")
			return 3
		}
		_, _ = io.Copy(io.Discard, os.NewFile(LinkFD, "link"))
	case GuardRole:
		if TakeOverShell(args[2]) != nil {
			return exit.NotFound
		}
		fmt.Print(tree.Greeting)
		_, _ = io.Copy(io.Discard, os.Stdin)
	case ConnectingGuardRole:
		guardArgs, err := ParseGuardArgs(args)
		if err != nil {
			return exit.Usage
		}
		guardArgs.addresses = onLoopback(guardArgs.addresses)
		parent, _, err := guardArgs.Connect()
		if err != nil {
			return exit.From(err, exit.Failure).Status
		}
		for err == nil {
			_, err = parent.Next()
		}
	}
	return 0
}

func onLoopback(addresses []netip.AddrPort) []netip.AddrPort {
	return []netip.AddrPort{netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), addresses[0].Port())}
}

// ample is a timeout that no healthy step reaches.
const ample = time.Minute

// A node is a Starter, with all that it reports.
type node struct {
	*Starter
	t       *testing.T
	reports chan msg.Message
	swept   chan struct{} // gets a value whenever a dead agent's files are to be removed
	stages  []string
}

func newNode(t *testing.T) *node {
	n := &node{t: t, reports: make(chan msg.Message, 100), swept: make(chan struct{}, 1)}
	hub := tree.NewHub(msg.Root, func(f tree.Frame) {
		m, err := f.Decode(msg.NewCodec())
		if err != nil {
			t.Error(err)
		}
		n.reports <- m
	})
	n.Starter = newStarter("job", hub, proc.StartWithoutReaper, func() { n.swept <- struct{}{} })
	t.Cleanup(func() { n.Release(ample) })
	return n
}

// next returns the next report that is not about progress.
func (n *node) next() msg.Message {
	n.t.Helper()
	for {
		select {
		case m := <-n.reports:
			progress, ok := m.(*msg.StartProgress)
			if !ok {
				return m
			}
			n.stages = append(n.stages, progress.Stage)
		case <-time.After(ample):
			n.t.Fatal("nothing was reported")
		}
	}
}

// start starts hosts, and returns for each the reason why it was not reached, or "".
func (n *node) start(method msg.LaunchMethod, names ...string) []string {
	n.t.Helper()
	order := &msg.Start{Method: method}
	for i, name := range names {
		order.Targets = append(order.Targets, msg.Target{Host: i, Login: hostlist.Host{Name: name}})
	}
	n.Handle(order)
	reasons := make([]string, len(names))
	for range names {
		switch m := n.next().(type) {
		case *msg.Adopted:
		case *msg.NotReached:
			reasons[m.Host] = m.Reason
		default:
			n.t.Fatalf("got the report %#v", m)
		}
	}
	return reasons
}

// script writes a program with this name, and returns its path.
func script(t *testing.T, name, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func testBinary(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func expectParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
