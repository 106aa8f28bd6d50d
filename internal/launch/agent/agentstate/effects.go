package agentstate

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file lists what the state machine can ask of its driver.

// An Effect is one of the types in this file. The driver must begin effects in the order in which Step returns them.
type Effect interface{ isEffect() }

// effect makes the type that embeds it an Effect.
type effect struct{}

func (effect) isEffect() {}

// Stages says how far wire-up has seen each running rank come.
type Stages map[jobinfo.Proc]jobinfo.Stage

// Effects that cannot block. They have no result.
type (
	// Send queues a message for the launcher.
	Send struct {
		effect
		Message msg.Message
	}

	// After passes Event to Step once Delay is over.
	After struct {
		effect
		Delay time.Duration
		Event Event
	}

	// Write queues a reply on a connection. The driver may keep Data.
	Write struct {
		effect
		Conn ConnID
		Data []byte
	}

	// Drain reads what a connection holds now and then closes it, even if another process holds its far end.
	Drain struct {
		effect
		Conn ConnID
	}

	// Reject closes the connection whose bytes are in the current event, and reads no more from it.
	Reject struct {
		effect
		Conn ConnID
	}

	// Log sends a text that an MPI library wants printed, and charges it to the output window.
	Log struct {
		effect
		Text string
	}

	// Credit widens the output window.
	Credit struct {
		effect
		Cost int
	}

	// DiscardOutput drops all further output, so that no rank is held up in a write.
	DiscardOutput struct{ effect }

	// FeedInput queues the job's input for the ranks that read it. Empty Data ends it.
	FeedInput struct {
		effect
		Data []byte
	}

	// SignalGroups signals the process groups that Pids lead.
	SignalGroups struct {
		effect
		Signal syscall.Signal
		Pids   []int
	}

	// SignalProcesses signals single processes.
	SignalProcesses struct {
		effect
		Signal syscall.Signal
		Pids   []int
	}

	// ReleaseCores gives up a rank's claim to its cores.
	ReleaseCores struct {
		effect
		Proc jobinfo.Proc
	}

	// RemoveAtEnd notes a file that a rank wants removed with the job.
	RemoveAtEnd struct {
		effect
		Path string
	}

	// StopCanary makes the signal canary exit.
	StopCanary struct{ effect }

	// CancelLaunches keeps every StartRanks that is under way from starting a further rank.
	CancelLaunches struct{ effect }

	// CancelSurveys makes the surveys that are under way do without stacks.
	CancelSurveys struct{ effect }

	// CancelAwaitChildren makes an AwaitChildren that is under way report at once.
	CancelAwaitChildren struct{ effect }

	// Exit ends the agent's process. It is the last effect.
	Exit struct {
		effect
		Status int
	}
)

// Effects that can block. The driver runs each on a goroutine of its own, and the comment names the resulting event.
type (
	// Prepare opens the PMIx port and makes the job's directory. Prepared follows, and later Swept.
	Prepare struct {
		effect
		Welcome *msg.Welcome
	}

	// ClaimCores claims the cores of a launch against other jobs, and may move ranks. CoresClaimed follows.
	ClaimCores struct {
		effect
		Launch *msg.Launch
	}

	// StartCanary starts the signal canary. CanaryKilled follows if a signal ends it.
	StartCanary struct{ effect }

	// StartRanks starts this host's ranks of a world. RankStarted follows for each, and then LaunchEnded.
	StartRanks struct {
		effect
		Launch    *msg.Launch
		WireupEnv [][]string // for each of Launch.Ranks, the variables that lead it to PMI and PMIx
	}

	// InspectExit gathers what may explain a rank's end. ExitInspected follows.
	InspectExit struct {
		effect
		Proc        jobinfo.Proc
		Status      syscall.WaitStatus
		Stage       jobinfo.Stage
		ReadLinkage bool // find out whether the program's file names an MPI library
	}

	// AwaitClient waits for the end of an MPI program that runs behind a rank's wrapper. ClientExited follows.
	AwaitClient struct {
		effect
		Proc jobinfo.Proc
		Pid  int
	}

	// FindLibrary looks for an MPI library in some of the processes and their descendants. LibraryFound follows.
	FindLibrary struct {
		effect
		World int
		Pids  []int
	}

	// IdentifyLibrary finds the build of the MPI library that a rank has loaded. It may post a ToLauncher.
	IdentifyLibrary struct {
		effect
		App int
		Pid int
	}

	// SampleActivity reads all ranks' progress. ActivitySampled follows, unless the sampling has panicked.
	SampleActivity struct {
		effect
		Stages Stages
	}

	// Answer works out the answer to a question of the launcher's. Answered follows.
	Answer struct {
		effect
		Question msg.Question
		Stages   Stages
	}

	// KillOutsideSession kills the descendants that have left the agent's session. Nothing follows.
	KillOutsideSession struct{ effect }

	// FindHungPaths asks the kernel which files the agent and its descendants wait for. HungPathsFound follows.
	FindHungPaths struct{ effect }

	// AwaitChildren waits up to Timeout for the agent to have no child. ChildrenAwaited follows.
	// It looks at least once, even if Timeout is 0.
	AwaitChildren struct {
		effect
		Timeout time.Duration
	}

	// ListProcesses lists the agent's descendants. ProcessesListed follows.
	ListProcesses struct{ effect }

	// KillAll kills the agent's descendants until none is left, for up to killTimeout. Killed follows.
	KillAll struct{ effect }

	// Detach lets go of other launchers' ranks that a survey has traced, since they outlast this agent.
	// Detached follows.
	Detach struct{ effect }

	// RemoveScratch removes the job's files. ScratchRemoved follows.
	RemoveScratch struct {
		effect
		Finished bool // all ranks ended by themselves, so their libraries have removed their own segments
	}

	// ListClaims lists the cores that any job on this host has claimed. ClaimsListed follows.
	ListClaims struct{ effect }

	// FinishOutput sends what the ranks' pipes still hold. OutputFinished follows.
	FinishOutput struct{ effect }

	// FlushLink waits until all messages are written. LinkFlushed follows.
	FlushLink struct{ effect }
)
