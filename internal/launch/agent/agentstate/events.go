package agentstate

import (
	"syscall"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file lists what can happen to an agent.

// An Event is one of the types in this file.
type Event interface{ isEvent() }

// event makes the type that embeds it an Event.
type event struct{}

func (event) isEvent() {}

// A ConnID names a rank's PMI or PMIx connection. The driver chooses it, and never uses 0.
type ConnID int

// A Process is one of the agent's descendants.
type Process struct {
	Pid       int
	Name      string
	InSession bool // it is still in the agent's session
}

// Events from outside the agent.
type (
	// Received carries a message from the launcher.
	Received struct {
		event
		Message msg.Message
	}

	// LinkLost says that the launcher can no longer be reached.
	LinkLost struct{ event }

	// Signalled says that the agent's own process has received a signal.
	Signalled struct {
		event
		Signal syscall.Signal
	}

	// ToLauncher carries a message for the launcher from work that the driver does, such as a Notice or a NotStarted.
	// It passes through the state machine so that nothing follows Done.
	ToLauncher struct {
		event
		Message msg.Message
	}
)

// Events about the start of the agent and of its ranks.
type (
	// Prepared is the result of Prepare.
	Prepared struct {
		event
		PMIxPort int
		Failure  string // why the agent cannot serve; empty if it can
	}

	// Swept says that the remains of dead jobs are removed. Prepare starts that work.
	Swept struct {
		event
		Jobs int
	}

	// CoresClaimed is the result of ClaimCores.
	CoresClaimed struct {
		event
		Ranks []jobinfo.Assignment // with their final CPUs
	}

	// TopologyFound carries hwloc's description of the host, for ranks that ask. It may be empty.
	TopologyFound struct {
		event
		XML  string
		Path string // of a file that holds the XML
	}

	// LaunchEnded is the result of StartRanks. No further rank of the world starts.
	LaunchEnded struct {
		event
		World int
	}
)

// Events about one rank's process.
type (
	// RankStarted says that a rank's process exists. RankExited may come first, if it ends at once.
	RankStarted struct {
		event
		Proc jobinfo.Proc
		Pid  int
		PMI  ConnID
	}

	// RankStopped says that a signal has stopped a rank.
	RankStopped struct {
		event
		Proc   jobinfo.Proc
		Signal syscall.Signal
	}

	// RankExited says that a rank's process has been reaped.
	RankExited struct {
		event
		Proc   jobinfo.Proc
		Status syscall.WaitStatus
	}

	// ExitInspected is the result of InspectExit.
	ExitInspected struct {
		event
		Proc          jobinfo.Proc
		LinkedLibrary string
		ShmIsLow      bool
		Failure       *evidence.Failure
		LastCalls     []evidence.Call
		Comms         []evidence.Comm
		HasFinalized  bool // its page says so, although wire-up has not seen that
	}

	// ClientExited is the result of AwaitClient.
	ClientExited struct {
		event
		Proc jobinfo.Proc
	}

	// CanaryKilled says that the signal canary has died of a signal.
	CanaryKilled struct {
		event
		Signal syscall.Signal
	}
)

// Events about PMI and PMIx connections.
type (
	// PMIxConnected says that a process of this user has connected to the PMIx port.
	PMIxConnected struct {
		event
		Conn    ConnID
		TempDir string // the job's temp directory, which exists by now
	}

	// Requested carries bytes from a connection. The state machine does not keep Data.
	Requested struct {
		event
		Conn   ConnID
		Data   []byte
		Sender int // the process that wrote them, or 0 if that is not known
	}

	// Disconnected says that nothing more comes from a connection.
	Disconnected struct {
		event
		Conn ConnID
	}
)

// Results of inspecting the ranks and the host.
type (
	// LibraryFound is the result of FindLibrary.
	LibraryFound struct {
		event
		World   int
		Library jobinfo.Library // zero if none was found
	}

	// ActivitySampled is the result of SampleActivity.
	ActivitySampled struct {
		event
		Activity msg.Activity
	}

	// Answered is the result of Answer.
	Answered struct {
		event
		Question msg.Question
		Answer   msg.Answer // nil if the driver has none
	}
)

// Results of the steps of the shutdown.
type (
	// HungPathsFound is the result of FindHungPaths.
	HungPathsFound struct {
		event
		Description string // such as "/a, which does not answer"; empty if no path is known
	}

	// ChildrenAwaited is the result of AwaitChildren.
	ChildrenAwaited struct {
		event
		NoneLeft      bool
		OutputBytes   int  // how much output was sent during the wait
		OutputBlocked bool // output was held up by a slow reader during the wait
	}

	// ProcessesListed is the result of ListProcesses.
	ProcessesListed struct {
		event
		Processes []Process
	}

	// Killed is the result of KillAll.
	Killed struct {
		event
		Survivors []Process
	}

	// Detached is the result of Detach.
	Detached struct{ event }

	// ScratchRemoved is the result of RemoveScratch.
	ScratchRemoved struct {
		event
		Failure string // names a directory that hangs
	}

	// ClaimsListed is the result of ListClaims.
	ClaimsListed struct {
		event
		Cores idset.Set
	}

	// OutputFinished is the result of FinishOutput.
	OutputFinished struct{ event }

	// LinkFlushed is the result of FlushLink.
	LinkFlushed struct{ event }
)

// Events that the state machine sends to itself through After.
type (
	heartbeatDue       struct{ event }
	activityDue        struct{ event }
	orphanGraceOver    struct{ event }
	orphanLifetimeOver struct{ event }

	arrivalCheckDue struct {
		event
		World int
	}
	vanishCheckDue struct {
		event
		Proc jobinfo.Proc
	}
	signalDue struct {
		event
		ID int
	}
	phaseTimer struct {
		event
		Phase phase
	}
)
