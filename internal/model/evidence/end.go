package evidence

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds how a job has ended, and what has been seen of the ranks that failed.

// FailureLookTime is the longest that the look at a rank which fails may take, and that at the other ranks.
const FailureLookTime = 1700 * time.Millisecond

// An End is how a job has ended.
type End struct {
	Kind    EndKind   `json:"kind"`
	Status  int       `json:"status"`
	Message string    `json:"message,omitempty"` // rankrun's last message, before anything was explained
	Ranks   int       `json:"ranks"`
	Hosts   int       `json:"hosts"`
	Began   time.Time `json:"began,omitzero"`
	Time    time.Time `json:"time,omitzero"` // zero if it is not known

	Failures []Failure `json:"failures,omitempty"` // with RankFailed: the first, and then those that are unlike it

	Findings []Finding `json:"findings,omitempty"` // the errors that --strict has found

	// These are set if a scheduler has ended the job.
	Scheduler string    `json:"scheduler,omitempty"`
	WallTime  *WallTime `json:"wall_time,omitempty"` // nil if the scheduler has not told
}

// An EndKind is what has ended a job.
type EndKind string

// The kinds of End.
const (
	Finished       EndKind = "finished"
	RankFailed     EndKind = "rank failed"
	Interrupted    EndKind = "interrupted" // by a signal, --timeout, --kill-on, or output that could not be written
	FoundUnsafe    EndKind = "unsafe"      // --strict has found errors, and nothing else has failed
	HostLost       EndKind = "host lost"
	NotLaunched    EndKind = "not launched"
	KilledOutright EndKind = "killed outright" // rankrun itself had no chance to say more
)

// A WallTime is how long a batch job may run, and has run.
type WallTime struct {
	Limit time.Duration `json:"limit_ns"` // 0 for none
	Used  time.Duration `json:"used_ns"`
}

// A Failure is how some ranks have failed. All but Ranks and Hosts are of the First.
type Failure struct {
	First int       `json:"first"`
	World int       `json:"world,omitempty"` // the number of a spawned world
	Ranks idset.Set `json:"ranks"`
	Hosts []string  `json:"hosts"` // that of First comes first

	// Signal is set if one has killed the rank, or the program behind its wrapper. Aborted says that the rank has
	// asked for the job's end, with Code. Otherwise the rank has exited, and Code is its status.
	Signal  int  `json:"signal,omitempty"`
	Aborted bool `json:"aborted,omitempty"`
	Code    int  `json:"code,omitempty"`

	Place  Place        `json:"place,omitzero"`
	Fault  Fault        `json:"fault,omitzero"`
	Error  ErrorText    `json:"error,omitzero"`
	Memory *OutOfMemory `json:"out_of_memory,omitempty"` // set only if the kernel has counted such a kill

	HasLostPeer bool `json:"lost_peer,omitempty"` // its last output says that another rank has gone away

	CPU string `json:"cpu_model,omitempty"` // only after SIGILL

	Image string `json:"image,omitempty"` // of the rank's container; set only once the rank has ended
}

// A Place is where a thread was when it failed.
type Place struct {
	Stack     []Frame `json:"stack,omitempty"` // the outermost frame first
	Location  Frame   `json:"location,omitzero"`
	Source    string  `json:"source,omitempty"`
	Call      string  `json:"call,omitempty"`       // the MPI call that it was in
	InHandler bool    `json:"in_handler,omitempty"` // a signal had interrupted it there, and the handler has failed
	InThread  bool    `json:"in_thread,omitempty"`  // it was not the process's first thread
	InOpenMP  bool    `json:"in_openmp,omitempty"`  // OpenMP's runtime is among its callers
}

// A Fault is what the kernel has said of a signal.
type Fault struct {
	Code    int    `json:"code,omitempty"` // si_code, which is over 0 if an instruction has caused the signal
	Address uint64 `json:"address,omitempty"`
	Sender  string `json:"sender,omitempty"` // the other process that has sent it, if any

	IsTrap     bool  `json:"trap,omitempty"` // the instruction is one that is meant to be illegal
	Overflow   bool  `json:"stack_overflow,omitempty"`
	StackLimit int64 `json:"stack_limit,omitempty"` // the bytes of the stack that has overflowed, if known
}

// An ErrorText is what a language's runtime has printed about a failure.
type ErrorText struct {
	Kind ErrorKind `json:"kind"`
	Text string    `json:"text"`
}

// An ErrorKind is what an ErrorText is about.
type ErrorKind string

// The kinds of ErrorText.
const (
	PythonException ErrorKind = "Python exception"
	CppException    ErrorKind = "C++ exception"
	GoPanic         ErrorKind = "Go panic"
	Assertion       ErrorKind = "assertion"
	HeapCorruption  ErrorKind = "heap corruption"
	FortranError    ErrorKind = "Fortran runtime error"
	FortranStop     ErrorKind = "Fortran STOP"
	MissingLibrary  ErrorKind = "missing library" // Text is its name
)

// An OutOfMemory describes a host's memory when it has run out, or is about to.
type OutOfMemory struct {
	Limit    int64        `json:"limit_bytes"`
	IsCgroup bool         `json:"cgroup,omitempty"` // the limit is the job's, and not all that the host has
	Ranks    int          `json:"ranks"`            // how many run on the host
	Largest  []RankMemory `json:"largest,omitempty"`
}

// A RankMemory is how much memory a rank holds, and how much it has gained lately.
type RankMemory struct {
	Rank   int           `json:"rank"`
	World  int           `json:"world,omitempty"`
	Bytes  int64         `json:"bytes"`
	Growth int64         `json:"growth_bytes"`
	Over   time.Duration `json:"over_ns"`
}

// An Exception is one with which a Python script has ended, while its rank lives on.
type Exception struct {
	Text  string
	Place Place
	Time  time.Time
}
