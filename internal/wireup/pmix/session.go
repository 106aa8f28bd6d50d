package pmix

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the Session, which cuts a connection's bytes into messages.

// A header is four 32-bit words: a peer index, a tag, the size of the body, and padding.
const (
	headerSize = 16
	tagOffset  = 4
	sizeOffset = 8
)

// The size limits of a body. That of the handshake is low, since anyone may connect.
const (
	maxHandshake = 8 << 10
	maxRequest   = 64 << 20
)

// A Session serves one connection.
type Session struct {
	*Server
	send    func([]byte)
	pending []byte // the start of a message whose end has not come

	// The handshake sets these.
	proc    jobinfo.Proc
	enc     encoding
	version version // of the client's library

	sentLocalPeers bool // a reply has carried the data of all ranks on this host
}

// NewSession returns a Session that awaits a handshake and writes through send.
func (s *Server) NewSession(send func([]byte)) *Session { return &Session{Server: s, send: send} }

// identified reports whether the handshake has succeeded.
func (s *Session) identified() bool { return s.enc != 0 }

// Proc returns the rank at the other end, once the handshake has named it.
func (s *Session) Proc() (jobinfo.Proc, bool) { return s.proc, s.identified() }

// Close ends the session. It reports whether the rank left without finalizing.
func (s *Session) Close() bool {
	// The session has had no handshake or has finalized. The rank's next program may be connected by now.
	if s.connected[s.proc] != s {
		return false
	}
	delete(s.connected, s.proc)
	return s.Store.IsLocal(s.proc) && s.Store.Stage(s.proc) == jobinfo.InMPI
}

// Feed takes bytes from the client. After an error the connection must be closed.
func (s *Session) Feed(data []byte) error {
	// A process that a rank has left behind may still write after the store has forgotten its world.
	if s.identified() && !s.Store.IsLocal(s.proc) {
		return errors.New("its spawned job has ended")
	}
	s.pending = append(s.pending, data...)
	for len(s.pending) >= headerSize {
		size, err := s.bodySize(s.pending)
		if err != nil {
			return err
		}
		end := headerSize + size
		if len(s.pending) < end {
			break
		}
		tag := binary.BigEndian.Uint32(s.pending[tagOffset:])
		body := s.pending[headerSize:end:end]
		s.pending = s.pending[end:]
		if s.identified() {
			err = s.serve(&request{decoder: decoder{data: body, enc: s.enc}, session: s, tag: tag})
		} else {
			err = s.handshake(body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bodySize reads the size in a header. It is big-endian, except in the handshake, which uses the host's byte order.
func (s *Session) bodySize(header []byte) (int, error) {
	size := binary.BigEndian.Uint32(header[sizeOffset:])
	limit := uint32(maxRequest)
	if !s.identified() {
		size = binary.NativeEndian.Uint32(header[sizeOffset:])
		limit = maxHandshake
	}
	if size > limit {
		return 0, fmt.Errorf("a PMIx message of %d bytes is over the limit of %d", size, limit)
	}
	return int(size), nil
}
