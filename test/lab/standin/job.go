package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file stores jobs, and holds the commands that query and delete one.

// A job's state is a set of empty files in its directory, so that all hosts agree on it.
const (
	deleted = "deleted" // being signalled
	closed  = "closed"  // takes no more tasks
	done    = "done"
)

// A job is stored where every user can read it, cookie included, as on Torque.
type job struct {
	ID, Output, Dir string
	Lines           []line   // the original node file
	Env, ScriptEnv  []string // the script gets both, and tasks the first
	AddressSpace    uint64
	Select          string // the request, on OpenPBS
}

type line struct {
	Host string
	CPUs int // of the chunk that the line belongs to: its ompthreads, or else its ncpus
}

func (j job) path(name string) string { return filepath.Join(root, "jobs", j.ID, name) }

// mark does not open the file for writing, since the daemon, which is root, may have made it just before a user's qsig.
func (j job) mark(state string) error {
	file, err := os.OpenFile(j.path(state), os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}

// nodeFilePath ends in the job's id, as it does under the real PBS.
func (j job) nodeFilePath() string { return j.path(j.ID) }

func (j job) is(state string) bool {
	_, err := os.Stat(j.path(state))
	return err == nil
}

func (j job) nodeFile() (hosts []string) {
	for _, l := range j.Lines {
		hosts = append(hosts, l.Host)
	}
	return hosts
}

func (j job) hosts() (hosts []string) {
	for _, l := range j.Lines {
		if !slices.Contains(hosts, l.Host) {
			hosts = append(hosts, l.Host)
		}
	}
	return hosts
}

// newJob claims the first free number, of which format makes the id.
func newJob(format, output string, lines []line) (j job, err error) {
	j = job{Lines: lines, Output: output}
	if j.Dir, err = os.Getwd(); err != nil {
		return j, err
	}
	if !filepath.IsAbs(output) {
		j.Output = filepath.Join(j.Dir, output)
	}
	for n := 1; ; n++ {
		j.ID = fmt.Sprintf(format, n)
		if err := os.Mkdir(j.path(""), 0o755); !errors.Is(err, fs.ErrExist) {
			return j, err
		}
	}
}

func (j job) submit(script string) error {
	text, err := os.ReadFile(script)
	if err != nil {
		return err
	}
	record, err := json.Marshal(j)
	if err := errors.Join(err,
		os.WriteFile(j.Output, nil, 0o644),
		os.WriteFile(j.path("script"), text, 0o755),
		os.WriteFile(j.nodeFilePath(), []byte(strings.Join(j.nodeFile(), "\n")+"\n"), 0o644),
		os.WriteFile(j.path("job"), record, 0o644),
	); err != nil {
		return err
	}
	if err := ask(j.Lines[0].Host, request{Op: opScript, Job: j.ID}); err != nil {
		return errors.Join(err, j.mark(done))
	}
	fmt.Println(j.ID)
	return nil
}

// runningJob fails for a job that has ended.
func runningJob(id string) (job, error) {
	j := job{ID: id}
	record, err := os.ReadFile(j.path("job"))
	if err != nil || j.is(done) {
		return j, fmt.Errorf("no running job %q", id)
	}
	err = json.Unmarshal(record, &j)
	return j, err
}

func stat(_ lab, args []string) error {
	j, err := runningJob(strings.Join(args, " "))
	if err == nil {
		fmt.Println(j.ID, "R")
	}
	return err
}

func cancel(_ lab, args []string) error {
	j, err := runningJob(strings.Join(args, " "))
	if err != nil {
		return err
	}
	return ask(j.Lines[0].Host, request{Op: opDelete, Job: j.ID})
}
