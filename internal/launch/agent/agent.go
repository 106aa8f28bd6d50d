// Package agent runs a job's ranks on one host: it starts, serves, watches and
// reaps them, and carries their input and output.
//
// An agent adopts its ranks' orphans, and so does its parent, which is the job
// itself or a guard. When either dies, the other ends all that is left.
//
// Each descriptor has a goroutine. They share the agent under one mutex, which
// is never held across a wait or a file operation.
package agent

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
	"github.com/rankrun/rankrun/internal/wireup/pmix"
)

// An agent reads its link from one descriptor and writes it to the next.
const linkIn, linkOut = remote.LinkFD, remote.LinkFD + 1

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
	witness  *witness
	space    *scratch.Space
	tempDir  func() string  // its first call makes the directory, and so must not hold the mutex
	starting sync.WaitGroup // launches under way
	running  sync.WaitGroup // ranks whose end is not yet reported
	recording

	mu        sync.Mutex
	store     *kvs.Store
	pmix      *pmix.Server
	ranks     map[jobinfo.Proc]*rank  // those that run
	libraries map[int]jobinfo.Library // by world: the MPI library seen in a rank that had not called in
	claims    claims
	topology  topology
	seats     map[int]*msg.Assignments // by world: those that await their Launch
}

// Run serves as host number host of a job, until the job ends. Its parent has
// said Hello for it, so that its orders can wait for it while it starts.
func Run(job string, host int) {
	syscall.CloseOnExec(linkIn)
	syscall.CloseOnExec(linkOut)
	a := &agent{
		id: scratch.AgentID(job, host), host: host, link: tree.NewLink(proc.Pollable(linkIn), proc.Pollable(linkOut)),
		input: make(chan *msg.Input, msg.InputWindow+1), ending: newEnding(), requests: newRequestBuffers(),
		ranks: map[jobinfo.Proc]*rank{}, libraries: map[int]jobinfo.Library{}, claims: newClaims(), seats: map[int]*msg.Assignments{},
	}
	a.hostname, _ = os.Hostname() // an empty name serves too
	if a.welcome = a.awaitWelcome(); a.welcome == nil {
		return
	}
	probe.RaiseLockedMemory()
	a.reaper = proc.NewReaper()
	a.prepareWatch(a.reaper)
	if a.witness = newWitness(a.reaper); a.welcome.Batch {
		syscall.Umask(a.welcome.Umask)
	}
	if err := a.serve(); err != nil {
		a.send(&msg.AgentStopping{Reason: err.Error()})
		a.link.Flush()
	}
}

// awaitWelcome returns nil if the job has failed.
func (a *agent) awaitWelcome() *msg.Welcome {
	for {
		m, _ := a.link.Receive()
		switch m := m.(type) {
		case *msg.Welcome:
			return m
		case *msg.Stop, nil:
			return nil
		}
	}
}

// ThisMachine describes the CPUs that this process may use.
func ThisMachine() (*topo.Machine, error) { return thishost.Machine() }

// DescribeHost returns the Hello of an agent in this process, or in a child of it.
func DescribeHost(amongOthers bool) (*msg.Hello, error) { return thishost.Describe(amongOthers) }

func (a *agent) serve() error {
	port, err := listenPMIx()
	if err != nil {
		return fmt.Errorf("cannot listen on 127.0.0.1, where ranks call in: %w", err)
	}
	directories := scratch.ThisHost(a.welcome.TempDir)
	space, err := directories.Create(a.id)
	if err != nil {
		a.notice("%s: %v", a.hostname, err)
	}
	a.space, a.output = space, newOutput(a.link, a.host, a.welcome.Window)
	a.tempDir = sync.OnceValue(a.makeTempDir)
	a.store = kvs.NewStore(a.host, a.hostname, func(m msg.Message) {
		if joined, ok := m.(*msg.Initialized); ok {
			go a.tellLibrary(joined)
		}
		a.send(m)
	})
	a.pmix = pmix.NewServer(pmix.Config{
		Store: a.store, NamespacePrefix: a.welcome.NamespacePrefix, Port: port.number, TempDir: a.tempDir, Topology: func() string { return a.topology.xml },
		Log: a.output.log, RemoveAtEnd: space.RemoveAtEnd,
	})
	swept := make(chan int, 1)
	go func() { swept <- a.sweep(directories) }()
	go a.acceptPMIx(port)
	go a.watch()
	go a.receive()

	stop := <-a.ending.stop
	finished := a.endRanks(stop)
	a.leaveForeignJobs()
	if a.ending.patient.Load() {
		a.send(&msg.NoProcessesLeft{})
	}
	if err := space.Remove(finished); err != nil {
		a.notice("gave up removing the job's files on %s: %v", a.hostname, err)
	}
	done := &msg.Done{Cleaned: <-swept}
	if stop.ListClaims {
		done.Claimed = claimedCores()
	}
	a.sayDone(done)
	return nil
}

func (a *agent) sweep(directories scratch.Host) int {
	jobs, err := directories.Sweep()
	if err != nil {
		a.notice("gave up looking for the files of dead jobs on %s: %v", a.hostname, err)
	}
	return jobs
}

func (a *agent) makeTempDir() string {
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
		m, err := a.link.Receive()
		if err != nil {
			a.abandon()
			return
		}
		a.handle(m)
	}
}

func (a *agent) handle(m msg.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch m := m.(type) {
	case *msg.Assignments:
		a.seats[m.World] = m
	case *msg.Launch:
		if seats := a.seats[m.World.ID]; seats != nil {
			m.Ranks, m.Oversubscribed, m.Network = seats.Ranks, seats.Oversubscribed, seats.Network
			delete(a.seats, m.World.ID)
		}
		if m.HostID = a.host; !a.ending.begun.Load() {
			a.settleCores(m)
			a.store.Add(m)
			a.starting.Go(func() { a.launch(m) })
		}
	case *msg.Survey:
		if !a.ending.begun.Load() {
			a.surveys.Go(func() { a.survey(m) })
		}
	case *msg.ListForeign:
		go a.seek(m)
	case *msg.Examine:
		go a.examine(m)
	case *msg.Listen:
		go a.listen(m)
	case *msg.TestPaths:
		go a.try(m)
	case *msg.Forget:
		delete(a.libraries, m.World)
		a.store.Forget(m.World)
	case *msg.Credit:
		a.output.credit(m.Cost)
	case *msg.Input:
		a.input <- m // the job keeps to the window, so there is room
	case *msg.Signal:
		a.passOn(m.Signal)
	case *msg.Suspend:
		a.signalRanks(syscall.SIGSTOP)
	case *msg.Stop:
		a.ending.begin(m)
	default:
		a.store.Handle(m)
	}
}
