package record

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the socket to which ranks send the descriptors of their pages, and their notices. c/page_setup.h is
// the other end.

// Variable is the environment variable that tells the recorder where to send its page.
const Variable = "RANKRUN_RECORDER"

// ExcusesVariable has the checks of --strict ask the agent about each place.
const ExcusesVariable = "RANKRUN_STRICT_EXCUSES"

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

// A Receiver takes what ranks have sent. It must close each page and release each notice, at some time.
type Receiver struct {
	Page   func(rank jobinfo.Proc, page *Page)
	Notice func(rank jobinfo.Proc, notice *Notice)
}

// Take passes on what has come, without waiting.
func (l *Listener) Take(to Receiver) {
	const maxDescriptors, descriptorSize = 2, 4
	datagram := make([]byte, 1024)
	control := make([]byte, syscall.CmsgSpace(syscall.SizeofUcred)+syscall.CmsgSpace(maxDescriptors*descriptorSize))
	// Control fails only once the socket is closed, and then there is nothing to take.
	_ = l.raw.Control(func(fd uintptr) {
		for {
			n, controlLength, _, _, err := syscall.Recvmsg(int(fd), datagram, control, syscall.MSG_CMSG_CLOEXEC)
			if err != nil {
				return
			}
			sender, files := parseControl(control[:controlLength])
			isTaken := sender != nil && int(sender.Uid) == os.Getuid() &&
				to.deliver(datagram[:n], int(sender.Pid), files)
			for i := 0; !isTaken && i < len(files); i++ {
				_ = files[i].Close()
			}
		}
	})
}

func parseControl(control []byte) (sender *syscall.Ucred, files []*os.File) {
	messages, _ := syscall.ParseSocketControlMessage(control) // The kernel wrote them, so they are well formed.
	for _, m := range messages {
		if credentials, err := syscall.ParseUnixCredentials(&m); err == nil {
			sender = credentials
		}
		fds, _ := syscall.ParseUnixRights(&m)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "record"))
		}
	}
	return sender, files
}

// deliver reports whether a datagram has held a notice, or a page in a known format.
func (to Receiver) deliver(datagram []byte, pid int, files []*os.File) bool {
	setting, data, _ := bytes.Cut(datagram, []byte{0})
	var rank jobinfo.Proc
	var syncEvery int
	var name string
	if _, err := fmt.Sscan(string(setting), &syncEvery, &name, &rank.World, &rank.Rank); err != nil {
		return false
	}
	if notice := noticeIn(data, pid, files); notice != nil {
		to.Notice(rank, notice)
		return true
	}
	if len(files) != 1 || len(data) > 0 {
		return false
	}
	page := &Page{Pid: pid, InitCount: 1, file: files[0]}
	if format := page.header().format; format != pageFormat && format != goFormat {
		return false
	}
	page.noteNamespace()
	to.Page(rank, page)
	return true
}
