package jobstate

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleettest"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

var update = flag.Bool("update", false, "rewrite the effects in the scripts")

func newRankOptions() *RankOptions {
	return &RankOptions{Programs: []jobinfo.App{{Argv: []string{"solver"}}}}
}

func TestScripts(t *testing.T) {
	fleettest.RunScripts(t, *update, func() fleettest.Subject {
		ranks := newRankOptions()
		return fleettest.Subject{
			Options: reflect.ValueOf(ranks).Elem(),
			New: func(kind string, hosts *fleetstate.HostOptions) step.StateMachine {
				return New(hosts, fleettest.Launcher(), ranks, Stdio{HasOutputFiles: kind == "with output files"})
			},
			Events: scriptEvents(),
		}
	})
}

// scriptedReport is how a script writes a Report.
type scriptedReport struct {
	Occasion Occasion
	Verdict  diagnose.Verdict // empty if the look has failed
	Proven   bool
	Warning  string
	Kill     string
}

func (s scriptedReport) report() Report {
	if s.Verdict == "" {
		return Report{Err: errors.New("the look has failed")}
	}
	d := &diagnose.Diagnosis{Verdict: s.Verdict, Proven: s.Proven, Summary: "the summary"}
	rank := evidence.Rank{State: evidence.State{Stage: evidence.Running, Moving: true}}
	d.Evidence = &evidence.Snapshot{Size: 1, Hosts: []evidence.Host{evidence.Merge("here", []evidence.Rank{rank})}}
	if s.Warning != "" {
		d.Warnings = []string{s.Warning}
	}
	return Report{Diagnosis: d, Text: fmt.Sprintf("the report of a %s\n", s.Verdict)}
}

func eventOf[E step.Event](fields []string) step.Event {
	var zero E
	return fleettest.Fill(zero, fields)
}

func scriptEvents() map[string]func([]string) step.Event {
	return map[string]func([]string) step.Event{
		"OutputFilesChecked": eventOf[OutputFilesChecked],
		"StdinRead":          eventOf[StdinRead],
		"WatchdogSaid":       eventOf[WatchdogSaid],
		"SaveFailed":         eventOf[SaveFailed],
		"ReportSaved":        eventOf[ReportSaved],
		"WallTimeFound":      eventOf[WallTimeFound],
		"ProfileMade":        eventOf[ProfileMade],
		"DenialChecked":      eventOf[DenialChecked],
		"Diagnosed": func(fields []string) step.Event {
			s := fleettest.Fill(scriptedReport{}, fields)
			return Diagnosed{Occasion: s.Occasion, Report: s.report()}
		},
		"WatchdogTicked": func(fields []string) step.Event {
			if len(fields) == 0 {
				return WatchdogTicked{}
			}
			s := fleettest.Fill(scriptedReport{}, fields)
			report := s.report()
			then := WatchdogAction{Kill: s.Kill, Message: "the job is left running"}
			return WatchdogTicked{Actions: []WatchdogAction{{Report: &report}, then}}
		},
		"SpawnResolved": func(fields []string) step.Event {
			return resolvedSpawn(fleettest.Fill(jobinfo.SpawnApp{}, fields))
		},
		"HydraSpawnResolved": func(fields []string) step.Event {
			e := resolvedSpawn(fleettest.Fill(jobinfo.SpawnApp{}, fields))
			e.Spawn.IgnoresSlots = true
			return e
		},
	}
}

// resolvedSpawn returns a spawn by rank 0.
func resolvedSpawn(app jobinfo.SpawnApp) SpawnResolved {
	app.Argv = []string{"child"}
	e := SpawnResolved{Hosts: []*hostlist.List{nil}}
	e.Spawn = &msg.Spawn{Parent: jobinfo.Proc{World: jobinfo.FirstWorld}, Apps: []jobinfo.SpawnApp{app}}
	if app.Hosts != "" {
		e.Hosts[0] = &hostlist.List{Entries: []hostlist.Entry{{Host: hostlist.Host{Name: app.Hosts}}}}
	}
	return e
}

func TestEndedWorldsAreForgotten(t *testing.T) {
	hosts := fleettest.OptionsFor("here:4")
	hosts.Request.Apps[0].Count = 1
	s := fleettest.NewSimulation(New(&hosts, fleettest.Launcher(), newRankOptions(), Stdio{}))
	s.Deliver(fleetstate.Start{})
	fromHost := func(m msg.Message) { s.Deliver(fleetstate.FromHost{Message: m}) }
	s.Deliver(resolvedSpawn(jobinfo.SpawnApp{Count: 1})) // world 2 keeps running
	for world := 3; world < 103; world++ {
		s.Deliver(resolvedSpawn(jobinfo.SpawnApp{Count: 1}))
		fromHost(&msg.Exited{Proc: jobinfo.Proc{World: world}, Stage: jobinfo.Finalized, InitCount: 1})
	}
	// What a rank has left running may still be heard from.
	late := jobinfo.Proc{World: 3}
	for _, m := range []msg.Message{
		&msg.Output{Proc: late}, &msg.Initialized{Proc: late, InitCount: 2}, &msg.NotInitialized{World: late.World},
		&msg.Fetch{Proc: late}, &msg.Vanished{Proc: late},
	} {
		fromHost(m)
	}
	s.Wait(time.Minute)

	var forgotten idset.Builder
	for _, e := range s.Effects {
		if broadcast, isBroadcast := e.Effect.(step.Broadcast); isBroadcast {
			forgotten.Add(broadcast.Message.(*msg.Forget).World)
		}
		if stopOf(e.Effect) != nil {
			t.Error("the job has been stopped")
		}
	}
	if got := forgotten.Set().String(); got != "3-38" {
		t.Errorf("the worlds %s are forgotten", got)
	}
}

func TestChildInheritsWhatItDoesNotSet(t *testing.T) {
	parent := jobinfo.App{Argv: []string{"parent"}, Dir: "/run", Env: []string{"A=1"}, Set: []string{"B=1", "C=1"}}
	got := childProgram(parent, jobinfo.SpawnApp{Argv: []string{"child"}, Dir: "sub", Env: []string{"B=2", "C=1"}})
	want := jobinfo.App{
		Argv: []string{"child"}, Dir: "/run/sub", DirGiven: true,
		Env: []string{"A=1", "B=2", "C=1"}, Set: []string{"C=1"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
