package kvs

import (
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file sends a host's requests to the launcher, and matches the replies to them.

// newRequest returns the id for a request whose reply will be passed to done.
func (s *Store) newRequest(done func(*msg.Reply)) msg.RequestID {
	s.lastRequestID++
	s.pending[s.lastRequestID] = done
	return msg.RequestID{Host: s.host, ID: s.lastRequestID}
}

func (s *Store) deliverReply(reply *msg.Reply) {
	if done := s.pending[reply.Request.ID]; done != nil {
		delete(s.pending, reply.Request.ID)
		done(reply)
	}
}

// Publish asks the launcher to publish names, and passes its reply to done.
func (s *Store) Publish(request *msg.Publish, done func(*msg.Reply)) {
	request.Request = s.newRequest(done)
	s.send(request)
}

// Lookup asks the launcher to look up names, and passes its reply to done.
func (s *Store) Lookup(request *msg.Lookup, done func(*msg.Reply)) {
	request.Request = s.newRequest(done)
	s.send(request)
}

// Unpublish asks the launcher to remove names, and passes its reply to done.
func (s *Store) Unpublish(request *msg.Unpublish, done func(*msg.Reply)) {
	request.Request = s.newRequest(done)
	s.send(request)
}

// Spawn asks the launcher to start a new world, and passes its reply to done.
func (s *Store) Spawn(request *msg.Spawn, done func(*msg.Reply)) {
	request.Request = s.newRequest(done)
	s.send(request)
}
