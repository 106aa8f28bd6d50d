package pmix

import (
	"encoding/binary"
	"errors"
)

// This file passes each request to the handler of its command, and frames the replies.

// The commands have OpenPMIx's numbers.
const (
	cmdJobInfo = iota
	cmdAbort
	cmdCommit
	cmdFence
	cmdGet
	cmdFinalize
	cmdPublish
	cmdLookup
	cmdUnpublish
	cmdSpawn
	cmdConnect
	cmdDisconnect
	cmdNotify
	cmdRegisterEvents
	cmdDeregisterEvents
	cmdLog            = 16
	cmdJobControl     = 18
	cmdGroupConstruct = 24
	cmdGroupDestruct  = 28
)

// serve runs one command. A request that holds an unknown type is refused. Any other
// decoding error is returned, and so ends the connection.
func (s *Session) serve(r *request) error {
	command := r.item(1).byte()
	if r.err == nil {
		s.handler(command)(r)
	}
	if errors.Is(r.err, errUnknownType) {
		r.sendStatus(statusNotSupported)
		return nil
	}
	return r.err
}

func (s *Session) handler(command byte) func(*request) {
	switch command {
	case cmdJobInfo:
		return s.jobInfo
	case cmdAbort:
		return s.abort
	case cmdCommit:
		return s.commit
	case cmdFence:
		return s.fence
	case cmdGet:
		return s.get
	case cmdFinalize:
		return s.finalize
	case cmdPublish:
		return s.publish
	case cmdLookup:
		return s.lookup
	case cmdUnpublish:
		return s.unpublish
	case cmdSpawn:
		return s.spawn
	case cmdConnect:
		return s.connect
	case cmdDisconnect:
		return s.disconnect
	case cmdNotify, cmdRegisterEvents:
		return func(r *request) { r.sendStatus(statusOK) }
	case cmdDeregisterEvents:
		return func(*request) {} // The client expects no reply.
	case cmdLog:
		return s.log
	case cmdJobControl:
		return s.jobControl
	case cmdGroupConstruct:
		return s.constructGroup
	case cmdGroupDestruct:
		return s.destructGroup
	}
	return func(r *request) { r.sendStatus(statusNotSupported) }
}

// A status opens most replies. The values are PMIx's error codes.
type status int

const (
	statusOK           status = 0
	statusTimeout      status = -24
	statusBadParameter status = -27
	statusNotFound     status = -46
	statusNotSupported status = -47
	statusDuplicate    status = -53
	statusCannotLaunch status = -181
)

// A request is one command. Its handler reads it, and answers now or later.
type request struct {
	decoder
	session *Session
	tag     uint32
}

// newBareReply begins a reply that has no status.
func (r *request) newBareReply() *encoder {
	e := &encoder{data: make([]byte, headerSize, 256), enc: r.enc}
	binary.BigEndian.PutUint32(e.data[tagOffset:], r.tag)
	return e
}

// newReply begins a reply with its status.
func (r *request) newReply(s status) *encoder { return r.newBareReply().item(1).int32(int(s)) }

// sendReply fills in the size of a reply, and sends it.
func (r *request) sendReply(reply *encoder) {
	binary.BigEndian.PutUint32(reply.data[sizeOffset:], uint32(len(reply.data)-headerSize))
	r.session.send(reply.data)
}

// sendStatus sends a reply that is only a status.
func (r *request) sendStatus(s status) { r.sendReply(r.newReply(s)) }
