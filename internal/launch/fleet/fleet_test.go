package fleet

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleettest"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func configFor(hosts string, agent fleettest.Agent) *Config {
	options := fleettest.OptionsFor(hosts)
	return &Config{HostOptions: options, Shell: fleettest.Shell(), NewStarter: fleettest.Agents(agent)}
}

func doNothing(int, msg.Message, func(msg.Message)) {}

func TestCleanListsEachHost(t *testing.T) {
	hosts, status := Clean(configFor("a.invalid,b.invalid", doNothing))
	want := []fleetstate.Cleaned{{Host: "a.invalid", Jobs: 0}, {Host: "b.invalid", Jobs: 1}}
	if status != 0 || !slices.Equal(hosts, want) {
		t.Errorf("got %v, and status %d", hosts, status)
	}
}

func TestPlanUsesThisHostAndOthers(t *testing.T) {
	plan, hosts, status := Plan(configFor("localhost:1,b.invalid:2", doNothing))
	if status != 0 || !slices.Equal(plan.Hosts, []int{0, 1, 1}) || !hosts[0].Local || hosts[1].Local {
		t.Errorf("got %+v on %+v, and status %d", plan, hosts, status)
	}
}

func TestMissingRemoteShellIsExplained(t *testing.T) {
	config := configFor("a.invalid", doNothing)
	config.Shell.Commands = [][]string{{"no-such-shell"}}
	var status int
	output := fleettest.WithStdio(t, "", func() { _, status = Clean(config) })
	if status != exit.Failure || !strings.Contains(output.Stderr, "no-such-shell") {
		t.Errorf("got status %d, and %q", status, output.Stderr)
	}
}

func TestCheckAsksEveryHostAndShowsItsStages(t *testing.T) {
	config := configFor("a.invalid:2,b.invalid:3", func(_ int, m msg.Message, send func(msg.Message)) {
		switch m := m.(type) {
		case *msg.Examine:
			send(&msg.Examined{Host: facts.Host{Hostname: m.Names[0]}})
		case *msg.Listen:
			send(&msg.Listening{Port: 1, Clock: time.Now().UnixNano()})
		case *msg.TestPaths:
			send(&msg.PathsTested{Paths: m.Paths})
		}
	})
	var cluster *facts.Cluster
	output := fleettest.WithStdio(t, "", func() { cluster, _ = Check(config, nil) })
	if b := cluster.Hosts[1]; b.Hostname != "b.invalid" || b.Ranks != 3 || b.Cores != 4 {
		t.Errorf("the second host is %+v", b)
	}
	if !strings.Contains(output.Stderr, "looking at 2 hosts") {
		t.Errorf("it has printed %q", output.Stderr)
	}
}

func TestVisitListsAndSurveysForeignJobs(t *testing.T) {
	config := configFor("a.invalid,b.invalid", func(host int, m msg.Message, send func(msg.Message)) {
		switch m.(type) {
		case *msg.ListForeign:
			send(&msg.ForeignJobs{Jobs: []jobinfo.ForeignJob{{Key: "k", Ranks: idset.Of(host)}}})
		case *msg.Survey:
			send(&msg.Surveyed{Host: evidence.Host{Ranks: idset.Of(1 - host)}})
		}
	})
	got, status := Visit(config, func(hosts Hosts) string {
		parts, gaps := hosts.ListJobs()
		first := hosts.Survey(msg.Survey{Foreign: "k"}).Hosts[0]
		return fmt.Sprintf("%d parts, %d gaps, rank 0 on %s", len(parts), len(gaps), first.Name)
	})
	if status != 0 || got != "2 parts, 0 gaps, rank 0 on b.invalid" {
		t.Errorf("got %q, and status %d", got, status)
	}
}

func TestInterruptDoesNotWaitForTheProcedure(t *testing.T) {
	var status int
	output := fleettest.WithStdio(t, "", func() {
		_, status = Visit(configFor("a.invalid", doNothing), func(Hosts) error {
			_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
			<-t.Context().Done()
			return nil
		})
	})
	if status != 130 || !strings.Contains(output.Stderr, "received SIGINT") {
		t.Errorf("got status %d, and %q", status, output.Stderr)
	}
}

func TestBypassKeepsEarlierMessagesAndReplacesTheLast(t *testing.T) {
	d := NewDriver(configFor("a.invalid", doNothing), console.Format{})
	blocked := make(chan struct{})
	d.console.After(func() {
		close(blocked)
		<-t.Context().Done()
	})
	<-blocked
	d.console.Print("earlier\n")
	d.console.Print("last\n")
	output := fleettest.WithStdio(t, "", func() {
		d.bypassConsole(fleetstate.BypassConsole{Text: "renewed\n", Replaces: "last\n", Timeout: time.Minute})
	})
	if output.Stderr != "earlier\nrenewed\n" {
		t.Errorf("it has printed %q", output.Stderr)
	}
}
