package agent

import (
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// A witness tells whether a scheduler has signalled the ranks. Schedulers find
// processes by session, group id, cgroup or descent, and which they use is a
// site's choice. So the witness is an idle shell that is started as ranks are:
// it dies of what reaches them, and another takes its place.
type witness struct {
	reaper *proc.Reaper

	mu        sync.Mutex
	stdin     *os.File // of the shell that runs, if any
	dismissed bool
	seen      map[syscall.Signal]time.Time
}

func newWitness(reaper *proc.Reaper) *witness {
	return &witness{reaper: reaper, seen: map[syscall.Signal]time.Time{}}
}

// call starts a shell, unless one runs. Without one, ranks may get a signal twice, and never miss it.
func (w *witness) call() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stdin != nil || w.dismissed {
		return
	}
	pipe, err := proc.PipeTo()
	if err != nil {
		return
	}
	defer pipe.CloseTheirs()
	w.stdin = pipe.Ours
	_, _ = w.reaper.Start("/bin/sh", []string{"sh", "-c", "read line", "rankrun-witness"}, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{pipe.Theirs}, Sys: &syscall.SysProcAttr{Setpgid: true},
	}, func(status syscall.WaitStatus) {
		if status.Signaled() {
			go w.replace(status.Signal())
		}
	})
}

func (w *witness) replace(cause syscall.Signal) {
	w.mu.Lock()
	_ = w.stdin.Close()
	w.stdin, w.seen[cause] = nil, time.Now()
	w.mu.Unlock()
	if cause != syscall.SIGKILL { // a new one would escape a scheduler that is ending the job
		w.call()
	}
}

// saw reports whether sig has lately reached the ranks, or does in a moment. Each arrival counts once.
func (w *witness) saw(sig syscall.Signal) bool {
	const lately, moment = 5 * time.Second, 500 * time.Millisecond
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		w.mu.Lock()
		at := w.seen[sig]
		delete(w.seen, sig)
		w.mu.Unlock()
		if began.Sub(at) < lately {
			return true
		}
		if time.Since(began) > moment {
			return false
		}
	}
}

// dismiss ends the shell.
func (w *witness) dismiss() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dismissed = true; w.stdin != nil {
		_ = w.stdin.Close()
	}
}
