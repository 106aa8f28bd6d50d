// Package failure gathers the evidence about a rank that fails: where it was, and what it has said.
//
// There are two occasions. A rank with the recorder sends a notice just before it dies of a signal, exits early or
// aborts, and waits while the [Inspector] takes its stack (notices.go). And when any rank has ended badly, the
// Inspector looks through its last output (tails.go) for the message of a language's runtime (messages.go).
//
// The package reads /proc, a rank's memory, and source files, and through package stack it starts a child process. It
// never stops a rank, and lets one that waits go on within two seconds, whatever hangs.
package failure

import (
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// An Inspector serves one host. It is safe for concurrent use.
type Inspector struct {
	Tails *Tails
	Began time.Time // when the job did; a source file that has been changed since is not quoted
	// NewSampler returns a Sampler that has no Deadline yet.
	NewSampler func() *stack.Sampler
	// Report takes what has been found out after a notice, while the rank still waits.
	Report func(rank jobinfo.Proc, failure evidence.Failure)
	// ScriptEnd returns what a rank's Python has said at its exit.
	ScriptEnd func(jobinfo.Proc) record.ScriptEnd
	// Recover is deferred on the Inspector's own goroutine.
	Recover func()

	mu      sync.Mutex
	queue   []pending
	working bool // its goroutine runs
}

// OfExit returns what a rank's status and its last output say about its end.
func (in *Inspector) OfExit(rank jobinfo.Proc, status syscall.WaitStatus) evidence.Failure {
	const shellsSignalBase = 128
	f := evidence.Failure{Code: max(0, status.ExitStatus())}
	switch bySignal := syscall.Signal(f.Code - shellsSignalBase); {
	case status.Signaled():
		f.Signal = int(status.Signal())
	case IsCrash(bySignal): // A shell around the program has passed that on.
		f.Signal = int(bySignal)
	}
	in.addMessage(&f, rank, 0)
	addCPU(&f)
	return f
}

// IsCrash reports whether a signal is one that a program's own fault causes.
func IsCrash(sig syscall.Signal) bool {
	return sig == syscall.SIGSEGV || sig == syscall.SIGABRT || sig == syscall.SIGBUS || sig == syscall.SIGFPE ||
		sig == syscall.SIGILL
}
