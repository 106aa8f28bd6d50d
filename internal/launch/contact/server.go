package contact

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file holds the job's side: it takes connections, and answers one question on each.

// A Question is what a job can be asked. Package job defines all but Who.
type Question string

// For returns the question for one that the job is to answer after it has been watched for some time.
func (q Question) For(span time.Duration) Question { return q + "=" + Question(span.String()) }

// split undoes For.
func (q Question) split() (name Question, span time.Duration) {
	text, after, _ := strings.Cut(strings.TrimSpace(string(q)), "=")
	span, _ = time.ParseDuration(after) // A question without a time has the span 0.
	return Question(text), max(span, 0)
}

// Who is answered by the public part of the job's record.
const Who Question = "who"

// Handlers has the function that answers each question. It is called on a goroutine of its own. It returns one line,
// or "" if the job is ending. asker ends when the client has gone.
type Handlers map[Question]func(asker context.Context, span time.Duration) string

// token is what a client on another host presents to the job's listener.
const token = "question"

// A Server takes a job's questions.
type Server struct {
	record    JobRecord
	handlers  Handlers
	listener  net.Listener        // nil if the socket could not be opened
	announced chan *dial.Listener // nil until Announce; it then brings the listener for other hosts, or nil
}

// Serve lets this host find a job and ask it. A failure to open the socket is ignored, since the job can run without.
func Serve(record JobRecord, handlers Handlers) *Server {
	record.Format = recordFormat
	record.Pid = os.Getpid()
	s := &Server{record: record, handlers: handlers}
	if listener, err := net.Listen("unix", socketName(record.Job, os.Getuid(), record.Pid)); err == nil {
		s.listener = listener
		go s.accept()
	}
	return s
}

// Announce saves the job's record, so that other hosts can find the job. It does not wait for the home directory.
// With listen, it also takes their connections, on one of ports.
func (s *Server) Announce(listen bool, ports idset.Set) {
	s.announced = make(chan *dial.Listener, 1)
	go func() {
		record := s.record
		record.Self, _ = os.Executable() // without it, the client's own path is tried
		var listener *dial.Listener
		if listen {
			listener = s.listenForOtherHosts(&record, ports)
		}
		_, _ = Candidates() // which removes the records of dead jobs
		_ = record.save()   // without it, the job is still found on this host
		s.announced <- listener
	}()
}

// listenForOtherHosts enters a listener's key and addresses in record. It returns nil if none can be opened.
func (s *Server) listenForOtherHosts(record *JobRecord, ports idset.Set) *dial.Listener {
	key := dial.NewKey()
	listener, err := dial.Listen(key, ports)
	if err != nil {
		return nil
	}
	record.Key, record.Addresses = key, listener.Addresses()
	listener.Receive(token, func(conn dial.Conn) { s.serve(conn) })
	return listener
}

// Close stops listening, and removes the job's record. An error says that its directory hangs.
func (s *Server) Close() error {
	if s.listener != nil {
		defer s.listener.Close()
	}
	if s.announced == nil {
		return nil
	}
	return hung.Do(directoryTimeout, directory(), func() error {
		if listener := <-s.announced; listener != nil {
			listener.Close()
		}
		s.record.remove()
		return nil
	})
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // descriptors may be short for a moment
			time.Sleep(100 * time.Millisecond)
		case isTrusted(conn):
			go s.serve(conn)
		default:
			conn.Close()
		}
	}
}

// serve answers one question. Errors are ignored: they mean that the client has gone.
func (s *Server) serve(conn net.Conn) {
	const maxQuestion = 256
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * answerTimeout))
	line, err := bufio.NewReader(io.LimitReader(conn, maxQuestion)).ReadString('\n')
	if err != nil {
		return
	}
	question, span := Question(line).split()
	if handler := s.handlers[question]; handler != nil {
		_ = conn.SetDeadline(time.Now().Add(span + 2*answerTimeout))
		asker, hasGone := context.WithCancel(context.Background())
		go func() {
			defer hasGone()
			_, _ = io.Copy(io.Discard, conn)
		}()
		_, _ = io.WriteString(conn, handler(asker, span))
	} else {
		_ = json.NewEncoder(conn).Encode(s.record.Public())
	}
}

// isTrusted reports whether this user or root is at the other end of a Unix socket.
func isTrusted(conn net.Conn) (trusted bool) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // if this fails, the peer is not trusted
		peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		trusted = err == nil && (int(peer.Uid) == os.Getuid() || peer.Uid == 0)
	})
	return trusted
}
