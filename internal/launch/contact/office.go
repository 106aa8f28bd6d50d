package contact

import (
	"bufio"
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

// A Question is what a job can be asked.
type Question string

// The questions.
const (
	Who   Question = "who"   // answered by its Card
	Where Question = "where" // by a diagnosis for which no rank is stopped
	Why   Question = "why"   // by a whole one
)

const ticket = "question"

// An Server is where a job takes questions.
type Server struct {
	card      JobRecord
	answer    func(Question) string
	listener  net.Listener
	announced chan *dial.Listener // nil until Announce; it then brings the door for other hosts, or nil
}

// Serve lets this host find a job. It does what it can, since no job is to fail
// for want of an office. answer may be called on many goroutines.
func Serve(card JobRecord, answer func(Question) string) *Server {
	o := &Server{card: card, answer: answer}
	o.card.Format, o.card.Pid = cardFormat, os.Getpid()
	if listener, err := net.Listen("unix", socketName(card.Job, os.Getuid(), os.Getpid())); err == nil {
		o.listener = listener
		go o.accept()
	}
	return o
}

// Announce lets other hosts find the job, without waiting for the home directory.
// With remote, it also takes their calls, on one of ports.
func (o *Server) Announce(remote bool, ports idset.Set) {
	o.announced = make(chan *dial.Listener, 1)
	go func() {
		var door *dial.Listener
		card := o.card
		card.Self, _ = os.Executable() // then the asker's own path is tried
		if key := dial.NewKey(); remote {
			if opened, err := dial.Listen(key, ports); err == nil {
				door, card.Key, card.Addresses = opened, key, opened.Addresses()
				door.Receive(ticket, func(conn dial.Conn) { o.serve(conn) })
			}
		}
		_, _ = Candidates() // which removes the cards of dead jobs
		_ = card.leave()    // on this host it is found without
		o.announced <- door
	}()
}

// Close removes the job's card. An error says that its directory hangs.
func (o *Server) Close() error {
	if o.listener != nil {
		defer func() { _ = o.listener.Close() }()
	}
	if o.announced == nil {
		return nil
	}
	return hung.Do(directoryTimeout, directory(), func() error {
		if door := <-o.announced; door != nil {
			door.Close()
		}
		o.card.remove()
		return nil
	})
}

func (o *Server) accept() {
	for {
		conn, err := o.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // descriptors may be short for a moment
			time.Sleep(100 * time.Millisecond)
		case isTrusted(conn):
			go o.serve(conn)
		default:
			_ = conn.Close()
		}
	}
}

// isTrusted reports whether this user or root is at the other end.
func isTrusted(conn net.Conn) bool {
	uid, ok := peerOf(conn)
	return ok && (uid == os.Getuid() || uid == 0)
}

func peerOf(conn net.Conn) (uid int, ok bool) {
	if raw, err := conn.(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // then it is not ok
			if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
				uid, ok = int(peer.Uid), true
			}
		})
	}
	return uid, ok
}

func (o *Server) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * answerPatience)) // it may have closed
	line, err := bufio.NewReader(io.LimitReader(conn, 256)).ReadString('\n')
	switch question := Question(strings.TrimSpace(line)); {
	case err != nil:
	case question == Where || question == Why:
		_, _ = io.WriteString(conn, o.answer(question)) // the asker has gone
	default:
		_ = json.NewEncoder(conn).Encode(o.card.Public())
	}
}
