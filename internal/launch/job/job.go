// Package job runs a job: ranks on a fleet of hosts, with this process's stdin, stdout and stderr.
//
// All decisions are made by the state machine in package jobstate, which a fleet.Driver runs. This package carries out
// the effects that concern ranks: it reads stdin and host files, runs the watchdog, diagnoses, saves reports, and
// answers rankrun why. Each of those that can block runs on a goroutine of its own, and reports back by an event.
package job

import (
	"fmt"

	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A Spec is all that the user has asked of a job.
type Spec struct {
	fleet.Config
	jobstate.RankOptions
	Format  console.Format
	Watch   watchdog.Policy
	Reports []string // the files to save each report in

	PrintsProfile bool
	ProfileFiles  []string
}

// Run runs a job, prints why it has failed if it has, and returns its exit status. It takes over the process's signals
// and children, so a process may call it once.
func Run(spec *Spec) int {
	driver := fleet.NewDriver(&spec.Config, spec.Format)
	rankOptions := spec.RankOptions
	rankOptions.Profile = spec.PrintsProfile || spec.ProfileFiles != nil
	if spec.HomeHangs { // tuning must know the libraries' parameter files, which are there
		rankOptions.NoTune = true
	}
	stdio := describeStdio(spec.Format)
	if stdio.Terminal != nil {
		followTerminalSize(driver.Post)
	}
	machine := jobstate.New(&spec.HostOptions, driver.Launcher(), &rankOptions, stdio)
	x := &executor{spec: spec, driver: driver}
	x.files = newReportFiles(reportPaths(spec.Reports, x.newRecord()))
	return driver.Run(machine, x)
}

// An executor is the fleet.Executor of a job.
type executor struct {
	spec   *Spec
	driver *fleet.Driver
	files  *reportFiles
	stdin  stdinReader
	keeper keeper
	end    *jobstate.KeepEnd // set before Close, unless the end could not be diagnosed

	// These are set by ServeQuestions, which comes before any effect that needs them.
	looks    *looks
	watchdog *watchdogRunner
	server   *contact.Server
	record   contact.JobRecord
}

func (x *executor) Execute(effect step.Effect) {
	driver := x.driver
	switch e := effect.(type) {
	case jobstate.WriteOutput:
		driver.Console().Output(originOf(e.Source, e.Output.Proc, e.Output.Stream), e.Output)
	case jobstate.CreditLog:
		driver.CreditWhenWritten(e.Host, e.Size)
	case jobstate.PrintPlan:
		driver.Console().Print(report.PlanText(e.Plan, e.Hosts))
	case jobstate.ReserveThreads:
		proc.ReserveThreads(e.LocalRanks)
	case jobstate.ServeQuestions:
		x.looks = &looks{ask: driver.Ask, target: e.Target, apps: x.spec.Programs[:1]}
		x.watchdog = newWatchdogRunner(x.spec.Watch, x.looks, driver.Post)
		x.server = x.serveQuestions(e)
		go prepareEncoder()
	case jobstate.Announce:
		if !x.spec.HomeHangs {
			x.server.Announce(x.spec.Batch != nil, x.spec.Ports)
		}
	case jobstate.CheckOutputFiles:
		origin := originOf(e.Source, jobinfo.Proc{World: jobinfo.FirstWorld}, jobinfo.Stdout)
		driver.Go(func() step.Event { return jobstate.OutputFilesChecked{Err: driver.Console().Check(origin)} })
	case jobstate.ReadStdin:
		driver.Go(x.stdin.read)
	case jobstate.ResolveSpawn:
		driver.Go(func() step.Event { return resolveSpawn(e.Spawn, driver.FindLocalNames) })
	case jobstate.TickWatchdog:
		driver.Go(func() step.Event { return x.watchdog.tick(e.Signs) })
	case jobstate.Look:
		driver.Go(func() step.Event { return x.looks.atTimeLimit(e.Deadline) })
	case jobstate.Diagnose:
		driver.Go(func() step.Event { return diagnoseEvidence(e) })
	case jobstate.SaveReport:
		driver.Go(func() step.Event { return x.files.save(e, driver.Post) })
		if e.Diagnosis != nil {
			go func() { _ = x.keep(x.record, e.Diagnosis) }() // If the home directory hangs, the job's end says so.
		}
	case jobstate.FindWallTime:
		driver.Go(x.findWallTime)
	case jobstate.MakeProfile:
		driver.Go(func() step.Event { return x.makeProfile(e) })
	case jobstate.CheckDenial:
		driver.Go(func() step.Event { return x.looks.checkDenial() })
	case jobstate.KeepEnd:
		x.end = &e
	default:
		panic(fmt.Sprintf("no code carries out the effect %T", effect))
	}
}
