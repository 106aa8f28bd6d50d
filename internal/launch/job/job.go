// Package job owns the life of a job: it starts an agent on each host, places
// and launches the ranks, decides when and why the job ends, and waits until
// nothing of it is left.
//
// One goroutine holds all state. Others reach it by posting tasks.
package job

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/system/scratch"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

type job struct {
	*Spec
	id, family string
	began      time.Time
	umask      int
	hub        *tree.Hub
	starter    tree.Starter
	events     chan event
	over       chan struct{} // no event is taken any more
	center     *kvs.Coordinator
	console    *console.Console
	tasks      chan func()
	signals    chan os.Signal
	rounds     rounds
	ticks      <-chan time.Time

	roster
	layout
	worlds       []*world    // by id; nil for one that is forgotten
	endedWorlds  []int       // the spawned ones that are not forgotten yet, the oldest first
	live         int         // ranks
	plan         *place.Plan // of a job that only plans
	warnedOfCPUs bool
	input        *input
	output
	ending
	deadline
	inquiries
	watching
	builds
}

// An event is a message from a host.
type event struct {
	host    int
	message msg.Message
}

// A Result is how a job ended. Run has printed the reason.
type Result struct {
	Status int
	Swept  []Swept
	Plan   *place.Plan // if only that was asked for
	Hosts  []place.Host
}

// Swept counts the dead jobs whose remains were removed from a host.
type Swept struct {
	Host string
	Jobs int
}

// Run runs a job on this process's stdin, stdout and stderr. It takes over the
// process's signals and children, so a process may call it once.
func Run(spec *Spec) Result {
	j := newJob(spec)
	for _, text := range spec.Notes {
		j.note("%s", text)
	}
	j.startHosts()
	j.catchSignals()
	go j.beat()
	if spec.Timeout > 0 {
		j.after(spec.Timeout, j.timeOut)
	}
	for j.active > 0 || j.owed > 0 && !j.overdue {
		j.step(nil)
	}
	j.report()
	j.release()

	result := Result{Status: j.status()}
	for _, h := range j.hosts {
		if h.done != nil {
			result.Swept = append(result.Swept, Swept{h.name, h.done.Cleaned})
		}
	}
	if j.plan != nil && result.Status == 0 {
		result.Plan, result.Hosts = j.plan, j.namedHosts()
		j.plan.Avoid(result.Hosts, func(host int) idset.Set { return j.hosts[host].done.Claimed })
	}
	return result
}

func newJob(spec *Spec) *job {
	j := &job{
		Spec: spec, id: scratch.NewJobID(time.Now(), strings.ToLower(rand.Text()[:8])), family: "rankrun-" + rand.Text(),
		tasks: make(chan func(), 16), events: make(chan event, 64), over: make(chan struct{}), ticks: time.Tick(tree.HeartbeatInterval),
	}
	j.began, j.open, j.advancing, j.unrecorded = time.Now(), map[int]*inquiry{}, map[*host]bool{}, map[*host]bool{}
	if spec.Batch != nil {
		j.umask = syscall.Umask(0o077)
		syscall.Umask(j.umask)
	}
	codec := msg.NewCodec()
	j.hub = tree.NewHub(msg.Root, func(f tree.Frame) {
		m, err := f.Decode(codec)
		if err != nil {
			m = &msg.Lost{Host: f.Host, Reason: err.Error()}
		}
		select {
		case j.events <- event{f.Host, m}:
		case <-j.over:
		}
	})
	if spec.NewStarter != nil {
		j.starter = spec.NewStarter(j.hub)
	} else {
		j.starter = remote.NewStarter(j.id, j.hub, true)
	}
	j.center = kvs.NewCoordinator(j.hub.Send, j.hostOf)
	j.console = console.New(console.Config{Format: spec.Format, Stdout: 1, Stderr: 2, Written: j.written})
	return j
}

func (j *job) beat() {
	for range time.Tick(tree.HeartbeatInterval) {
		j.hub.Heartbeat()
	}
}

// release waits a moment for agents, remote shells and the scheduler's tasks to exit, so that none outlives the job.
func (j *job) release() {
	close(j.over)
	patience := 2 * time.Second
	if j.Starter != nil && j.loss == nil && j.awaited == 0 { // a task that is cut short may cost the batch job its life
		patience = 15 * time.Second
	}
	var exitNow <-chan time.Time
	if !j.due.IsZero() {
		left := min(max(time.Until(j.exitBy()), exitTimeout/2), patience+2*exitTimeout)
		patience, exitNow = min(patience, left/2), time.After(left)
	}
	released := make(chan struct{})
	go func() {
		var closing sync.WaitGroup
		closing.Go(j.closeOffice)
		j.starter.Release(patience)
		closing.Wait()
		close(released)
	}()
	for {
		select {
		case <-released:
			return
		case <-exitNow:
			return
		case sig := <-j.signals:
			if exitNow == nil && (sig == syscall.SIGINT || sig == syscall.SIGTERM) {
				exitNow = time.After(lookTimeout)
			}
		}
	}
}

func (j *job) closeOffice() {
	if j.office == nil {
		return
	}
	if err := j.office.Close(); err != nil && !j.Quiet {
		sayPastConsole(words.Message(fmt.Sprint("gave up on the job's entry for rankrun ps: ", err)))
	}
}

// step handles one event. It reports whether that was the closing of until.
func (j *job) step(until <-chan struct{}) bool {
	select {
	case <-until:
		return true
	case e := <-j.events:
		if !j.tend(e) && !j.hosts[e.host].over {
			j.handle(j.hosts[e.host], e.message)
		}
	case task := <-j.tasks:
		task()
	case sig := <-j.signals:
		j.receive(sig.(syscall.Signal), source{})
	case failure := <-j.console.Failed():
		j.fail(failure, 0)
	case now := <-j.ticks:
		j.center.AnswerLookups(now)
		j.watchInput()
		j.watchEnding()
	}
	return false
}

func (j *job) handle(h *host, m msg.Message) {
	switch m := m.(type) {
	case *msg.Output:
		j.print(h, m)
	case *msg.Log:
		j.log(h, m.Text)
	case *msg.Notice:
		j.once(m.Text)
	case *msg.InputTaken:
		j.inputTaken(h, m)
	case *msg.Spawn:
		j.resolveSpawn(m)
	case *msg.Activity:
		j.pulse(h, m)
	case msg.Answer:
		j.answered(h, m.Answering().ID, m)
	case *msg.Loaded:
		j.loaded(h, m.File)
	case *msg.NoProcessesLeft:
		h.emptied = true
	case *msg.GaveUp:
		j.gaveUp(h, m.Paths)
	case *msg.Done:
		h.done = m
		j.retire(h)
	default:
		j.follow(h, m)
		j.center.Handle(h.number, m, time.Now())
	}
}

// after runs task on the job's goroutine, once d has passed.
func (j *job) after(d time.Duration, task func()) { time.AfterFunc(d, func() { j.tasks <- task }) }

// say prints a message of rankrun's own.
func (j *job) say(format string, args ...any) {
	j.console.Print(words.Message(fmt.Sprintf(format, args...)))
}

// note prints what --quiet leaves out.
func (j *job) note(format string, args ...any) {
	if !j.Quiet {
		j.say(format, args...)
	}
}

// tell prints what only --verbose asks for.
func (j *job) tell(format string, args ...any) {
	if j.Verbose {
		j.say(format, args...)
	}
}
