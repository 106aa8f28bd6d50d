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

// UnwinderRole is the argument with which a program that uses a Sampler is started again. It must then RunUnwinder.
const UnwinderRole = "--internal-unwinder"

// An unwinder answers a Sampler's questions, in a process of its own. It reads each file once for all ranks.
type unwinder struct {
	settings
	files   *opener
	modules map[string]*module // by the identity of their mappings
}

func newUnwinder() *unwinder { return &unwinder{files: newOpener(), modules: map[string]*module{}} }

// RunUnwinder serves the Sampler that has started this process, until that hangs up.
func RunUnwinder() {
	proc.Rename(proc.Unwaited)
	// A scheduler signals all of a job's processes, and that is when the last report is made.
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	// If memory runs out, the kernel is to kill this process and not a rank. Any process may raise its own score.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	u := newUnwinder()
	if _, err := receive(&u.settings); err != nil {
		return
	}
	u.files.patience = u.Patience
	for {
		var q question
		memory, err := receive(&q)
		if err != nil {
			return
		}
		if _, err := os.Stdout.Write(encode(u.answer(&q, memory))); err != nil {
			return
		}
		memory.Close() // which a nil file allows
	}
}

// receive reads a message from stdin, and returns the file that has come with it, or nil.
func receive(message any) (file *os.File, err error) {
	var header [headerSize]byte
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(0, header[:], control, 0)
	if errors.Is(err, unix.EINTR) {
		return receive(message)
	}
	if err != nil {
		return nil, err
	}
	if parts, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(parts) > 0 {
		if fds, _ := unix.ParseUnixRights(&parts[0]); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "memory")
		}
	}
	if _, err := io.ReadFull(os.Stdin, header[n:]); err != nil {
		return nil, err
	}
	return file, decode(header, os.Stdin, message)
}

func (u *unwinder) answer(q *question, memory *os.File) *answer {
	p := &addressSpace{unwinder: u, pid: q.Pid, program: q.Program, mappings: parseMappings(q.Maps), memory: memory}
	if memory == nil {
		p.memory = strings.NewReader("")
	}
	a := &answer{Places: map[uint64]evidence.Frame{}}
	for _, c := range q.Threads {
		t := &backtrace{addressSpace: p, capture: c}
		t.unwind()
		v := p.view(t)
		for _, s := range t.sites { // a library that the view leaves out may be why the stack is cut
			if v.Gap == "" && s.module.hindrance != nil {
				v.Gap = s.module.gap()
			}
		}
		a.Views = append(a.Views, v)
	}
	for _, address := range q.Addresses {
		a.Places[address] = p.locate(address)
		if m, _ := p.moduleAt(address - 1); m.hindrance != nil {
			a.Gap = m.gap()
		}
	}
	return a
}
