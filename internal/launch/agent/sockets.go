package agent

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/launch/agent/program"
	"github.com/rankrun/rankrun/internal/launch/agent/rankio"
	"github.com/rankrun/rankrun/internal/link/outbox"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file moves bytes between the ranks' PMI and PMIx sockets and the state machine, which speaks the protocols.

// sockets holds the open connections. It is safe for concurrent use.
type sockets struct {
	hostname string
	post     poster
	output   *rankio.Output
	tempDir  func() string // its first call makes the directory, and so may block
	buffers  rankio.Buffers

	mu     sync.Mutex
	open   map[agentstate.ConnID]*socket
	lastID agentstate.ConnID
}

// A socket is one connection. A goroutine of its own reads it.
type socket struct {
	id       agentstate.ConnID
	reader   *rankio.Reader
	replies  *outbox.Box
	rejected atomic.Bool
}

func newSockets(hostname string, post poster, output *rankio.Output, tempDir func() string) *sockets {
	open := map[agentstate.ConnID]*socket{}
	return &sockets{hostname: hostname, post: post, output: output, tempDir: tempDir, open: open}
}

// add registers a connection. The caller must announce it to the state machine, and then call serve.
func (s *sockets) add(file *os.File) *socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	c := &socket{id: s.lastID, reader: rankio.NewReader(file), replies: outbox.New(file)}
	s.open[c.id] = c
	return c
}

// find returns nil for a connection that has ended.
func (s *sockets) find(id agentstate.ConnID) *socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id]
}

// serve posts a connection's bytes until its end, and then closes it. It calls beforePost, if any, after each read.
func (s *sockets) serve(c *socket, beforePost func()) {
	c.reader.Receive(&s.buffers, func(data []byte, sender int) bool {
		if beforePost != nil {
			beforePost()
		}
		s.post(agentstate.Requested{Conn: c.id, Data: data, Sender: sender})
		return !c.rejected.Load()
	})
	s.post(agentstate.Disconnected{Conn: c.id})
	s.mu.Lock()
	delete(s.open, c.id)
	s.mu.Unlock()
	c.reader.Close()
}

func (s *sockets) write(id agentstate.ConnID, data []byte) {
	if c := s.find(id); c != nil {
		c.replies.Wrap(nil, data, nil) // Unlike Post, this does not copy a large reply once more.
	}
}

func (s *sockets) drain(id agentstate.ConnID) {
	if c := s.find(id); c != nil {
		c.reader.Drain()
	}
}

func (s *sockets) reject(id agentstate.ConnID) {
	if c := s.find(id); c != nil {
		c.rejected.Store(true)
	}
}

// acceptPMIx serves the connections of this user, and closes all others unread. It never returns.
func (s *sockets) acceptPMIx(l listener) {
	const retryPause = 100 * time.Millisecond
	warned := false
	rankio.NewReader(l.socket).Each(func(listenerFD int) (int, error) {
		fd, client, err := syscall.Accept4(listenerFD, syscall.SOCK_CLOEXEC)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			return 0, err
		case errors.Is(err, syscall.ECONNABORTED):
		case err != nil:
			if !warned {
				s.post.notice("ranks on %s cannot call in: %v", s.hostname, program.ExplainShortage(err))
			}
			warned = true
			time.Sleep(retryPause)
		case l.isOwnUser(client.(*syscall.SockaddrInet4)):
			go s.servePMIx(proc.Pollable(fd))
		default:
			_ = syscall.Close(fd)
		}
		return 1, nil // Each takes any positive count to mean that there may be more.
	})
}

func (s *sockets) servePMIx(file *os.File) {
	// The temp directory is made only when a rank connects, because PMI ranks have no use for it.
	tempDir := s.tempDir()
	c := s.add(file)
	s.post(agentstate.PMIxConnected{Conn: c.id, TempDir: tempDir})
	s.serve(c, func() {
		quickAck(file)
		s.output.AwaitLogRoom()
	})
}
