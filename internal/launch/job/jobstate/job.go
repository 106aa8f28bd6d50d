// Package jobstate is the state machine of a job's ranks. It does no I/O, and reads no clock. Package job drives it.
//
// It is the Work of a fleetstate.StateMachine, which starts the hosts before it and ends them after it. In between:
//
//  1. The ranks of the command line are placed, and launched as the first world (launch.go, launchcheck.go, torch.go).
//  2. While they run, their output is passed to the console (output.go), stdin to them (input.go), and their wire-up
//     messages to a kvs.Coordinator. MPI_Comm_spawn adds further worlds (spawn.go, worlds.go).
//  3. The watchdog is ticked (watch.go), and the reports of the watchdog, of the time limit, of SIGTERM and of
//     MPI_Abort are printed and saved (reports.go).
//  4. Each rank's end is judged (ranks.go, arrivals.go). The first failure, or the last exit, ends the job.
//  5. The evidence about failures is collected (order.go, failures.go), and explained in the last message
//     (conclusion.go). The hosts are asked for the job's profile just before they are stopped (profiles.go).
//
// Diagnosing may take seconds, so it is an effect. The state machine only decides when to look, and what to do with the
// result.
package jobstate

import (
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// RankOptions are what the user has asked of the ranks.
type RankOptions struct {
	Programs       []jobinfo.App
	Universe       int // MPI_UNIVERSE_SIZE; 0 for the number of slots
	ShowPlan       bool
	ReportBindings bool
	NoTune         bool
	MergeStderr    bool
	Input          idset.Set // the ranks that read stdin; it may reach past the last
	Recorder       jobinfo.Recorder
	Wraps          []jobinfo.Wrap
	GPUVisibility  jobinfo.GPUVisibility
	Memory         jobinfo.MemoryPolicy
	Torch          bool // the ranks get the variables that torchrun sets
	Profile        bool // the user wants a profile of the whole run
	WantsTraces    bool // at the time limit, even if the ranks have not called MPI_Init

	AllowNoFinalize bool // a rank may exit with 0 and without MPI_Finalize
	AllowFailure    bool // a rank that fails outside MPI does not end the others
}

// Stdio describes where the job's input comes from, and where its output goes.
type Stdio struct {
	StdinIsTerminal bool
	Terminal        *jobinfo.Terminal // nil unless the ranks' stdout goes to one
	HasOutputFiles  bool
}

// shared is the state that all parts of a job use.
type shared struct {
	*fleetstate.Fleet
	rankOptions *RankOptions
	worlds      *worlds
}

// A job implements fleetstate.Work. It passes each event to the part that it concerns.
type job struct {
	shared
	wireUp   *kvs.Coordinator
	launches *launches
	spawns   *spawns
	ranks    *ranks
	arrivals *arrivals
	input    *input
	builds   *builds
	watch    *watch
	reports  *reports
	failures *failures
	order    *order
	profiles *profiles
	findings *findings

	hasWarnedOfMemory bool
}

// New returns the state machine of a job.
func New(
	hostOptions *fleetstate.HostOptions, launcher fleetstate.Launcher, rankOptions *RankOptions, stdio Stdio,
) *fleetstate.StateMachine {
	needs := fleetstate.Needs{Hosts: fleetstate.HostsWithRanks, Cores: true, Spares: rankOptions.Universe > 0}
	needs.Devices = hostOptions.Request.UsesGPUs() || rankOptions.ReportBindings || rankOptions.ShowPlan
	return fleetstate.New(hostOptions, launcher, needs, func(f *fleetstate.Fleet) fleetstate.Work {
		s := shared{Fleet: f, rankOptions: rankOptions, worlds: newWorlds(f)}
		j := &job{shared: s, wireUp: kvs.NewCoordinator(f.Queue.Send, s.worlds.hostOf)}
		j.input = &input{shared: s}
		j.builds = newBuilds(f)
		j.findings = newFindings(s)
		j.reports = &reports{shared: s, findings: j.findings}
		j.profiles = &profiles{shared: s, reports: j.reports}
		j.failures = newFailures(s)
		j.arrivals = &arrivals{shared: s, failures: j.failures}
		j.ranks = &ranks{shared: s, arrivals: j.arrivals, reports: j.reports, failures: j.failures}
		j.order = &order{shared: s, deliver: j.ranks.take}
		j.watch = newWatch(s, j.reports, j.ranks, j.findings)
		j.launches = &launches{shared: s, stdio: stdio, input: j.input, watch: j.watch}
		j.spawns = &spawns{shared: s, launches: j.launches, resolving: map[msg.RequestID]*fleetstate.Wait{}}
		return j
	})
}

func (j *job) Begin()         { j.launches.placeFirst() }
func (j *job) HasRanks() bool { return j.worlds.first() != nil }
func (j *job) BeforeTerm()    { j.reports.lookBeforeTerm() }

func (j *job) IsBusy() bool {
	return j.reports.arePending() || j.profiles.isPending || j.findings.pendingLookups > 0
}

func (j *job) BeforeStop() {
	j.profiles.askForLast()
	j.findings.lookUp()
}

// AtTimeLimit asks for the profile first, because the hosts wait for no question after the last look.
func (j *job) AtTimeLimit() {
	j.profiles.askForLast()
	j.reports.atTimeLimit()
}

func (j *job) BeforeLastMessage() {
	j.arrivals.reportSingletons()
	j.builds.compare()
	j.order.release()
	j.profiles.print()
	j.conclude()
}

// PassInterrupt gives Ctrl-C to the debuggers, for as long as any of them runs.
func (j *job) PassInterrupt() bool {
	if !j.HasRanks() || j.Ending.IsStopping() {
		return false
	}
	debugged := jobinfo.Debugged(j.rankOptions.Wraps).Intersect(j.worlds.first().runningRanks())
	if debugged != nil {
		j.Queue.Broadcast(&msg.InterruptDebuggers{Ranks: debugged})
	}
	return debugged != nil
}

func (j *job) Handle(e step.Event) bool {
	switch e := e.(type) {
	case fleetstate.FromHost:
		return j.receive(j.Roster.Hosts[e.Host], e.Message)
	case fleetstate.Tick:
		j.wireUp.AnswerLookups(j.Queue.Now)
		j.input.tick()
	case OutputFilesChecked:
		j.launches.outputFilesChecked(e.Err)
	case StdinRead:
		j.input.forward(e)
	case TerminalResized:
		j.launches.stdio.Terminal = e.Terminal
	case SpawnResolved:
		j.spawns.resolved(e)
	case spawnRetryDue:
		j.spawns.answer(e.spawn)
	case vanishedRankDue:
		j.ranks.checkVanished(e)
	case toleratedFailureDue:
		j.ranks.reportToleratedFailure(e)
	case noticeExpired:
		j.order.expire(e.rank)
	case causeOverdue:
		j.order.release()
	case lookupDue:
		j.findings.lookUp()
	case buildsDue:
		j.builds.compare()
	default:
		return j.watch.handle(e) || j.reports.handle(e) || j.profiles.handle(e)
	}
	return true
}

// receive takes a message from an agent, and reports whether it is a known one.
func (j *job) receive(h *fleetstate.Host, message msg.Message) bool {
	switch m := message.(type) {
	case *msg.Output:
		j.watch.signs.Printed = true
		j.writeOutput(h, m)
	case *msg.Log:
		j.writeLog(h, m.Text)
	case *msg.InputTaken:
		j.input.taken(h.Number, m)
	case *msg.FenceIn, *msg.Fetch, *msg.Reply, *msg.Publish, *msg.Lookup, *msg.Unpublish:
		j.wireUp.Handle(h.Number, m, j.Queue.Now)
	case *msg.Spawn:
		j.spawns.request(m)
	case *msg.Activity:
		j.watch.noteActivity(h.Number, m)
	case *msg.Loaded:
		j.builds.add(h.Number, m.File)
	case *msg.Initialized:
		j.arrivals.initialized(m)
	case *msg.NotInitialized:
		j.arrivals.notInitialized(h, m)
	case *msg.NotStarted:
		j.ranks.notStarted(m)
	case *msg.Unrecorded:
		j.ranks.unrecorded(m)
	case *msg.Abort:
		j.order.take(m.Proc, m)
	case *msg.Vanished:
		j.ranks.vanished(m.Proc)
	case *msg.Exited:
		j.takeExit(m)
	case *msg.Failing:
		j.takeFailing(m)
	case *msg.Failed:
		j.failures.noticed(m)
	case *msg.Findings:
		j.findings.take(m)
	case *msg.Digests:
		j.reports.digests.take(m)
	case *msg.Denied:
		j.profiles.noteDenied()
	case *msg.MemoryLow:
		j.warnOfMemory(h, m)
	default:
		return false
	}
	return true
}

func (j *job) takeExit(m *msg.Exited) {
	if m.Failure == nil {
		j.failures.forget(m.Proc)
		j.ranks.exited(m)
		if j.order.isNoPeerLeft() {
			j.order.release()
		}
	} else {
		j.order.take(m.Proc, m)
	}
}

// takeFailing has the other ranks looked at while the rank that fails is, so that the two looks take the time of one.
func (j *job) takeFailing(m *msg.Failing) {
	if m.ExitsWithZero && j.rankOptions.AllowNoFinalize {
		return
	}
	j.order.failing(m.Proc)
	if m.Aborts {
		j.reports.lookBeforeAbort(true)
	} else {
		j.reports.lookAtFailure()
	}
}

// warnOfMemory warns once for the whole job, since its hosts are mostly alike.
func (j *job) warnOfMemory(h *fleetstate.Host, m *msg.MemoryLow) {
	if !j.hasWarnedOfMemory && !j.Ending.IsStopping() {
		j.hasWarnedOfMemory = true
		j.Print.Always("%s", diagnose.MemoryWarning(h.Name, m.Memory, m.Used, m.Left))
	}
}
