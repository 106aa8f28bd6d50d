package fleet

import (
	"crypto/rand"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file holds the loop that feeds events to the state machine.

// An Executor carries out the effects that a state machine's Work adds to those of the fleet.
type Executor interface {
	// Execute runs on the loop's goroutine, so it must pass anything that can block to Driver.Go.
	Execute(step.Effect)
	// Close is called once, on another goroutine, when the launcher is about to exit.
	Close()
}

// A Driver runs a fleetstate.StateMachine. Only the goroutine of Run touches the state machine. All other exported
// methods are safe for concurrent use.
type Driver struct {
	config    *Config
	launcher  fleetstate.Launcher
	localHost *alloc.LocalHost
	hub       *tree.Hub
	starter   tree.Starter
	console   *console.Console
	credits   *credits
	askers    askers
	executor  Executor

	leftSession int // the leader of the job's session, once this process has left that; otherwise 0

	events    chan step.Event
	signals   chan os.Signal
	released  chan struct{} // closed when messages from hosts are of no more use
	exited    chan struct{} // closed when no event is taken any more
	isRunning atomic.Bool
}

// NewDriver returns a Driver that writes the ranks' output in a format.
func NewDriver(config *Config, format console.Format) *Driver {
	d := &Driver{
		config:    config,
		localHost: alloc.NewLocalHost(),
		events:    make(chan step.Event, 64),
		signals:   make(chan os.Signal, 8),
		released:  make(chan struct{}),
		exited:    make(chan struct{}),
	}
	d.launcher = fleetstate.Launcher{
		JobID:           newJobID(),
		NamespacePrefix: "rankrun-" + rand.Text(),
		Hostname:        d.localHost.Hostname,
		LocalNames:      d.FindLocalNames(config.NamesToResolve()),
	}
	if config.EarlyAgent != nil {
		d.launcher.JobID = config.EarlyAgent.Job
	}
	if config.Batch != nil { // the umask can be read only by setting it
		d.launcher.Umask = syscall.Umask(0o077)
		syscall.Umask(d.launcher.Umask)
	}
	d.hub = tree.NewHub(msg.Root, d.newReceiver())
	if config.NewStarter != nil {
		d.starter = config.NewStarter(d.hub)
	} else {
		d.starter = remote.ForLauncher(d.launcher.JobID, d.hub, config.EarlyAgent)
	}
	d.credits = &credits{hub: d.hub, owed: map[int]int{}}
	d.console = console.New(console.Config{Format: format, Stdout: 1, Stderr: 2, Written: d.credits.forOutput})
	return d
}

func newJobID() string { return scratch.NewJobID(time.Now(), strings.ToLower(rand.Text()[:8])) }

// newReceiver returns the function that turns the hub's frames into events. It waits while the loop is behind.
func (d *Driver) newReceiver() func(tree.Frame) {
	codec := msg.NewCodec()
	return func(f tree.Frame) {
		m, err := f.Decode(codec)
		if err != nil {
			m = &msg.Lost{Host: f.Host, Reason: err.Error()}
		}
		select {
		case d.events <- fleetstate.FromHost{Host: f.Host, Message: m}:
		case <-d.released:
		}
	}
}

// Launcher describes this process, for the state machine.
func (d *Driver) Launcher() fleetstate.Launcher { return d.launcher }

// Console returns where all output goes.
func (d *Driver) Console() *console.Console { return d.console }

// FindLocalNames returns those of some names that mean this host. It may ask DNS, which has a timeout of its own.
func (d *Driver) FindLocalNames(names []hostlist.Host) map[hostlist.Host]bool {
	local := map[hostlist.Host]bool{}
	for _, name := range names {
		if d.localHost.Is(name) {
			local[name] = true
		}
	}
	return local
}

// IsRunning reports whether the fleet had not begun to end at the latest step.
func (d *Driver) IsRunning() bool { return d.isRunning.Load() }

// Post delivers an event to the state machine. It must not be called on the loop's goroutine, since it may wait for
// that.
func (d *Driver) Post(e step.Event) {
	select {
	case d.events <- e:
	case <-d.exited:
	}
}

// Go runs work that may block on a goroutine of its own, and delivers the event that it returns.
func (d *Driver) Go(work func() step.Event) {
	go func() { d.Post(work()) }()
}

// Run drives a state machine until it exits, and returns its status.
func (d *Driver) Run(machine *fleetstate.StateMachine, executor Executor) int {
	defer close(d.exited)
	d.executor = executor
	d.credits.window = machine.Window()
	// The local agent is started first, so that it inherits the signals that the user's shell ignores.
	status, hasExited := d.step(machine, fleetstate.Start{})
	d.config.EarlyAgent.Discard() // if this host is not the first
	d.catchSignals()
	go d.sendHeartbeats()

	ticker := time.NewTicker(fleetstate.TickInterval)
	defer ticker.Stop()
	for !hasExited {
		status, hasExited = d.step(machine, d.nextEvent(ticker.C))
	}
	return status
}

func (d *Driver) nextEvent(ticks <-chan time.Time) step.Event {
	select {
	case e := <-d.events:
		return e
	case sig := <-d.signals:
		return fleetstate.Signal{Signal: sig.(syscall.Signal)}
	case cause := <-d.console.Failed():
		return fleetstate.OutputFailed{Cause: cause}
	case <-ticks:
		return fleetstate.Tick{OutputBlocked: d.console.Blocked(), IsSuspended: d.isJobSuspended()}
	}
}

// isJobSuspended reports whether the session that this process has left is stopped.
func (d *Driver) isJobSuspended() bool {
	return d.leftSession != 0 && strings.HasPrefix(proc.Status(d.leftSession, "State"), "T")
}

// step gives the state machine an event, and then the results of those of its effects that are done at once.
func (d *Driver) step(machine *fleetstate.StateMachine, first step.Event) (status int, hasExited bool) {
	for pending := []step.Event{first}; len(pending) > 0; pending = pending[1:] {
		effects := machine.Step(time.Now(), pending[0])
		d.isRunning.Store(machine.Phase() == ending.Running)
		for _, effect := range effects {
			if exit, isExit := effect.(fleetstate.Exit); isExit {
				return exit.Status, true
			}
			if result := d.execute(effect); result != nil {
				pending = append(pending, result)
			}
		}
	}
	return 0, false
}

func (d *Driver) catchSignals() {
	signal.Notify(d.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGXCPU,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it stays ignored
		signal.Notify(d.signals, syscall.SIGHUP)
	}
}

// sendHeartbeats has a goroutine of its own, so that the hosts do not take a busy loop for a dead launcher.
func (d *Driver) sendHeartbeats() {
	ticker := time.NewTicker(tree.HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			d.hub.Heartbeat()
		case <-d.exited:
			return
		}
	}
}
