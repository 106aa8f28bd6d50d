// Package agent runs a job's ranks on one host: it starts, serves, watches and
// reaps them, and carries their input and output.
//
// An agent adopts its ranks' orphans, and so does its parent, which is the job
// itself or a Guard. When either dies, the other ends all that is left.
//
// Each descriptor has a goroutine. They share the agent under one mutex, which
// is never held across a wait.
package agent

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/kvs"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/pmix"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/sched"
	"github.com/rankrun/rankrun/internal/scratch"
	"github.com/rankrun/rankrun/internal/topo"
	"github.com/rankrun/rankrun/internal/tree"
	"github.com/rankrun/rankrun/internal/words"
)

// An agent reads its link from one descriptor and writes it to the next.
const linkIn, linkOut = sched.LinkFD, sched.LinkFD + 1

type agent struct {
	id       string
	host     int
	hostname string
	welcome  *msg.Welcome
	link     *tree.Link
	reaper   *proc.Reaper
	output   *output
	input    chan *msg.Input
	requests *sync.Pool
	ending   *ending
	starting sync.WaitGroup // launches under way
	running  sync.WaitGroup // ranks whose end is not yet reported

	mu        sync.Mutex
	space     *scratch.Space
	store     *kvs.Store
	pmix      *pmix.Server
	ranks     map[msg.Proc]*rank  // those that run
	libraries map[int]msg.Library // by world: the MPI library seen in a rank that had not called in
	claims    claims
	suspended bool
}

// Run serves as host number host of a job, until the job ends. A child of the
// job does not introduce itself, so that its orders can wait for it while it starts.
func Run(job string, host int, introduce bool) error {
	parent := os.Getppid()
	syscall.CloseOnExec(linkIn)
	syscall.CloseOnExec(linkOut)
	a := &agent{
		id: scratch.AgentID(job, host), host: host, link: tree.NewLink(proc.Pollable(linkIn), proc.Pollable(linkOut)),
		input: make(chan *msg.Input, msg.InputWindow+1), ending: newEnding(), requests: newRequestBuffers(),
		ranks: map[msg.Proc]*rank{}, libraries: map[int]msg.Library{}, claims: newClaims(),
	}
	a.hostname, _ = os.Hostname() // an empty name serves too
	if introduce {
		hello, err := DescribeHost()
		if err != nil {
			return err
		}
		a.link.Greet()
		a.send(hello)
	}
	if a.welcome = a.awaitWelcome(); a.welcome == nil {
		return nil
	}
	a.reaper = proc.NewReaper()
	return a.serve(parent)
}

// awaitWelcome returns nil if this host has an agent already, or if the job has failed.
func (a *agent) awaitWelcome() *msg.Welcome {
	for {
		_, m, _ := a.link.Receive()
		switch m := m.(type) {
		case *msg.Welcome:
			return m
		case *msg.Stop, nil:
			return nil
		}
	}
}

// ThisMachine describes the CPUs that this process may use.
func ThisMachine() (*topo.Machine, error) {
	mask, err := proc.Affinity()
	if err != nil {
		return nil, err
	}
	return topo.Discover(proc.KernelFiles{}, mask)
}

// DescribeHost returns the Hello of an agent in this process, or in a child of it.
func DescribeHost() (*msg.Hello, error) {
	machine, err := ThisMachine()
	if err != nil {
		return nil, err
	}
	// What cannot be read is left out of the machine's identity.
	hostname, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	return &msg.Hello{
		Machine:  fmt.Sprintln(string(boot), hostname, network, os.Getuid()),
		Hostname: hostname, Topology: machine,
	}, nil
}

func (a *agent) serve(parent int) error {
	port, err := listenPMIx()
	if err != nil {
		return fmt.Errorf("cannot listen on 127.0.0.1, where ranks call in: %w", err)
	}
	folders := scratch.ThisHost(a.welcome.TempDir)
	space, err := folders.Create(a.id)
	if err != nil {
		a.notice("%s: %v", a.hostname, err)
	}
	a.space, a.output = space, newOutput(a.link, a.host, a.welcome.Window)
	a.store = kvs.NewStore(a.host, a.hostname, a.send)
	a.pmix = pmix.NewServer(pmix.Config{
		Store: a.store, Family: a.welcome.Family, Port: port.number, TempDir: a.tempDir,
		Log: func(text string) { a.send(&msg.Log{Text: text}) }, RemoveAtEnd: space.RemoveAtEnd,
	})
	swept := make(chan int, 1)
	go func() { swept <- folders.Sweep() }()
	go a.acceptPMIx(port)
	go a.watch(parent)
	go a.receive()

	stop := <-a.ending.stop
	finished := a.endRanks(stop)
	a.mu.Lock()
	space.Remove(finished)
	a.mu.Unlock()
	done := &msg.Done{Cleaned: <-swept}
	if stop.Survey {
		done.Claimed = claimedCores()
	}
	a.sayDone(done)
	return nil
}

func (a *agent) tempDir() string {
	path, err := a.space.Temp()
	if err != nil {
		a.notice("%s: %v", a.hostname, err)
	}
	return path
}

func (a *agent) send(m msg.Message) { a.link.Send(a.host, m) }

func (a *agent) notice(format string, args ...any) {
	a.send(&msg.Notice{Text: fmt.Sprintf(format, args...)})
}

func (a *agent) receive() {
	for {
		_, m, err := a.link.Receive()
		if err != nil {
			a.abandon("its agent cannot read the link: " + err.Error())
			return
		}
		a.handle(m)
	}
}

func (a *agent) handle(m msg.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch m := m.(type) {
	case *msg.Launch:
		if !a.ending.begun.Load() {
			a.settleCores(m)
			a.store.Add(m)
			a.starting.Go(func() { a.launch(m) })
		}
	case *msg.Credit:
		a.output.credit(m.Cost)
	case *msg.Input:
		a.input <- m // the job keeps to the window, so there is room
	case *msg.Signal:
		a.suspended = false
		a.signalRanks(m.Signal)
	case *msg.Suspend:
		a.suspended = true
		a.signalRanks(syscall.SIGSTOP)
	case *msg.Stop:
		a.suspended = false
		a.ending.begin(m)
	default:
		a.store.Handle(m)
	}
}

// signalRanks sends sig to each rank's process group, which takes in the program behind a wrapper.
func (a *agent) signalRanks(sig syscall.Signal) {
	for _, r := range a.ranks {
		if r.pid != 0 {
			_ = syscall.Kill(-r.pid, sig) // it may have just ended
		}
	}
}

// watch keeps the link alive, and acts on signals to the agent itself.
func (a *agent) watch(parent int) {
	signals := make(chan os.Signal, 4) // an earlier one kills the agent, and its parent cleans up
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	var silence tree.Silence
	beats := time.Tick(tree.BeatEvery)
	for {
		select {
		case sig := <-signals:
			if sig == syscall.SIGHUP { // a guard's death sends it, as soon as one of its threads has gone
				time.Sleep(200 * time.Millisecond)
			}
			if os.Getppid() != parent {
				a.abandon("the process above its agent was killed")
			} else {
				a.send(&msg.Signal{Signal: sig.(syscall.Signal)})
			}
		case <-beats:
			a.mu.Lock()
			suspended := a.suspended
			a.mu.Unlock()
			if silence.Tick(a.link.Heard() || suspended, a.welcome.Silence) {
				a.abandon("its agent heard nothing from rankrun for " + words.Duration(a.welcome.Silence) + ", which is the --link-timeout")
			} else if !suspended {
				a.send(&msg.Beat{})
			}
		}
	}
}
