package alloc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// onlyCommands makes each name a shell script, and leaves nothing else on PATH.
func onlyCommands(t *testing.T, script string, names ...string) {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
}

func TestComplaintsAreNoJobs(t *testing.T) {
	for _, script := range []string{
		"echo 'squeue: error: Invalid user: 4243' >&2", "echo 'error: Invalid user: 4243'", "echo 7 node1 >&2",
		"echo Try later",
	} {
		onlyCommands(t, script, "squeue", "qstat", "bjobs")
		if ids := Running(); len(ids) > 0 {
			t.Errorf("%s: the jobs %q run", script, ids)
		}
		if l, runs := List("7"); runs {
			t.Errorf("%s: job 7 is listed as %v", script, l)
		}
		for _, s := range Schedulers() {
			if HasEnded(s.Name, "7") {
				t.Errorf("%s: %s is taken to say that job 7 has ended", script, s.Name)
			}
		}
	}
}

func TestWarningsDoNotSpoilAListing(t *testing.T) {
	for _, c := range []struct{ command, answer string }{
		{"squeue", "7 node1"}, {"bjobs", "RUN 4*node1"}, {"qstat", "Job Id: 7\n    exec_host = node1/0-3"},
		{"qstat", "<job_info><queue_info><job_list><JB_job_number>7</JB_job_number>" +
			"<queue_name>all.q@node1</queue_name></job_list></queue_info></job_info>"},
	} {
		onlyCommands(t, "echo 'warning: the server is <busy' >&2; echo '"+c.answer+"'", c.command)
		if l, _ := List("7"); l.ID != "7" || !slices.Equal(l.Hosts, []string{"node1"}) {
			t.Errorf("%q is read as %v", c.answer, l)
		}
	}
}

func TestUnknownJobHasEnded(t *testing.T) {
	onlyCommands(t, "echo 'Invalid job id specified; Unknown Job Id 7; Job <7> is not found' >&2; exit 1", "squeue",
		"qstat", "bjobs")
	for _, s := range Schedulers() {
		if s.PLM != "rsh" && !HasEnded(s.Name, "7") { // Grid Engine only lists the jobs that run
			t.Errorf("under %s, job 7 has not ended", s.Name)
		}
	}
}

func TestOnlySomeSchedulersAreEnteredFromOutside(t *testing.T) {
	onPath(t, "srun")
	for _, s := range Schedulers() {
		l := Listing{Scheduler: s.Name, ID: "7", Hosts: []string{"n1", "n2"}}
		shell := ShellInJob(s.Name, l.ID, named("n1"))
		if s.entry == nil {
			if l.Env() != nil || l.StarterArgs() != nil || shell != nil {
				t.Errorf("%s is entered from outside", s.Name)
			}
			continue
		}
		v := vars{}
		for _, entry := range l.Env() {
			name, value, _ := strings.Cut(entry, "=")
			v[name] = value
		}
		a := detect(t, v)
		if summary(a) != s.Name+" n1:1 n2:1" || !a.Outside || JobID(v.env(t)) != "7" {
			t.Errorf("%q gives %s", v, summary(a))
		}
		if len(l.StarterArgs()) == 0 || !slices.Contains(shell, l.StarterArgs()[0]) {
			t.Errorf("%s: the job is named by %q, and the shell is %q", s.Name, l.StarterArgs(), shell)
		}
	}
}
