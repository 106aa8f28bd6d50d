package jobstate

import (
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/strict"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file schedules the watchdog's ticks, and acts on their results.

// StartupDelay is how long after the launch a job begins to be watched and to answer questions. Ranks that have not
// started yet would seem lost, and short jobs are spared the cost.
const StartupDelay = 100 * time.Millisecond

// watch ticks the watchdog with what the hosts have reported, and carries out its actions. It does neither once the
// job has begun to end, because ranks that are being killed would be misdiagnosed.
type watch struct {
	shared
	reports  *reports
	ranks    *ranks
	findings *findings

	signs      watchdog.Signs // since the last tick
	advancing  map[int]bool   // the hosts whose ranks made progress at their last report
	unrecorded map[int]bool   // the hosts with a rank whose progress is not on record

	nextTick time.Time
	isBusy   bool             // a tick, or the saving of its report, is under way
	actions  []WatchdogAction // of that tick, not yet carried out
}

type (
	startupDelayOver struct{ step.IsEvent }
	watchdogDue      struct{ step.IsEvent }
)

func newWatch(s shared, reports *reports, ranks *ranks, findings *findings) *watch {
	return &watch{
		shared: s, reports: reports, ranks: ranks, findings: findings,
		advancing: map[int]bool{}, unrecorded: map[int]bool{},
	}
}

// watchWorld takes the first world, just before its launch.
func (w *watch) watchWorld(first *world) {
	w.reports.target, w.reports.launchedAt = w.surveyTarget(first), w.Queue.Now
	w.Queue.Add(ServeQuestions{Target: w.reports.target, Began: w.Began})
	w.Queue.After(StartupDelay, startupDelayOver{})
}

func (w *watch) surveyTarget(first *world) *fleetstate.SurveyTarget {
	target := &fleetstate.SurveyTarget{
		Job: w.Launcher.JobID, Program: programName(first.programs), Size: first.Size, Ranks: map[int]idset.Set{},
	}
	recorder := w.rankOptions.Recorder
	target.IsUnbuffered = recorder.IsStrict && !strict.MayExcuse(recorder.Suppressions)
	byHost := make([]idset.Builder, len(w.Roster.Hosts))
	for rank, host := range first.plan.Hosts {
		byHost[host].Add(rank)
	}
	for _, agent := range w.Roster.Agents() {
		if ranks := byHost[agent.Host].Set(); ranks != nil {
			target.Agents = append(target.Agents, agent)
			target.Ranks[agent.Host] = ranks
			target.IsCrowded = target.IsCrowded || first.plan.Crowded[agent.Host]
		} else {
			target.OtherAgents = append(target.OtherAgents, agent)
		}
	}
	return target
}

// programName returns what to call a job.
func programName(programs []jobinfo.App) string {
	var names []string
	for _, program := range programs {
		name := jobinfo.ProgramName(program.Argv)
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return words.List(names)
}

// handle takes an event that concerns the watchdog, and reports whether e was one.
func (w *watch) handle(e step.Event) bool {
	switch e := e.(type) {
	case startupDelayOver:
		if !w.Ending.IsStopping() {
			w.Queue.Add(Announce{})
			w.scheduleTick()
		}
	case watchdogDue:
		w.tick()
	case WatchdogSaid:
		if w.Ending.Phase() == ending.Running {
			w.say(e.Message)
		}
	case WatchdogTicked:
		w.actions = e.Actions
		w.act()
	case ReportSaved:
		if e.ByWatchdog {
			w.act()
		} else {
			w.reports.saved()
		}
	default:
		return false
	}
	return true
}

func (w *watch) say(message string) {
	w.reports.hasWarnedOfMismatch = w.reports.hasWarnedOfMismatch || strings.HasPrefix(message, watchdog.WarningPrefix)
	w.Print.Always("%s", message)
}

func (w *watch) noteActivity(host int, m *msg.Activity) {
	if m.Moving {
		w.reports.noteProgress()
	}
	w.signs.Moving = w.signs.Moving || m.Moving
	w.signs.Blocked = w.signs.Blocked || m.Blocked
	w.worlds.hasUnrecordedRanks = w.worlds.hasUnrecordedRanks || m.Unrecorded
	setMember(w.advancing, host, m.Moving)
	setMember(w.unrecorded, host, m.Unrecorded)
}

func setMember(set map[int]bool, host int, isMember bool) {
	if isMember {
		set[host] = true
	} else {
		delete(set, host)
	}
}

// scheduleTick keeps the ticks from drifting. Those that were missed, as during a suspension, are not made up for.
func (w *watch) scheduleTick() {
	w.nextTick = w.nextTick.Add(watchdog.TickEvery)
	if !w.nextTick.After(w.Queue.Now) {
		w.nextTick = w.Queue.Now.Add(watchdog.TickEvery)
	}
	w.Queue.After(w.nextTick.Sub(w.Queue.Now), watchdogDue{})
}

func (w *watch) tick() {
	if w.Ending.Phase() != ending.Running {
		return
	}
	w.scheduleTick()
	if w.isBusy {
		return
	}
	signs := w.signs
	w.signs = watchdog.Signs{}
	signs.Moving = signs.Moving || len(w.advancing) > 0
	signs.Unrecorded = len(w.unrecorded) > 0
	if w.worlds.canBeStuck() {
		w.isBusy = true
		w.Queue.Add(TickWatchdog{Signs: signs})
	}
}

// act carries out the watchdog's actions in order. After a report it waits until that is saved, so that the files are
// complete when the job is ended.
func (w *watch) act() {
	for len(w.actions) > 0 && w.Ending.Phase() == ending.Running {
		action := w.actions[0]
		w.actions = w.actions[1:]
		switch {
		case action.Report != nil:
			w.reports.print(*action.Report, action.IsBrief)
			w.reports.save(SaveReport{Diagnosis: action.Report.Diagnosis, ByWatchdog: true})
			return
		case action.Raised != nil:
			w.ranks.raised(action.Raised)
		case action.Hang != nil:
			w.findings.endOverHang(action.Hang)
		case action.Kill != "":
			w.Ending.Interrupt(&exit.Error{Status: exit.Timeout, Text: action.Kill})
		case action.Fault != nil:
			w.reports.noteFault(action.Fault)
		default:
			w.say(action.Message)
		}
	}
	w.isBusy = false
}
