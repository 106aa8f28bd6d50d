package find

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleettest"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

func newFinder(t *testing.T) Finder {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	return Finder{Warn: func(text string) { t.Log(text) }}
}

func TestOwnJobIsFoundByIDAndByPid(t *testing.T) {
	f, id := newFinder(t), "test-"+rand.Text()
	server := contact.Serve(contact.JobRecord{Job: id, Program: "solver"}, contact.Handlers{
		"why": func(context.Context, time.Duration) string { return report.FailureJSON(errors.New("no look")) },
	})
	defer func() { _ = server.Close() }()
	for _, name := range []string{id, strconv.Itoa(os.Getpid())} {
		if targets, err := f.All(name, false); len(targets) != 1 || targets[0].Program != "solver" {
			t.Errorf("%s: got %+v, %v", name, targets, err)
		}
	}
	target, err := f.One(id)
	if err == nil {
		_, err = target.Look("why")
	}
	if got := fmt.Sprint(err); !strings.Contains(got, "cannot look at job "+id) || !strings.Contains(got, "no look") {
		t.Errorf("got %s", got)
	}
}

func TestUnknownNameIsRefused(t *testing.T) {
	f := newFinder(t)
	t.Setenv("PATH", t.TempDir()) // no scheduler is asked
	if _, err := f.One("nonesuch"); !strings.Contains(fmt.Sprint(err), `is called "nonesuch"`) {
		t.Errorf("got %v", err)
	}
}

func TestTaskOfAnArrayIsFoundByTheArraysID(t *testing.T) {
	f, directory := newFinder(t), t.TempDir()
	t.Setenv("PATH", directory)
	squeue := "#!/bin/sh\ncase $* in *--jobs=99999132*) echo 99999133;; esac\n"
	if err := os.WriteFile(filepath.Join(directory, "squeue"), []byte(squeue), 0o700); err != nil {
		t.Fatal(err)
	}
	for batch, name := range map[string]string{"99999133": "99999132_1", "99999140[2].server": "99999140"} {
		id := "test-" + rand.Text()
		server := contact.Serve(contact.JobRecord{Job: id, Batch: batch}, nil)
		if target, err := f.One(name); err != nil || target.Job != id {
			t.Errorf("%s: got %+v, %v", name, target, err)
		}
		_ = server.Close()
	}
}

func TestOtherLauncherIsFoundByItsPid(t *testing.T) {
	link := filepath.Join(t.TempDir(), "mpirun")
	if err := os.Symlink("/bin/sh", link); err != nil {
		t.Fatal(err)
	}
	launcher := exec.CommandContext(t.Context(), link, "-c", "echo; read line")
	input, _ := launcher.StdinPipe()
	output, _ := launcher.StdoutPipe()
	if err := launcher.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), launcher.Wait() }()
	_, _ = output.Read(make([]byte, 1))
	target, err := newFinder(t).One(strconv.Itoa(launcher.Process.Pid))
	if err != nil || target.Launcher != "mpirun" || target.Pid != launcher.Process.Pid {
		t.Errorf("got %+v, %v", target, err)
	}
}

func TestChooseTakesOneJobsParts(t *testing.T) {
	a := jobinfo.ForeignJob{Key: "a", Token: "token-a", Batch: "7", Program: "ocean"}
	b := jobinfo.ForeignJob{Key: "b", Token: "ns-42@", Batch: "8", Program: "ice"}
	for _, c := range []struct {
		job  foreignJob
		want string
	}{
		{foreignJob{namedKey: "b"}, "[b]"},
		{foreignJob{listing: alloc.Listing{ID: "7"}}, "[a a]"},
		{foreignJob{commands: "proxy --port token-a"}, "[a a]"},
		{foreignJob{}, "several jobs: a (ocean) and b (ice)"},
		{foreignJob{namedKey: "c"}, "no MPI rank of yours was found"},
	} {
		parts, err := c.job.choose([]jobinfo.ForeignJob{a, b, a}, nil)
		var keys []string
		for _, part := range parts {
			keys = append(keys, part.Key)
		}
		if got := fmt.Sprint(keys, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c.job, got)
		}
	}
}

func TestHydrasRemoteShellsNameItsHosts(t *testing.T) {
	job := foreignJob{launcher: proc.Process{Pid: 1, Name: "mpiexec"}}
	job.HostsOf = func(int, bool) alloc.Listing { return alloc.Listing{Hosts: []string{"n1"}} }
	job.commands = "/usr/bin/ssh -x n1 \"/opt/hydra_pmi_proxy\" --id 0\n/usr/bin/ssh -x n2 \"/opt/hydra_pmi_proxy\"\n"
	if got := job.hosts().Hosts; !slices.Equal(got, []string{"n1", "n2"}) {
		t.Errorf("got %q", got)
	}
}

func TestJobOnNamedHostsIsSurveyedThroughAFleet(t *testing.T) {
	agent := func(host int, m msg.Message, send func(msg.Message)) {
		ranks := idset.Of(host)
		switch m.(type) {
		case *msg.ListForeign:
			part := jobinfo.ForeignJob{Key: "k", Launcher: "mpirun", Size: 3, Ranks: ranks}
			send(&msg.ForeignJobs{Jobs: []jobinfo.ForeignJob{part}})
		case *msg.Survey:
			state := evidence.State{Stage: evidence.Running, Moving: true}
			groups := []evidence.Group{{Ranks: ranks, State: state}}
			send(&msg.Surveyed{Host: evidence.Host{Ranks: ranks, Groups: groups}})
		}
	}
	f := newFinder(t)
	f.HostsNamed = true
	f.FleetOn = func(alloc.Listing) (*fleet.Config, error) {
		options := fleettest.OptionsFor("a.invalid,b.invalid")
		return &fleet.Config{HostOptions: options, Shell: fleettest.Shell(), NewStarter: fleettest.Agents(agent)}, nil
	}
	s, err := f.jobsElsewhere("", nil)[0].Look("why")
	if err != nil || s.Size != 3 || len(s.Hosts) != 2 || s.Gaps[0].Ranks.String() != "2" {
		t.Errorf("got %+v, %v", s, err)
	}
}
