package remote

import (
	"fmt"

	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// This file holds the Starter's TLS listener. Guards connect to it when a scheduler has started them, and when they
// move their link from one parent to another.

func (s *Starter) openListener(config msg.ListenConfig) (listener *dial.Listener, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil {
		s.listener, err = dial.Listen(config.Key, config.Ports)
	}
	return s.listener, err
}

func (s *Starter) closeListener() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		s.listener.Close()
	}
}

// invite expects a connection from a host that another node has started. If no listener can be opened, the answer has
// no addresses, and the host keeps its old parent.
func (s *Starter) invite(m *msg.Invite) {
	answer := &msg.Invited{Host: m.Host}
	if listener, err := s.openListener(m.Listen); err == nil {
		listener.Expect(MoveToken(m.Host), m.Host, func(conn dial.Conn) {
			s.hub.Attach(m.Host, PeerOf(conn, explainLinkError))
		})
		answer.Addresses = listener.Addresses()
	}
	s.hub.Report(answer)
}

// MoveToken returns the token that a host shows to the new parent that has invited it.
func MoveToken(host int) string { return fmt.Sprint("move ", host) }

// PeerOf returns the peer at the far end of a connection. explain may be nil.
func PeerOf(conn dial.Conn, explain func(error) string) tree.Peer {
	return tree.Peer{Conn: tree.NewLink(conn, conn), IsReachable: conn.Socket().IsReachable, Explain: explain}
}
