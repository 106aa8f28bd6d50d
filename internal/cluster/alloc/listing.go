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
// such as the name of a server. An array's name, as 7 or 7[], refers to each of its tasks, such as 7[1].
func IsCalled(id, name string) bool {
	id, name = plainFluxID(id), plainFluxID(name)
	array, _, _ := strings.Cut(name, "[]")
	return id != "" && (id == name || strings.HasPrefix(id, name+".") || strings.HasPrefix(id, array+"["))
}

// query returns what a scheduler's command prints on stdout. What it prints on stderr is never taken for an answer.
// That text is in the error if the command fails, and also if stdout is empty, because some commands report a
// failure and still exit with status 0.
func query(argv ...string) (string, error) { return command{timeout: queryTimeout}.run(argv...) }

// A command is a query with further settings.
type command struct {
	env     []string // in place of this process's variables of the same names
	timeout time.Duration
}

func (c command) run(argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(cmd.Environ(), c.env...)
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

// queryLines returns the lines that a query prints, or none if it fails.
func queryLines(argv ...string) (lines []string) {
	output, err := query(argv...)
	if err != nil {
		return nil
	}
	for line := range strings.Lines(output) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// attribute returns the value in the first indented line of the form "name = value", or "".
func attribute(text, name string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(strings.TrimLeft(line, " "), name+" = "); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// mentions reports whether the result of a query holds any of some phrases, on either stream.
func mentions(output string, err error, phrases ...string) bool {
	if err != nil {
		output += "\n" + err.Error()
	}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(output, phrase) })
}

// isJobID reports whether text can be the id of a batch job. The ids of most schedulers begin with a digit.
func isJobID(text string) bool {
	return text != "" && text[0] >= '0' && text[0] <= '9' && !strings.ContainsAny(text, ", \t")
}

// canBeID reports whether text can be the id of one of the scheduler's jobs.
func (s *Scheduler) canBeID(text string) bool {
	if s.isID != nil {
		return s.isID(text)
	}
	return isJobID(text)
}

// A Listing is a batch job that runs.
type Listing struct {
	Scheduler string // its Name
	ID        string
	Hosts     []string
	OtherUser string // who owns the job, if that is known to be someone else
}

// Env returns the variables under which Detect finds the job's hosts, as it would inside the job. It returns nil if
// the scheduler starts no task for a process outside the job, as none does in another user's job, even for root. The
// hosts are then reached by ssh.
func (l Listing) Env() []string {
	if e := entryOf(l.Scheduler); e != nil && l.OtherUser == "" {
		return e.environ(l)
	}
	return nil
}

// StarterArgs returns the arguments by which the starter finds the job from outside it, if it needs any.
func (l Listing) StarterArgs() []string {
	if e := entryOf(l.Scheduler); e != nil && e.args != nil {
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
	if _, err := SchedulerNamed(scheduler).Starter(func(string) string { return "" }, ""); err != nil {
		return nil
	}
	return e.shell(id, host)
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
			ids = slices.DeleteFunc(s.runningJobs(), func(id string) bool { return !s.canBeID(id) })
		}
	}
	return ids
}

// Meant returns the ids of the running jobs that a name means: those of an array's tasks, or the full id of one job.
// It asks for more than List does, and so is for a name that List has not found, or that may be an array's.
func Meant(name string) (ids []string) {
	for _, s := range Schedulers() {
		switch {
		case len(ids) > 0 || !s.canBeID(name):
		case s.arrayTasks != nil:
			ids = slices.DeleteFunc(s.arrayTasks(name), func(id string) bool { return !s.canBeID(id) })
		case s.runningJobs != nil:
			ids = slices.DeleteFunc(s.runningJobs(), func(id string) bool { return !IsCalled(id, name) })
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
	if !s.canBeID(id) {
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
