package alloc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// These look at a batch job from outside, as from a login node.

// JobID returns the id of the batch job that an environment belongs to, or "".
func JobID(env Env) string {
	for _, s := range Schedulers() {
		if s.InJob(env) {
			return s.JobID(env)
		}
	}
	return ""
}

// JobID returns the id of one of the scheduler's jobs. Under Grid Engine, the number of an array's task follows a dot.
func (s *Scheduler) JobID(env Env) string {
	_, id := env.first(s.jobID...)
	if task := env("SGE_TASK_ID"); s.also != "" && task != "" && task != "undefined" {
		return id + "." + task
	}
	return id
}

// IsCalled reports whether a user would call a batch job so. PBS's ids end in the name of its server.
func IsCalled(id, name string) bool {
	return id != "" && (id == name || strings.HasPrefix(id, name+"."))
}

// query returns what a scheduler's command prints on stdout. Its stderr is never taken for an answer. That
// is in the error if the command fails, or prints nothing else: some complain with a status of 0.
func query(argv ...string) (string, error) {
	const patience = 15 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stderr strings.Builder
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	output, err := cmd.Output()
	if complaint := strings.TrimSpace(stderr.String()); complaint != "" && (err != nil || len(bytes.TrimSpace(output)) == 0) {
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

// isJobID reports whether text can be the id of a batch job. Every scheduler's begin with a digit.
func isJobID(text string) bool {
	return text != "" && text[0] >= '0' && text[0] <= '9' && !strings.ContainsAny(text, ", \t")
}

// A Listing is a batch job that runs.
type Listing struct {
	Scheduler, ID string
	Hosts         []string
}

// Env returns the variables under which a Slurm job is its allocation, as in a shell from salloc. Other schedulers' hosts are reached by ssh.
func (l Listing) Env() []string {
	if l.Scheduler != slurm().Name {
		return nil
	}
	return []string{"SLURM_JOB_ID=" + l.ID, "SLURM_JOB_NODELIST=" + hostlist.Fold(l.Hosts), fmt.Sprintf("SLURM_TASKS_PER_NODE=1(x%d)", len(l.Hosts))}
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

// Running returns the ids of this user's batch jobs that run, under Slurm or Grid Engine.
func Running() (ids []string) {
	for _, s := range Schedulers() {
		if s.running != nil && len(ids) == 0 {
			ids = slices.DeleteFunc(s.running(), func(id string) bool { return !isJobID(id) })
		}
	}
	return ids
}

// HasEnded reports whether a scheduler says that it no longer runs a job.
func HasEnded(scheduler, id string) bool {
	s := SchedulerNamed(scheduler)
	if s == nil {
		return false
	}
	l, err := s.list(id)
	return err == nil && len(l.Hosts) == 0
}

func (s *Scheduler) list(id string) (l Listing, err error) {
	if !isJobID(id) {
		return l, errors.ErrUnsupported
	}
	l, err = s.hostsOf(id)
	l.Scheduler = s.Name
	var distinct []string
	seen := map[string]bool{}
	for _, name := range l.Hosts {
		if _, err := hostlist.ParseName(name); err == nil && !seen[name] {
			distinct, seen[name] = append(distinct, name), true
		}
	}
	l.Hosts = distinct
	return l, err
}
