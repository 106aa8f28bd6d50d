package job

import (
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// lostPeer is the code with which Open MPI 5 aborts when a peer's socket closes.
const lostPeer = 14

// An abort is a call of MPI_Abort that is the job's cause so far.
type abort struct {
	at      time.Time
	code    int
	callers map[jobinfo.Proc]bool // all that have called it since
}

func (j *job) abort(m *msg.Abort) {
	j.seekMismatch()
	if j.cause == nil {
		j.aborted = &abort{time.Now(), m.Code, map[jobinfo.Proc]bool{}}
	}
	if j.aborted != nil {
		j.aborted.callers[m.Proc] = true
	}
	j.fail(exit.Errorf(abortStatus(m.Code), "%s called MPI_Abort with code %d", j.who(m.Proc), m.Code), settleAfterFailure)
}

// reconsider blames a death whose news came just after an MPI_Abort. A library
// aborts when it loses a peer, and that report can be the faster of the two.
func (j *job) reconsider(m *msg.Exited) {
	a := j.aborted
	// Until the ranks have settled, no signal is ours.
	if a == nil || a.callers[m.Proc] || time.Since(a.at) >= settleAfterFailure || j.impatient || j.patient {
		return
	}
	crashes := []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGKILL}
	if slices.Contains(crashes, m.Status.Signal()) || a.code == lostPeer && m.Stage == jobinfo.InMPI && (m.Status != 0 || !j.AllowNoFinalize) {
		j.cause, j.aborted = nil, nil
		j.judge(m)
	}
}

// abortStatus keeps a code such as 256 from passing for success.
func abortStatus(code int) int {
	if code != 0 && code&0xff == 0 {
		return exit.Failure
	}
	return code & 0xff
}
