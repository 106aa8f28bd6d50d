package msg

import (
	"net/netip"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the messages that build and watch the tree of links. Its nodes are the launcher and the guard of each
// other host. A node gets orders about its children, and reports on them in its own name.

// Root is the host number under which the launcher's own hub reports.
const Root = -1

// A LaunchMethod is how to start a guard on another host.
type LaunchMethod struct {
	Scheduler   string   // empty for a remote shell
	Command     []string // the remote shell or the scheduler's starter, with the user's arguments
	Env         []string // variables that the scheduler's starter gets in place of this process's
	Self        string   // the path at which the launcher sees rankrun
	Directories []string // that all hosts may share, the likeliest first
	Timeout     time.Duration
	Listen      ListenConfig
}

// A ListenConfig is what a node needs to listen for connections from other hosts.
type ListenConfig struct {
	Key   []byte    // the job's secret
	Ports idset.Set // nil for any
}

// A Target is a host to start.
type Target struct {
	Host  int
	Login hostlist.Host
	Line  int // its index in the scheduler's own list of the job's hosts, from 0
}

// Start tells a node to start hosts. Each is answered by Adopted or NotReached.
type Start struct {
	sealed
	Method  LaunchMethod
	Targets []Target
}

// StartProgress tells which stage a start has entered.
type StartProgress struct {
	sealed
	Host  int
	Stage string
}

// NotReached says that a start has failed.
type NotReached struct {
	sealed
	Host   int
	Reason string
}

// Adopted says that a host's link now leads to the sender. Every node that passes it on learns the route.
type Adopted struct {
	sealed
	Host int
}

// Invite tells a node to expect a connection from a host that another has started.
type Invite struct {
	sealed
	Host   int
	Listen ListenConfig
}

// Invited answers Invite. It has no addresses if the node cannot listen.
type Invited struct {
	sealed
	Host      int
	Addresses []netip.AddrPort
}

// Move tells a guard to connect to a new parent, which then sends Adopted.
type Move struct {
	sealed
	Key       []byte
	Addresses []netip.AddrPort
}

// MoveFailed says that a Move has failed, and that the old link goes on.
type MoveFailed struct{ sealed }

// Heartbeat shows that the sender is alive. It goes no further than that link.
type Heartbeat struct {
	sealed
	Direct bool // the link is one TCP connection from end to end
}

// Silent is sent at each heartbeat while nothing comes from a child.
type Silent struct {
	sealed
	Host        int
	For         time.Duration
	Unreachable time.Duration // how long its kernel has not been known to answer either
}

// Lost says that a child's link has ended. It comes twice: at once, and then
// with the reason. A guard's child with its own number is its agent.
type Lost struct {
	sealed
	Host   int
	Reason string
}

// Drop tells a node to close a child's link.
type Drop struct {
	sealed
	Host int
}

// GiveUp tells a guard to kill its agent, which has not ended by the job's deadline.
type GiveUp struct{ sealed }

// GaveUp answers GiveUp.
type GaveUp struct {
	sealed
	Paths []string // the files that the host's processes were blocked on
}

// NamesOf returns the host names of targets.
func NamesOf(targets []Target) (names []string) {
	for _, target := range targets {
		names = append(names, target.Login.Name)
	}
	return names
}
