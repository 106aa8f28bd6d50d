package alloc

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file asks schedulers about batch jobs from outside them, as from a login node.

const queryTimeout = 15 * time.Second

// IsCalled reports whether name refers to the batch job with this id. A user may leave out what follows a dot,
// such as the name of a server.
func IsCalled(id, name string) bool {
	return id != "" && (id == name || strings.HasPrefix(id, name+"."))
}

// query returns what a scheduler's command prints on stdout. What it prints on stderr is never taken for an answer.
// That text is in the error if the command fails, and also if stdout is empty, because some commands report a
// failure and still exit with status 0.
func query(argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	complaint := strings.TrimSpace(stderr.String())
	if complaint != "" && (err != nil || len(bytes.TrimSpace(output)) == 0) {
		err = errors.Join(err, errors.New(complaint))
	}
	return string(output), err
}

// mentions reports whether the result of a query holds any of some phrases, on either stream.
func mentions(output string, err error, phrases ...string) bool {
	if err != nil {
		output += "\n" + err.Error()
	}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(output, phrase) })
}

// isJobID reports whether text can be the id of a batch job. The ids of every scheduler begin with a digit.
func isJobID(text string) bool {
	return text != "" && text[0] >= '0' && text[0] <= '9' && !strings.ContainsAny(text, ", \t")
}

// A Listing is a batch job that runs.
type Listing struct {
	Scheduler string // its Name
	ID        string
	Hosts     []string
}

// Env returns the variables under which Detect finds the job's hosts, as it would inside the job. It returns nil if
// the scheduler starts no task for a process outside the job. The hosts are then reached by ssh.
func (l Listing) Env() []string {
	if e := entryOf(l.Scheduler); e != nil {
		return e.environ(l)
	}
	return nil
}

// StarterArgs returns the arguments by which the starter finds the job from outside it, or nil if Env does.
func (l Listing) StarterArgs() []string {
	if e := entryOf(l.Scheduler); e != nil {
		return e.args(l.ID)
	}
	return nil
}

// ShellInJob returns a command that has a scheduler run /bin/sh on one host of a job, and passes its stdin on. It
// returns nil if the scheduler cannot do that from here.
func ShellInJob(scheduler, id string, host hostlist.Host) []string {
	e := entryOf(scheduler)
	if e == nil {
		return nil
	}
	argv := e.shell(id, host)
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil
	}
	return argv
}

func entryOf(scheduler string) *entry {
	if s := SchedulerNamed(scheduler); s != nil {
		return s.entry
	}
	return nil
}

// List asks the schedulers that are installed about a job. It reports false if none runs it.
func List(id string) (Listing, bool) {
	for _, s := range Schedulers() {
		if l, _ := s.list(id); len(l.Hosts) > 0 {
			return l, true
		}
	}
	return Listing{}, false
}

// Running returns the ids of this user's batch jobs that run, from the first scheduler that lists any.
func Running() (ids []string) {
	for _, s := range Schedulers() {
		if s.runningJobs != nil && len(ids) == 0 {
			ids = slices.DeleteFunc(s.runningJobs(), func(id string) bool { return !isJobID(id) })
		}
	}
	return ids
}

// HasEnded reports whether a scheduler says that it no longer runs a job. If it cannot be asked, or its answer
// is not understood, the job has not ended.
func HasEnded(scheduler, id string) bool {
	s := SchedulerNamed(scheduler)
	if s == nil {
		return false
	}
	l, err := s.list(id)
	return err == nil && len(l.Hosts) == 0
}

// list returns a job's hosts, each once. It drops any that are not valid names, since they become arguments of ssh.
func (s *Scheduler) list(id string) (l Listing, err error) {
	if !isJobID(id) {
		return l, errors.ErrUnsupported
	}
	l, err = s.listJob(id)
	l.Scheduler = s.Name
	var distinct []string
	seen := map[string]bool{}
	for _, name := range l.Hosts {
		if _, err := hostlist.ParseName(name); err == nil && !seen[name] {
			distinct = append(distinct, name)
			seen[name] = true
		}
	}
	l.Hosts = distinct
	return l, err
}
