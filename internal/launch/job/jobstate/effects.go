package jobstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/logic/timeuse"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file lists the effects that a job adds to those of its fleet. None of them can keep a job from being
// interrupted: the state machine waits only for reports, and not beyond the job's deadline.

// PrintPlan prints where the ranks go.
type PrintPlan struct {
	step.IsEffect
	Plan  *place.Plan
	Hosts []place.Host
}

// A Source is where some output comes from.
type Source struct {
	Host      int
	Hostname  string
	WorldSize int // 0 if the world has been forgotten
}

// CheckOutputFiles makes the output files of rank 0, so that a job whose output has nowhere to go never starts.
type CheckOutputFiles struct {
	step.IsEffect
	Source
}

// WriteOutput queues what a rank has written. Its host gets credit for it once it is written.
type WriteOutput struct {
	step.IsEffect
	Source
	Output *msg.Output
}

// CreditLog gives a host credit for a msg.Log of Size bytes, once all that is queued has been written.
type CreditLog struct {
	step.IsEffect
	Host, Size int
}

// ReadStdin reads the next piece of stdin. It waits for as long as there is none.
type ReadStdin struct{ step.IsEffect }

// ResolveSpawn reads the host files of a spawn, and finds out which of their names mean the launcher's host.
type ResolveSpawn struct {
	step.IsEffect
	Spawn *msg.Spawn
}

// ReserveThreads starts the launcher's spare threads, before so many ranks start on its host.
type ReserveThreads struct {
	step.IsEffect
	LocalRanks int
}

// ServeQuestions lets rankrun why and ps reach the job from its own host. All later looks are at Target.
type ServeQuestions struct {
	step.IsEffect
	Target *fleetstate.SurveyTarget
	Began  time.Time
}

// Announce lets them find the job from other hosts too.
type Announce struct{ step.IsEffect }

// TickWatchdog runs one tick of the watchdog, which may look at the job.
type TickWatchdog struct {
	step.IsEffect
	Signs watchdog.Signs
}

// Look takes the stacks of all ranks, and diagnoses the job. It waits for no host beyond the Deadline.
type Look struct {
	step.IsEffect
	Deadline time.Time
}

// An Occasion is why a report is made.
type Occasion string

// The occasions, other than the watchdog's.
const (
	AtTimeLimit Occasion = "time limit"
	AtTerm      Occasion = "SIGTERM"
	AtAbort     Occasion = "MPI_Abort"
	AtEnd       Occasion = "end"     // All ranks have ended, and their collectives may not have matched.
	AtFailure   Occasion = "failure" // Its evidence is diagnosed only when the job has ended.
)

// Diagnose diagnoses evidence that the state machine has gathered itself.
type Diagnose struct {
	step.IsEffect
	Occasion Occasion
	Evidence *evidence.Snapshot
}

// FindWallTime asks the scheduler how long the job may run. It waits for the answer only briefly.
type FindWallTime struct{ step.IsEffect }

// KeepEnd has the diagnosis of the job's end kept in its record, before the launcher exits.
type KeepEnd struct {
	step.IsEffect
	Diagnosis   *diagnose.Diagnosis
	SavesReport bool // it also goes into the files of --report
}

// SaveReport writes the files of --report. It waits for them only for a while.
type SaveReport struct {
	step.IsEffect
	Diagnosis  *diagnose.Diagnosis
	ByWatchdog bool
}

// MakeProfile makes the profile of the whole run, and saves it. ProfileMade answers it.
type MakeProfile struct {
	step.IsEffect
	Input       timeuse.Input
	MayBeKilled bool // the launcher may not live to write the job's record, so that is to be done now
}

// CheckDenial watches whether ranks wait for one that is denied its CPU. DenialChecked answers it.
type CheckDenial struct{ step.IsEffect }
