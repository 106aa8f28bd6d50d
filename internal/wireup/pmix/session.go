package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

const (
	headerSize   = 16
	maxHandshake = 8 << 10
	maxRequest   = 64 << 20
)

// A status opens most replies.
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

// A Session serves one connection.
type Session struct {
	*Server
	send    func([]byte)
	pending []byte

	proc          jobinfo.Proc // zero until the handshake
	enc           encoding
	major         int // of the client's library
	sawNeighbours bool
}

// NewSession returns a Session that awaits a handshake and writes through send.
func (s *Server) NewSession(send func([]byte)) *Session { return &Session{Server: s, send: send} }

// Proc returns the rank at the other end, once it has said who it is.
func (s *Session) Proc() (jobinfo.Proc, bool) { return s.proc, s.enc != 0 }

// Close ends the session. It reports whether the rank left without finalizing.
func (s *Session) Close() bool {
	if s.connected[s.proc] != s {
		return false
	}
	delete(s.connected, s.proc)
	return s.Store.IsLocal(s.proc) && s.Store.Stage(s.proc) == jobinfo.InMPI
}

// Connected reports whether proc has a session that it has not finalized.
func (s *Server) Connected(proc jobinfo.Proc) bool { return s.connected[proc] != nil }

// Feed takes bytes from the client. After an error the connection must be closed.
func (s *Session) Feed(data []byte) error {
	if s.enc != 0 && !s.Store.IsLocal(s.proc) { // a process that a rank has left behind
		return errors.New("its spawned job has ended")
	}
	s.pending = append(s.pending, data...)
	for len(s.pending) >= headerSize {
		size, limit := binary.BigEndian.Uint32(s.pending[8:]), uint32(maxRequest)
		if s.enc == 0 {
			size, limit = binary.NativeEndian.Uint32(s.pending[8:]), maxHandshake
		}
		if size > limit {
			return fmt.Errorf("a PMIx message of %d bytes is over the limit of %d", size, limit)
		}
		end := headerSize + int(size)
		if len(s.pending) < end {
			break
		}
		tag, body := binary.BigEndian.Uint32(s.pending[4:]), s.pending[headerSize:end:end]
		s.pending = s.pending[end:]
		var err error
		if s.enc == 0 {
			err = s.handshake(body)
		} else {
			err = s.serve(&request{decoder{data: body, enc: s.enc}, s, tag})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// handshake reads who the client is. The user id in it is a mere claim, so it
// is passed over: the agent asks the kernel.
func (s *Session) handshake(body []byte) error {
	const plainClient, undescribed = 0, 1
	d := decoder{data: body, enc: fixed}
	word := func() string {
		return string(bytes.TrimSuffix(d.take(int64(bytes.IndexByte(d.data, 0))+1), []byte{0}))
	}
	word() // security module
	d.take(d.number(typeUint32))
	kind, namespace, rank := d.byte(), word(), d.number(typeUint32)
	version, enc, buffers := word(), map[string]encoding{"v3": fixed, "v41": varint}[word()], d.byte()

	world := s.world(namespace)
	if d.err != nil || kind != plainClient || world == nil || !world.Local.Has(int(rank)) {
		return errors.New("not a rank of this job")
	}
	proc := jobinfo.Proc{World: world.ID, Rank: int(rank)}
	if enc == 0 || buffers != undescribed {
		return fmt.Errorf("PMIx %.20q uses an encoding that rankrun cannot read", version)
	}
	if s.Connected(proc) {
		return fmt.Errorf("%v is connected already", proc)
	}
	major, _, _ := strings.Cut(version, ".")
	s.major, _ = strconv.Atoi(major) // it decides only the form of one reply
	s.proc, s.enc, s.connected[proc] = proc, enc, s
	s.send(make([]byte, 8)) // success, and peer index 0
	return nil
}

// A request is one command, which a handler reads and answers now or later.
type request struct {
	decoder
	session *Session
	tag     uint32
}

// start begins a reply that has no status.
func (r *request) start() *encoder {
	e := &encoder{data: make([]byte, headerSize, 256), enc: r.enc}
	binary.BigEndian.PutUint32(e.data[4:], r.tag)
	return e
}

// begin begins a reply.
func (r *request) begin(s status) *encoder { return r.start().item(1).int32(int(s)) }

func (r *request) finish(reply *encoder) {
	binary.BigEndian.PutUint32(reply.data[8:], uint32(len(reply.data)-headerSize))
	r.session.send(reply.data)
}

// answer sends a reply that is only a status.
func (r *request) answer(s status) { r.finish(r.begin(s)) }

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

// serve runs one command. A handler that meets a decoding error does nothing.
func (s *Session) serve(r *request) error {
	command := r.item(1).byte()
	if r.err == nil {
		s.handler(command)(r)
	}
	if errors.Is(r.err, errUnknownType) {
		r.answer(statusNotSupported)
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
		return func(r *request) { r.answer(statusOK) }
	case cmdDeregisterEvents:
		return func(*request) {}
	case cmdLog:
		return s.log
	case cmdJobControl:
		return s.jobControl
	case cmdGroupConstruct:
		return s.constructGroup
	case cmdGroupDestruct:
		return s.destructGroup
	}
	return func(r *request) { r.answer(statusNotSupported) }
}
