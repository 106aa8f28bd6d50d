package alloc

import (
	"fmt"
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
		"echo 'squeue: error: Invalid user: 4243' >&2", "echo 'error: Invalid user: 4243'", "echo 7 node1 0 root >&2",
		"echo Try later",
	} {
		onlyCommands(t, script, "squeue", "qstat", "qselect", "bjobs", "oarstat", "flux")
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
		{"squeue", "7 node1 0 root"}, {"bjobs", "RUN 4*node1"}, {"qstat", "Job Id: 7\n    exec_host = node1/0-3"},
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
		// Grid Engine only lists the jobs that run, and OAR and Flux remember those that have ended.
		if s.PLM != "rsh" && s.isID == nil && !HasEnded(s.Name, "7") {
			t.Errorf("under %s, job 7 has not ended", s.Name)
		}
	}
}

func TestOnlySomeSchedulersAreEnteredFromOutside(t *testing.T) {
	onPath(t, "srun oarsh")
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
		naming := slices.Concat(l.StarterArgs(), a.StarterEnv)
		if len(naming) == 0 || !strings.HasSuffix(naming[0], "=7") || !slices.Contains(shell, naming[0]) {
			t.Errorf("%s: the job is named by %q, and the shell is %q", s.Name, naming, shell)
		}
		l.OtherUser = "ann"
		if l.Env() != nil {
			t.Errorf("%s: another user's job is entered", s.Name)
		}
	}
}

func TestNamesOfJobs(t *testing.T) {
	for id, c := range map[string]struct{ called, notCalled string }{
		"132.server":    {"132 132.server", "13 132[] 132[1]"},
		"132[1].server": {"132 132[] 132[].server 132[1]", "13 132[2] 132[1 1"},
		"ƒ2aB":          {"ƒ2aB f2aB", "2aB f2a"},
	} {
		for want, names := range map[bool]string{true: c.called, false: c.notCalled} {
			for name := range strings.FieldsSeq(names) {
				if IsCalled(id, name) != want {
					t.Errorf("%s is called %s: want %v", id, name, want)
				}
			}
		}
	}
}

func TestRunningJobsOfPBS(t *testing.T) {
	t.Setenv("USER", "ann")
	const jobs = "echo 7.server; echo '132[1].server'; echo '132[2].server'"
	for _, qselect := range []string{
		`[ "$*" = '-T -s R -u ann' ] || exit 0; ` + jobs, `[ "$*" = '-s R -u ann' ] || exit 2; ` + jobs,
	} {
		onlyCommands(t, qselect, "qselect")
		if ids := Running(); len(ids) != 3 {
			t.Errorf("%s: the jobs %q run", qselect, ids)
		}
		if ids := Meant("132"); !slices.Equal(ids, []string{"132[1].server", "132[2].server"}) {
			t.Errorf("%s: 132 means %q", qselect, ids)
		}
	}
}

func TestSlurmListsTheJobThatWasNamed(t *testing.T) {
	onlyCommands(t, fmt.Sprintf("echo 8 n1 %d me; echo 7 n2 %d ann", os.Getuid(), os.Getuid()+1), "squeue")
	for id, want := range map[string]string{"7": "{Slurm 7 [n2] ann}", "8": "{Slurm 8 [n1] }"} {
		if l, _ := List(id); fmt.Sprint(l) != want {
			t.Errorf("job %s is listed as %v", id, l)
		}
	}
}

func TestOARListsJobs(t *testing.T) {
	job := func(id, state string) string {
		return "Job_Id: " + id + "\n    name = state = Running\n    state = " + state +
			"\n    assigned_hostnames = a.example+b\n\n"
	}
	onlyCommands(t, "printf '"+job("7", "Running")+"'", "oarstat")
	if l, _ := List("7"); fmt.Sprint(l) != "{OAR 7 [a.example b] }" || HasEnded("OAR", "7") {
		t.Errorf("a job that runs is listed as %v", l)
	}
	onlyCommands(t, "printf '"+job("7", "Terminated")+"'", "oarstat")
	if !HasEnded("OAR", "7") {
		t.Error("a job that is terminated has not ended")
	}
	onlyCommands(t, "printf '"+job("7", "Waiting")+job("8", "Running")+"'", "oarstat")
	if ids := Running(); !slices.Equal(ids, []string{"8"}) {
		t.Errorf("the jobs %q run", ids)
	}
}
