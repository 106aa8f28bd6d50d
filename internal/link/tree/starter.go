package tree

import (
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file defines how a node asks for its children to be started. Package remote implements it.

// A Starter gives a node's Hub its children. It reports through that Hub, but never on its caller's goroutine.
type Starter interface {
	// StartAgent attaches the node's own agent, as host.
	StartAgent(host int) error
	// Handle acts on a Start, an Invite or a Drop, without waiting.
	Handle(order msg.Message)
	// Release closes the Hub, and waits a while for what was started to end.
	Release(timeout time.Duration)
}
