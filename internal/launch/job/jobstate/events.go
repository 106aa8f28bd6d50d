package jobstate

import (
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file lists the events that bring the results of a job's effects. The events of timers stand where they are set.

// OutputFilesChecked answers CheckOutputFiles.
type OutputFilesChecked struct {
	step.IsEvent
	Err error
}

// StdinRead answers ReadStdin. Data is empty at the end of the input, and after an error.
type StdinRead struct {
	step.IsEvent
	Data []byte
	Err  error
}

// TerminalResized gives the new size of the terminal, for the ranks that are started from now on.
type TerminalResized struct {
	step.IsEvent
	Terminal *jobinfo.Terminal
}

// SpawnResolved answers ResolveSpawn.
type SpawnResolved struct {
	step.IsEvent
	Spawn      *msg.Spawn
	Hosts      []*hostlist.List // for each app; nil for one that names none
	LocalNames map[hostlist.Host]bool
	Err        error
}

// A Report is a diagnosis with its text.
type Report struct {
	Diagnosis *diagnose.Diagnosis
	Text      string
	Err       error // why there is no Diagnosis, or no Text
}

// Diagnosed answers Look and Diagnose.
type Diagnosed struct {
	step.IsEvent
	Occasion Occasion
	Report
}

// WatchdogTicked answers TickWatchdog.
type WatchdogTicked struct {
	step.IsEvent
	Actions []WatchdogAction
}

// WatchdogSaid brings a message from a tick that is still under way, and whose look may take long.
type WatchdogSaid struct {
	step.IsEvent
	Message string
}

// A WatchdogAction is one thing that the watchdog wants done. Only one of its fields is set, apart from IsBrief.
type WatchdogAction struct {
	Report  *Report
	IsBrief bool                // with Report: a like report has been printed, so one line will do
	Message string              // to print
	Kill    string              // why the job is to be ended
	Raised  *diagnose.Diagnosis // the job is to be ended over the exception in this
	Hang    *evidence.Finding   // or over this, under --strict
	Fault   error               // why a look has failed
}

// WallTimeFound answers FindWallTime.
type WallTimeFound struct {
	step.IsEvent
	WallTime *evidence.WallTime // nil if the scheduler has not told
}

// SaveFailed says, during a SaveReport, that one file has not been written.
type SaveFailed struct {
	step.IsEvent
	Message string
	Fault   error // in place of Message, if the fault is rankrun's own
}

// ReportSaved answers SaveReport.
type ReportSaved struct {
	step.IsEvent
	ByWatchdog bool
}

// ProfileMade answers MakeProfile.
type ProfileMade struct {
	step.IsEvent
	Summary string // empty if there are too few samples for one
	Text    string // empty unless it is to be printed
	Err     error
}

// DenialChecked answers CheckDenial.
type DenialChecked struct {
	step.IsEvent
	Warning string // empty if there is nothing to warn of
}
