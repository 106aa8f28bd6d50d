package fleettest

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// This file stands in for hosts, so that a real driver can run inside a test.

// Shell returns a remote shell that is found, and never run.
func Shell() remote.Shell { return remote.Shell{Commands: [][]string{{"false"}}, Timeout: time.Minute} }

// An Agent is the behaviour of a host. It is given each message from the launcher, and sends its own through send.
// Hello is sent for it, and Done after it has been given a Stop. Answers get their question's ID.
type Agent func(host int, m msg.Message, send func(msg.Message))

// Agents returns a function for fleet.Config.NewStarter, whose hosts are goroutines that behave as agent does.
func Agents(agent Agent) func(*tree.Hub) tree.Starter {
	return func(hub *tree.Hub) tree.Starter { return starter{hub: hub, agent: agent} }
}

type starter struct {
	hub   *tree.Hub
	agent Agent
}

func (s starter) StartAgent(host int) error {
	go s.serve(host, s.attach(host))
	return nil
}

func (s starter) Handle(order msg.Message) {
	if start, isStart := order.(*msg.Start); isStart {
		for _, target := range start.Targets {
			link := s.attach(target.Host)
			link.Send(target.Host, Hello(target.Login.Name))
			go s.serve(target.Host, link)
		}
	}
}

func (s starter) Release(time.Duration) { s.hub.Close() }

// attach returns the host's end of a new link.
func (s starter) attach(host int) *tree.Link {
	near, far := net.Pipe()
	s.hub.Attach(host, tree.Peer{Conn: tree.NewLink(near, near), Explain: error.Error})
	return tree.NewLink(far, far)
}

func (s starter) serve(host int, link *tree.Link) {
	defer link.Close()
	for {
		received, err := link.Receive()
		if err != nil {
			return
		}
		s.agent(host, received, func(m msg.Message) {
			if answer, isAnswer := m.(msg.Answer); isAnswer {
				answer.Answering().ID = received.(msg.Question).Asking().ID
			}
			link.Send(host, m)
		})
		switch m := received.(type) {
		case *msg.Heartbeat:
			link.Send(host, m)
		case *msg.Stop:
			link.Send(host, &msg.Done{Cleaned: host})
		}
	}
}

// Stdio is what a process has written.
type Stdio struct{ Stdout, Stderr string }

// WithStdio calls run while the process's descriptors 0 to 2 lead to files, of which the first holds stdin.
func WithStdio(t *testing.T, stdin string, run func()) Stdio {
	dir := t.TempDir()
	paths := []string{filepath.Join(dir, "stdin"), filepath.Join(dir, "stdout"), filepath.Join(dir, "stderr")}
	if err := os.WriteFile(paths[0], []byte(stdin), 0o600); err != nil {
		t.Fatal(err)
	}
	func() {
		for fd, path := range paths {
			saved, file := must(unix.Dup(fd)), must(unix.Open(path, unix.O_RDWR|unix.O_CREAT, 0o600))
			replace(fd, file)
			defer replace(fd, saved)
		}
		run()
	}()
	return Stdio{Stdout: string(must(os.ReadFile(paths[1]))), Stderr: string(must(os.ReadFile(paths[2])))}
}

// replace moves the descriptor from to the number fd.
func replace(fd, from int) {
	if err := unix.Dup3(from, fd, 0); err != nil {
		panic(err)
	}
	unix.Close(from)
}
