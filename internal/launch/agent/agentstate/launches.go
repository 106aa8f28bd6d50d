package agentstate

import (
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file follows each world from its Assignments until all of its ranks on this host have been started.

// launches holds the worlds whose start is not complete. A world passes through its three fields in order.
type launches struct {
	out  *queue
	host int

	assigned map[int]*msg.Assignments // by world: those that await their Launch
	claiming *msg.Launch              // the one that awaits CoresClaimed, if any
	starting map[int]*msg.Launch      // by world: those that await LaunchEnded
}

func newLaunches(out *queue, host int) *launches {
	return &launches{out: out, host: host, assigned: map[int]*msg.Assignments{}, starting: map[int]*msg.Launch{}}
}

func (l *launches) assign(m *msg.Assignments) { l.assigned[m.World] = m }

// add adds this host's part to a Launch, and has its cores claimed. An agent that is stopping drops the Launch.
func (l *launches) add(launch *msg.Launch, stopping bool) {
	own := l.assigned[launch.World.ID]
	delete(l.assigned, launch.World.ID)
	if stopping {
		return
	}
	launch.HostID = l.host
	if own != nil {
		launch.Ranks = own.Ranks
		launch.Oversubscribed = own.Oversubscribed
		launch.Network = own.Network
	}
	l.claiming = launch
	l.out.add(ClaimCores{Launch: launch})
}

func (l *launches) isClaiming() bool { return l.claiming != nil }

// claimed returns the Launch that was being claimed for, with its final assignments.
func (l *launches) claimed(ranks []jobinfo.Assignment) *msg.Launch {
	launch := l.claiming
	l.claiming = nil
	launch.Ranks = ranks
	return launch
}

func (l *launches) start(launch *msg.Launch, wireupEnv [][]string) {
	l.starting[launch.World.ID] = launch
	l.out.add(StartRanks{Launch: launch, WireupEnv: wireupEnv})
}

// end returns the Launch of a world that was starting, or nil.
func (l *launches) end(world int) *msg.Launch {
	launch := l.starting[world]
	delete(l.starting, world)
	return launch
}

func (l *launches) noneStarting() bool { return len(l.starting) == 0 }
