// Package job owns the life of a job: it starts an agent on each host, places
// and launches the ranks, decides when and why the job ends, and waits until
// nothing of it is left.
//
// One goroutine holds all state. Others reach it by posting tasks.
package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/console"
	"github.com/rankrun/rankrun/internal/exit"
	"github.com/rankrun/rankrun/internal/idset"
	"github.com/rankrun/rankrun/internal/kvs"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/place"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/scratch"
	"github.com/rankrun/rankrun/internal/tree"
	"github.com/rankrun/rankrun/internal/words"
)

type job struct {
	*Spec
	id, family string
	reaper     *proc.Reaper
	bystanders []int // children that this process had before the job
	hub        *tree.Hub
	center     *kvs.Center
	console    *console.Console
	tasks      chan func()
	signals    chan os.Signal
	ticks      <-chan time.Time

	roster
	worlds       []*world
	live         int         // ranks
	plan         *place.Plan // of a job that only plans
	warnedOfCPUs bool
	input        *input
	output
	ending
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
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	j.cancelStarts = cancel
	for _, text := range spec.Notes {
		j.note("%s", text)
	}
	j.startHosts(ctx)
	j.catchSignals()
	if spec.Timeout > 0 {
		j.after(spec.Timeout, j.timeOut)
	}
	for j.active > 0 {
		j.step(nil)
	}
	j.report()
	j.releaseCarriers()

	result := Result{Status: j.status()}
	for _, h := range j.hosts {
		if h.done != nil {
			result.Swept = append(result.Swept, Swept{h.name, h.done.Cleaned})
		}
	}
	if j.plan != nil && result.Status == 0 {
		result.Plan, result.Hosts = j.plan, j.cluster().Hosts
		j.plan.Avoid(result.Hosts, func(host int) idset.Set { return j.hosts[host].done.Claimed })
	}
	return result
}

func newJob(spec *Spec) *job {
	j := &job{
		Spec: spec, id: scratch.NewJobID(time.Now(), strings.ToLower(rand.Text()[:8])), family: "rankrun-" + rand.Text(),
		reaper: proc.NewReaper(), hub: tree.NewHub(), tasks: make(chan func(), 16), ticks: time.Tick(tree.BeatEvery),
	}
	for _, p := range proc.Descendants() {
		j.bystanders = append(j.bystanders, p.Pid)
	}
	j.center = kvs.NewCenter(j.hub.Send, j.hostOf)
	j.console = console.New(console.Config{Format: spec.Format, Stdout: 1, Stderr: 2, Written: j.written})
	return j
}

// step handles one event. It reports whether that was the closing of until.
func (j *job) step(until <-chan struct{}) bool {
	select {
	case <-until:
		return true
	case event := <-j.hub.Events():
		switch h := j.hosts[event.Host]; {
		case h.over:
		case event.Err != nil:
			j.lose(h, event.Err)
		default:
			j.handle(h, event.Message)
		}
	case task := <-j.tasks:
		task()
	case sig := <-j.signals:
		j.signal(sig)
	case failure := <-j.console.Failed():
		j.fail(failure, 0)
	case now := <-j.ticks:
		j.center.AnswerLookups(now)
		j.watchLinks()
		j.watchInput()
		j.watchEnding()
	}
	return false
}

func (j *job) handle(h *host, m msg.Message) {
	switch m := m.(type) {
	case *msg.Hello:
		j.greet(h, m)
	case *msg.Output:
		j.print(h, m)
	case *msg.Log:
		j.log(m.Text)
	case *msg.Notice:
		j.once(m.Text)
	case *msg.InputTaken:
		j.inputTaken(h, m)
	case *msg.Spawn:
		j.spawn(m, time.Now())
	case *msg.Signal:
		j.signalled(m.Signal, "the agent on "+h.name)
	case *msg.Leaving:
		j.reportLoss(h, m.Reason)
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

func (j *job) timeOut() {
	text := "ended the job at its time limit of " + words.Duration(j.Timeout) + j.unfinished()
	if j.WantsTraces {
		text += "\n--get-stack-traces has no effect: rankrun takes no stack traces."
	}
	j.fail(&exit.Error{Status: exit.Timeout, Text: text}, 0)
	j.impatient = true
}
