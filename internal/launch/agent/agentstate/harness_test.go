package agentstate

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds what the scripts and the property tests share.

const testGrace = 2 * time.Second

func testConfig() Config {
	return Config{Host: 1, Hostname: "n1", PMIFD: 8, HeartbeatInterval: time.Minute, ActivityInterval: time.Hour}
}

func rankOf(number int) jobinfo.Proc { return jobinfo.Proc{World: jobinfo.FirstWorld, Rank: number} }

// worldMessages returns the messages that start ranks 0 to n-1 of a world on this host.
func worldMessages(world jobinfo.World, n int) (*msg.Assignments, *msg.Launch) {
	assignments := &msg.Assignments{World: world.ID}
	for rank := range n {
		assignments.Ranks = append(assignments.Ranks, jobinfo.Assignment{Rank: rank, LocalRank: rank})
	}
	return assignments, &msg.Launch{World: world}
}

// A timeline is a clock, and the events that are due on it.
type timeline struct {
	elapsed time.Duration
	due     []timedEvent // the earliest first
}

type timedEvent struct {
	at    time.Duration
	event Event
}

func (l *timeline) now() time.Time { return time.Unix(1_000_000, 0).Add(l.elapsed) }

// schedule puts an event after all that are due no later.
func (l *timeline) schedule(delay time.Duration, e Event) {
	at := l.elapsed + delay
	i := slices.IndexFunc(l.due, func(other timedEvent) bool { return other.at > at })
	if i < 0 {
		i = len(l.due)
	}
	l.due = slices.Insert(l.due, i, timedEvent{at, e})
}

// next moves the clock to the next event and returns it. If none is due by limit, it moves there and returns nil.
func (l *timeline) next(limit time.Duration) Event {
	if len(l.due) == 0 || l.due[0].at > limit {
		l.elapsed = limit
		return nil
	}
	first := l.due[0]
	l.due = l.due[1:]
	l.elapsed = first.at
	return first.event
}

// plainResult returns the result of an effect on a host where all goes well and no process is left.
// It returns nil for an effect that has no result, or no obvious one.
func plainResult(e Effect) Event {
	switch e := e.(type) {
	case Prepare:
		return Prepared{PMIxPort: 1234}
	case ClaimCores:
		return CoresClaimed{Ranks: e.Launch.Ranks}
	case Drain:
		return Disconnected{Conn: e.Conn}
	case InspectExit:
		return ExitInspected{Proc: e.Proc}
	case FindLibrary:
		return LibraryFound{World: e.World}
	case FindHungPaths:
		return HungPathsFound{}
	case AwaitChildren:
		return ChildrenAwaited{NoneLeft: true}
	case ListProcesses:
		return ProcessesListed{}
	case KillAll:
		return Killed{}
	case Detach:
		return Detached{}
	case RemoveScratch:
		return ScratchRemoved{}
	case ListClaims:
		return ClaimsListed{}
	case FinishOutput:
		return OutputFinished{}
	case FlushLink:
		return LinkFlushed{}
	}
	return nil
}
