package record

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the socket to which ranks send the descriptors of their pages. c/page_setup.h is the other end.

// Variable is the environment variable that tells the recorder where to send its page.
const Variable = "RANKRUN_RECORDER"

// A Listener is the socket to which ranks send their pages. It accepts only those of this user's processes.
type Listener struct {
	name   string
	socket *os.File
	raw    syscall.RawConn
}

// Listen opens an abstract Unix socket, whose name no other process may have.
func Listen(name string) (*Listener, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	l := &Listener{name: name, socket: proc.Pollable(fd)}
	l.raw, err = l.socket.SyscallConn()
	errOption := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_PASSCRED, 1)
	errBind := syscall.Bind(fd, &syscall.SockaddrUnix{Name: "@" + name})
	if err := errors.Join(err, errOption, errBind); err != nil {
		return nil, errors.Join(err, l.socket.Close())
	}
	return l, nil
}

// Env returns a rank's Variable, as NAME=value. If syncEvery is not 0, the recorder adds a barrier before one in
// every syncEvery collectives.
func (l *Listener) Env(world, rank, syncEvery int) string {
	return fmt.Sprintf("%s=%d %s %d %d", Variable, syncEvery, l.name, world, rank)
}

// Await returns once there is something to Take.
func (l *Listener) Await() error {
	return l.raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
}

// Take passes on the pages that have come, without waiting. keep must keep or close each.
func (l *Listener) Take(keep func(world, rank int, page *Page)) {
	text := make([]byte, 256)
	control := make([]byte, syscall.CmsgSpace(syscall.SizeofUcred)+syscall.CmsgSpace(4))
	// Control fails only once the socket is closed, and then there is nothing to take.
	_ = l.raw.Control(func(fd uintptr) {
		for {
			n, controlLength, _, _, err := syscall.Recvmsg(int(fd), text, control, syscall.MSG_CMSG_CLOEXEC)
			if err != nil {
				return
			}
			page := pageIn(control[:controlLength])
			var syncEvery, world, rank int
			var name string
			if _, err := fmt.Sscan(string(text[:n]), &syncEvery, &name, &world, &rank); err == nil && page != nil {
				keep(world, rank, page)
			} else if page != nil {
				page.Close()
			}
		}
	})
}

// pageIn returns the page that a datagram's control messages hold. Unless this user has sent exactly one descriptor,
// of a page in a known format, it closes all descriptors and returns nil.
func pageIn(control []byte) *Page {
	messages, _ := syscall.ParseSocketControlMessage(control) // The kernel wrote them, so they are well formed.
	var sender *syscall.Ucred
	var fds []int
	for _, m := range messages {
		if credentials, err := syscall.ParseUnixCredentials(&m); err == nil {
			sender = credentials
		}
		rights, _ := syscall.ParseUnixRights(&m)
		fds = append(fds, rights...)
	}
	if sender == nil || int(sender.Uid) != os.Getuid() || len(fds) != 1 {
		for _, fd := range fds {
			syscall.Close(fd)
		}
		return nil
	}
	page := &Page{Pid: int(sender.Pid), InitCount: 1, file: os.NewFile(uintptr(fds[0]), "record")}
	if format := page.header().format; format != pageFormat && format != goFormat {
		page.Close()
		return nil
	}
	return page
}
