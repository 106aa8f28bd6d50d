package stack

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file is the main loop of the unwinder, the child process that reads programs and libraries.

// UnwinderRole is the argument with which a program that uses a Sampler is started again. It must then RunUnwinder.
const UnwinderRole = "--internal-unwinder"

// An unwinder answers a Sampler's questions, in a process of its own. It reads each file once for all ranks.
type unwinder struct {
	settings
	files   *opener
	modules map[string]*module // by the identity of their mappings
	quotes  map[evidence.Frame]string
}

func newUnwinder() *unwinder {
	return &unwinder{files: newOpener(), modules: map[string]*module{}, quotes: map[evidence.Frame]string{}}
}

// RunUnwinder serves the Sampler that has started this process, until that closes their socket.
func RunUnwinder() {
	proc.Rename(proc.UnwaitedName)
	// A scheduler ends a job by signalling all its processes. The last report is made just then, so the unwinder must
	// survive the signal.
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	// If memory runs out, the kernel is to kill this process and not a rank. Any process may raise its own score.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	newUnwinder().serve(os.Stdin)
}

// serve reads the settings from a blocking socket, and then answers questions until the socket fails.
func (u *unwinder) serve(socket *os.File) {
	if _, err := receive(socket, &u.settings); err != nil {
		return
	}
	u.files.timeout = u.FileTimeout
	for {
		var q question
		memory, err := receive(socket, &q)
		if err != nil {
			return
		}
		if _, err := socket.Write(encode(u.answer(&q, memory))); err != nil {
			return
		}
		memory.Close() // This is harmless if memory is nil.
	}
}

// receive reads a message from a socket, and returns the file that has come with it, or nil.
func receive[M message](socket *os.File, into *M) (file *os.File, err error) {
	var header [headerSize]byte
	const descriptorSize = 4
	control := make([]byte, unix.CmsgSpace(descriptorSize))
	n, controlSize, _, _, err := unix.Recvmsg(int(socket.Fd()), header[:], control, 0)
	if errors.Is(err, unix.EINTR) {
		return receive(socket, into)
	}
	if err != nil {
		return nil, err
	}
	if parts, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(parts) > 0 {
		if fds, _ := unix.ParseUnixRights(&parts[0]); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "memory")
		}
	}
	if _, err := io.ReadFull(socket, header[n:]); err != nil {
		return nil, err
	}
	return file, decode(header, socket, into)
}

// answer unwinds the threads of a question and looks up its addresses. memory is nil if no descriptor has come.
func (u *unwinder) answer(q *question, memory *os.File) *answer {
	p := &addressSpace{unwinder: u, pid: q.Pid, program: q.Program, mappings: parseMappings(q.Maps), memory: memory}
	p.hasOwnMounts, p.kept = q.HasOwnMounts, q.Kept
	if memory == nil {
		p.memory = strings.NewReader("")
	}
	a := &answer{Locations: map[uint64]evidence.Frame{}}
	for _, c := range q.Threads {
		t := &backtrace{addressSpace: p, capture: c}
		t.unwind()
		v := p.view(t)
		// An unreadable library may have cut the stack short, even one whose frames the view leaves out.
		for _, f := range t.frames {
			if v.Gap == "" && f.module.readError != nil {
				v.Gap = f.module.gap()
			}
		}
		a.Views = append(a.Views, v)
	}
	for _, past := range q.Past {
		a.Callers = append(a.Callers, p.callersOf(past))
	}
	for _, address := range q.Addresses {
		a.Locations[address] = p.locate(address)
		if m, _ := p.moduleAt(address - 1); m.readError != nil {
			a.Gap = m.gap()
		}
	}
	return a
}
