package remote

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A Starter is the tree.Starter of a real host. It takes over the process's children, so a process may have one.
type Starter struct {
	job        string
	hub        *tree.Hub
	reaper     *proc.Reaper
	bystanders []int // children that this process had before
	isJob      bool
	build      func() string
	logins     chan struct{} // a place for each remote shell that is starting

	closing, closed context.Context // Release has begun; its patience is over
	begin, finish   context.CancelFunc
	work            sync.WaitGroup // starts and sweeps

	mu       sync.Mutex
	carriers []*carrier
	owned    map[int]*carrier // by host: those that carry its link
	door     *dial.Listener
	tickets  int
}

// NewStarter returns the Starter of the node that owns hub. isJob says that it is the root.
func NewStarter(job string, hub *tree.Hub, isJob bool) *Starter {
	const loginsAtOnce = 64
	s := &Starter{
		job: job, hub: hub, reaper: proc.NewReaper(), isJob: isJob, build: sync.OnceValue(Build),
		logins: make(chan struct{}, loginsAtOnce), owned: map[int]*carrier{},
	}
	s.closing, s.begin = context.WithCancel(context.Background())
	s.closed, s.finish = context.WithCancel(context.Background())
	for _, p := range proc.Descendants() {
		s.bystanders = append(s.bystanders, p.Pid)
	}
	return s
}

// Handle implements tree.Starter.
func (s *Starter) Handle(order msg.Message) {
	switch m := order.(type) {
	case *msg.Start:
		if m.Method.Scheduler != "" {
			s.work.Go(func() { s.startTasks(m) })
			return
		}
		for _, target := range m.Targets {
			s.work.Go(func() { s.logIn(m.Method, target) })
		}
	case *msg.Invite:
		s.work.Go(func() { s.invite(m) })
	case *msg.Drop:
		s.hub.Drop(m.Host)
		s.mu.Lock()
		defer s.mu.Unlock()
		if c := s.owned[m.Host]; c != nil {
			c.kill()
		}
	}
}

// run starts c, unless the node is closing.
func (s *Starter) run(c *carrier, path string, argv []string, attr *syscall.ProcAttr) (err error) {
	awaitProgram(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.closing.Err(); err != nil {
		return err
	}
	if c.pid, err = s.reaper.Start(path, argv, attr, c.watch); err != nil {
		return fmt.Errorf("cannot run %s: %w", path, err)
	}
	s.carriers = append(s.carriers, c)
	return nil
}

// awaitProgram returns once the files that an exec of path opens have answered. While a child
// is blocked in exec, the Go runtime of its parent can collect no garbage, and soon stands still.
func awaitProgram(path string) {
	const mostInterpreters = 4
	for i := 0; i <= mostInterpreters && path != proc.Self; i++ {
		file, err := os.Open(path)
		if err != nil { // the exec says why
			return
		}
		line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
		file.Close()
		command, isScript := strings.CutPrefix(line, "#!")
		if !isScript || strings.TrimSpace(command) == "" {
			return
		}
		path = strings.Fields(command)[0]
	}
}

// attach makes host a child whose link c carries.
func (s *Starter) attach(host int, c *carrier, peer tree.Peer) {
	s.mu.Lock()
	s.owned[host] = c
	s.mu.Unlock()
	s.hub.Attach(host, peer)
}

func (s *Starter) openDoor(d msg.ListenConfig) (door *dial.Listener, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.door == nil {
		s.door, err = dial.Listen(d.Key, d.Ports)
	}
	return s.door, err
}

func (s *Starter) invite(m *msg.Invite) {
	answer := &msg.Invited{Host: m.Host}
	if door, err := s.openDoor(m.Listen); err == nil { // or else the host stays where it is
		door.Expect(MoveToken(m.Host), m.Host, func(conn dial.Conn) { s.hub.Attach(m.Host, PeerOf(conn, explainLink)) })
		answer.Addresses = door.Addresses()
	}
	s.hub.Report(answer)
}

// MoveToken is what a host shows to the new parent that has invited it.
func MoveToken(host int) string { return fmt.Sprint("move ", host) }

// PeerOf returns the peer at the far end of a call.
func PeerOf(conn dial.Conn, explain func(error) string) tree.Peer {
	return tree.Peer{Conn: tree.NewLink(conn, conn), IsReachable: conn.Socket().IsReachable, Explain: explain}
}

func (s *Starter) allCarriers() []*carrier {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.carriers)
}

// Release implements tree.Starter. The door stays open meanwhile, so that a
// guard which is still on its way finds its link closed, and leaves quietly.
func (s *Starter) Release(patience time.Duration) {
	s.begin()
	s.hub.Close()
	wait := tree.NewIdleTimeout(context.Background(), patience)
	defer wait.Stop()
	for _, c := range s.allCarriers() {
		select {
		case <-c.ended:
		case <-wait.Done():
			c.kill()
		}
	}
	s.finish()
	hung.Finishes(proc.KillTimeout+5*time.Second, s.work.Wait) // a start or a sweep may be blocked on a file
	if s.door != nil {
		s.door.Close()
	}
}
