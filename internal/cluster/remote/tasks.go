package remote

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// This file starts guards as tasks of a scheduler: it groups the hosts, retries with each delivery in turn, and
// explains a failure. One try is in attempt.go.

// A delivery is one way for a task to get rankrun and the job's key.
type delivery struct {
	staging     *stagingDir // holds the key; nil if the starter program passes it
	copyProgram bool        // staging holds rankrun too; otherwise the task runs it from the launcher's path
}

// A taskStart is one order to start hosts through a scheduler.
type taskStart struct {
	starter    *Starter
	scheduler  *alloc.Scheduler
	method     msg.LaunchMethod
	listener   *dial.Listener
	deliveries []delivery // the cheapest first
}

// startTasks has a scheduler start guards, and returns once each has connected or been reported as not reached.
func (s *Starter) startTasks(method msg.LaunchMethod, targets []msg.Target) {
	t := &taskStart{starter: s, scheduler: alloc.SchedulerNamed(method.Scheduler), method: method}
	var err error
	if t.listener, err = s.openListener(method.Listen); err != nil {
		t.fail(targets, fmt.Sprintf("no port could be opened for the call back (%v); name free ones with --ports", err))
		return
	}
	keyInFile := t.scheduler.KeyChannel == alloc.KeyFromFile
	if !keyInFile {
		t.deliveries = append(t.deliveries, delivery{})
	}
	for _, directory := range method.Directories {
		staging := newStagingDir(directory, method)
		defer staging.remove()
		if keyInFile {
			t.deliveries = append(t.deliveries, delivery{staging: staging})
		}
		t.deliveries = append(t.deliveries, delivery{staging: staging, copyProgram: true})
	}

	groupSize := 1
	if t.scheduler.Shared != nil {
		groupSize = len(targets)
	}
	var groups sync.WaitGroup
	running := make(chan struct{}, t.scheduler.StartsAtOnce)
	for group := range slices.Chunk(targets, groupSize) {
		running <- struct{}{}
		groups.Go(func() {
			t.startGroup(group)
			<-running
		})
	}
	groups.Wait()
}

func (t *taskStart) programName() string { return filepath.Base(t.method.Command[0]) }

// startGroup starts the hosts that one run of the starter program serves. Those that do not connect are tried again
// with the next delivery, all under one timeout.
func (t *taskStart) startGroup(targets []msg.Target) {
	// The timeout outlasts the beginning of Release, so that tasks which are on their way can still connect.
	timeout := tree.NewIdleTimeout(t.starter.released, t.method.Timeout)
	defer timeout.Stop()
	for _, target := range targets {
		stage := "starting rankrun through " + t.programName()
		t.starter.hub.Report(&msg.StartProgress{Host: target.Host, Stage: stage})
	}
	var lastRun *child
	var output string
	errBegin := errors.New("there is no directory in which to leave the job's key; set HOME")
	for _, delivery := range t.deliveries {
		a := t.newAttempt(timeout)
		errBegin = a.begin(delivery, targets)
		if errBegin != nil {
			a.abandon()
			continue
		}
		targets = a.wait()
		if len(targets) == 0 || t.starter.releasing.Err() != nil {
			return
		}
		// The last attempt's output is the one to show, unless an earlier guard has come as far as connecting.
		lastRun = a.process
		if !strings.Contains(output, cannotConnect) {
			output = lastRun.lastOutput()
		}
		if timeout.Err() != nil {
			break
		}
	}
	if lastRun == nil {
		t.fail(targets, errBegin.Error())
	} else {
		t.fail(targets, t.explain(lastRun, output, timeout.Err() != nil))
	}
}

func (t *taskStart) fail(targets []msg.Target, reason string) {
	reason = fmt.Sprintf("cannot start on %s: %s", words.List(msg.NamesOf(targets)), reason)
	for _, target := range targets {
		t.starter.hub.Report(&msg.NotReached{Host: target.Host, Reason: reason})
	}
}

// explain returns the cause of a failure, the starter program's output, and the most specific advice that fits.
func (t *taskStart) explain(lastRun *child, output string, timedOut bool) string {
	cause := "the task that " + t.programName() + " started has ended"
	advice := t.scheduler.Advice
	switch {
	case timedOut:
		cause = "no answer through " + t.programName() + " in " + words.Duration(t.method.Timeout)
		advice = "If the host is only slow, raise --start-timeout. " +
			"If a firewall blocks the call back, name open ports with --ports."
	case lastRun.hasEnded() && lastRun.status != 0:
		cause = t.programName() + " " + exit.Describe(lastRun.status)
		if status := lastRun.status.ExitStatus(); status == exit.NotFound || status == exit.NotExecutable {
			advice = fmt.Sprintf("The host can run neither this build at %s nor a copy in %s; install it there.",
				t.method.Self, strings.Join(t.method.Directories, " or "))
		}
	}
	switch {
	case strings.Contains(output, cannotConnect):
		advice = "If a firewall blocks the call back, name open ports with --ports, or start hosts with -launcher ssh."
	case strings.Contains(output, "failed to reserve") || strings.Contains(output, "out of memory"):
		// These are the Go runtime's words when it cannot start.
		advice = "The job's limit on address space, such as h_vmem or pvmem, must leave rankrun 1 GB on each host."
	}
	return cause + output + "\n" + advice
}
