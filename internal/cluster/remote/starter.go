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
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file holds the Starter: it takes orders, keeps track of the child processes, and ends them all on Release.

// maxLogins is how many remote shells may be starting at one time.
const maxLogins = 64

// A Starter is the tree.Starter of a real host. It takes over the process's children, so a process may have only one.
type Starter struct {
	job        string
	hub        *tree.Hub
	isLauncher bool
	build      func() string

	early *EarlyAgent // may be nil
	adopt func(pid int, onStatus proc.Watcher)

	spawn       spawnFunc
	removeFiles func() // removes the files of this host's dead agents
	bystanders  []int  // the descendants that this process had before, which are never killed

	logins chan struct{}  // holds a value for each remote shell that is starting
	work   sync.WaitGroup // the goroutines that start hosts or clean up

	releasing     context.Context // ends when Release begins
	released      context.Context // ends when Release has stopped waiting for children
	beginRelease  context.CancelFunc
	finishRelease context.CancelFunc

	mu       sync.Mutex
	children []*child
	byHost   map[int]*child // the children through which a host's link passes
	listener *dial.Listener // opened on first use
	attempts int            // counts runs of a starter program, to make their tokens differ
}

// A spawnFunc starts a child process, and calls onStatus when it stops or ends.
type spawnFunc func(
	path string, argv []string, attr *syscall.ProcAttr, onStatus func(syscall.WaitStatus),
) (pid int, err error)

// ForGuard returns the Starter of the guard that owns hub.
func ForGuard(job string, hub *tree.Hub) *Starter {
	s := newStarter(job, hub, proc.NewReaper().Start, sweep)
	s.bystanders = descendants()
	return s
}

// ForLauncher returns the Starter of the launcher that owns hub. If early is not nil, it must be taken by StartAgent or
// discarded before the Starter is given any other order.
func ForLauncher(job string, hub *tree.Hub, early *EarlyAgent) *Starter {
	reaper := proc.NewReaper()
	s := newStarter(job, hub, reaper.Start, sweep)
	s.isLauncher, s.early, s.adopt = true, early, reaper.Adopt
	if early != nil {
		s.bystanders = early.bystanders
	} else {
		s.bystanders = descendants()
	}
	return s
}

func sweep() { _, _ = scratch.ThisHost("").Sweep() } // After a failure, the next job tries again.

func newStarter(job string, hub *tree.Hub, spawn spawnFunc, removeFiles func()) *Starter {
	s := &Starter{
		job:         job,
		hub:         hub,
		build:       sync.OnceValue(Build),
		spawn:       spawn,
		removeFiles: removeFiles,
		logins:      make(chan struct{}, maxLogins),
		byHost:      map[int]*child{},
	}
	s.releasing, s.beginRelease = context.WithCancel(context.Background())
	s.released, s.finishRelease = context.WithCancel(context.Background())
	return s
}

// Handle implements tree.Starter.
func (s *Starter) Handle(order msg.Message) {
	switch m := order.(type) {
	case *msg.Start:
		if m.Method.Scheduler != "" {
			s.work.Go(func() { s.startTasks(m.Method, m.Targets) })
			return
		}
		for _, target := range m.Targets {
			s.work.Go(func() { s.logIn(m.Method, target) })
		}
	case *msg.Invite:
		s.work.Go(func() { s.invite(m) })
	case *msg.Drop:
		s.drop(m.Host)
	}
}

func (s *Starter) drop(host int) {
	s.hub.Drop(host)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.byHost[host]; c != nil {
		c.kill()
	}
}

// startChild starts c, unless Release has begun.
func (s *Starter) startChild(c *child, path string, argv []string, attr *syscall.ProcAttr) (err error) {
	waitUntilReadable(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.releasing.Err(); err != nil {
		return err
	}
	if c.pid, err = s.spawn(path, argv, attr, c.onStatus); err != nil {
		return fmt.Errorf("cannot run %s: %w", path, err)
	}
	s.children = append(s.children, c)
	return nil
}

// waitUntilReadable reads the start of a program, and of its interpreters if it is a script. If their file system
// hangs, it is then this goroutine that blocks, and not the exec. That matters because while a child is blocked in
// exec, the Go runtime of its parent can collect no garbage, and soon stands still.
func waitUntilReadable(path string) {
	const maxInterpreters = 4 // the kernel's limit
	for i := 0; i <= maxInterpreters && path != proc.Self; i++ {
		file, err := os.Open(path)
		if err != nil { // The exec will fail too, and report it.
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

// attach gives the hub a host whose link passes through c.
func (s *Starter) attach(host int, c *child, peer tree.Peer) {
	s.mu.Lock()
	s.byHost[host] = c
	s.mu.Unlock()
	s.hub.Attach(host, peer)
}

func (s *Starter) allChildren() []*child {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.children)
}

// Release implements tree.Starter. It closes all links, upon which guards and agents end by themselves, and kills the
// children that are left after the timeout. The listener stays open until the end, so that a guard which is still
// starting can connect, finds its link closed, and leaves without an error message.
func (s *Starter) Release(timeout time.Duration) {
	s.beginRelease()
	s.hub.Close()
	wait := tree.NewIdleTimeout(context.Background(), timeout)
	defer wait.Stop()
	for _, c := range s.allChildren() {
		select {
		case <-c.ended:
		case <-wait.Done():
			c.kill()
		}
	}
	s.finishRelease()
	hung.Finishes(proc.KillTimeout+5*time.Second, s.work.Wait) // A start or a clean-up may be blocked on a file.
	s.closeListener()
}
