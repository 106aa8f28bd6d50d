package record

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// Variable tells the recorder where to hand in its page.
const Variable = "RANKRUN_RECORDER"

// A Listener is the socket at which ranks hand in their pages. It takes only those of this user's processes.
type Listener struct {
	name   string
	socket *os.File
	raw    syscall.RawConn
}

// Listen takes a name that no other process has.
func Listen(name string) (*Listener, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	d := &Listener{name: name, socket: proc.Pollable(fd)}
	d.raw, err = d.socket.SyscallConn()
	if err = errors.Join(err, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_PASSCRED, 1), syscall.Bind(fd, &syscall.SockaddrUnix{Name: "@" + name})); err != nil {
		return nil, errors.Join(err, d.socket.Close())
	}
	return d, nil
}

// Env returns a rank's Variable. A barrier goes before every syncEvery collectives, unless that is 0.
func (d *Listener) Env(world, rank, syncEvery int) string {
	return fmt.Sprintf("%s=%d %s %d %d", Variable, syncEvery, d.name, world, rank)
}

// Await returns once there is something to Take.
func (d *Listener) Await() error {
	return d.raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
}

// Take passes on the pages that have come, without waiting. keep must keep or close each.
func (d *Listener) Take(keep func(world, rank int, page *Page)) {
	text, control := make([]byte, 256), make([]byte, syscall.CmsgSpace(syscall.SizeofUcred)+syscall.CmsgSpace(4))
	_ = d.raw.Control(func(fd uintptr) { // fails only once the desk is closed
		for {
			n, controlled, _, _, err := syscall.Recvmsg(int(fd), text, control, syscall.MSG_CMSG_CLOEXEC)
			if err != nil {
				return
			}
			page := pageIn(control[:controlled])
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

// pageIn returns nil unless this user has sent one page.
func pageIn(control []byte) *Page {
	messages, _ := syscall.ParseSocketControlMessage(control) // the kernel wrote them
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
