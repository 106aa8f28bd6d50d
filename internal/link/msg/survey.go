package msg

import (
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the messages in which agents report, unasked, about their ranks.

// Activity says whether a host's ranks make progress. It is sent only when that changes.
type Activity struct {
	sealed
	Moving     bool // some rank has made progress since the last look
	Blocked    bool // a further rank has come to stand still, in a call or at its end
	Unrecorded bool // a rank is in MPI without the recorder, or may be waiting in another library
}

// Failing says that a rank's MPI program is about to fail, and waits while its stack is taken. Failed follows.
type Failing struct {
	sealed
	Proc          jobinfo.Proc
	Aborts        bool // it has called MPI_Abort
	ExitsWithZero bool // it has called exit with 0, which the user may allow
}

// Failed is the evidence about a process of a rank's that is about to fail. It comes before the rank's Exited or Abort.
type Failed struct {
	sealed
	Proc    jobinfo.Proc
	Failure evidence.Failure
}

// Findings is all that the checks of --strict have found in a rank so far. The places of their sides are not looked up.
type Findings struct {
	sealed
	Proc     jobinfo.Proc
	Findings []evidence.Finding
	IsFull   bool // the rank had no room for further ones
}

// Digests are those of a finished rank of the first world that its host has not sent yet. They come before its Exited.
type Digests struct {
	sealed
	Digests []evidence.Digest
}

// MemoryLow says that the host will soon run out of memory. It is sent at most once.
type MemoryLow struct {
	sealed
	Memory evidence.OutOfMemory
	Used   int64
	Left   time.Duration
}

// Denied says that a rank has been denied its CPU for a while. It is repeated now and then while that lasts.
type Denied struct{ sealed }

// Unrecorded says that a rank has called MPI_Init without the recorder, in a job that depends on that.
type Unrecorded struct {
	sealed
	Proc   jobinfo.Proc
	Reason string
}

// Loaded names the build of a program that a host starts, or of an MPI library that a rank has loaded.
type Loaded struct {
	sealed
	File facts.File
}
