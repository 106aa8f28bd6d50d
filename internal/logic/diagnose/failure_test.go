package diagnose

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// afterFailure diagnoses a job of four ranks on two hosts, whose rank 3 has failed on n1.
func afterFailure(f evidence.Failure) *Diagnosis {
	f.First, f.Ranks, f.Hosts = 3, idset.Of(3), []string{"n1"}
	end := &evidence.End{Kind: evidence.RankFailed, Message: "it has failed", Ranks: 4, Hosts: 2}
	end.Failures = []evidence.Failure{f}
	other := evidence.Host{Name: "n0", CPU: "Xeon Gold", Library: "MPICH 4.0"}
	return Of(&evidence.Snapshot{Size: 4, End: end, Hosts: []evidence.Host{other}})
}

func closingOf(d *Diagnosis) string {
	return d.Closing.Headline + " " + strings.Join(d.Closing.Lines, " ")
}

func fault(sig syscall.Signal, code int, address uint64) evidence.Failure {
	return evidence.Failure{Signal: int(sig), Fault: evidence.Fault{Code: code, Address: address}}
}

func changed(f evidence.Failure, change func(*evidence.Failure)) evidence.Failure {
	change(&f)
	return f
}

func printed(kind evidence.ErrorKind, text string, status int) evidence.Failure {
	return evidence.Failure{Code: status, Error: evidence.ErrorText{Kind: kind, Text: text}}
}

func TestEachReasonAndAdviceNeedsItsEvidence(t *testing.T) {
	type f = evidence.Failure
	wild, illegal := fault(syscall.SIGSEGV, 1, 1<<40), fault(syscall.SIGILL, 2, 0)
	overflow := changed(wild, func(f *f) { f.Fault.Overflow, f.Fault.StackLimit = true, 8<<20 })
	inThread := changed(overflow, func(f *f) { f.Place.InThread = true })
	memory := &evidence.OutOfMemory{Limit: 4 << 30, Ranks: 2, Largest: []evidence.RankMemory{
		{Rank: 3, Bytes: 3 << 30, Growth: 1 << 30, Over: time.Minute}, {Rank: 2, Bytes: 1 << 30},
	}}
	for _, c := range []struct {
		failure     f
		cause       verdict.FailureCause
		says, lacks string
	}{
		{fault(syscall.SIGSEGV, 1, 40), "signal", "null pointer", "valgrind"},
		{fault(syscall.SIGSEGV, 0x80, 0), "signal", "memory that is not its own", "null pointer"},
		{wild, "signal", "--wrap 3:valgrind", "-fcheck"},
		{changed(wild, func(f *f) { f.Place.Location.File = "/src/a.F90" }), "signal", "-fcheck=bounds", "valgrind"},
		{changed(wild, func(f *f) { f.Place.Call = "MPI_Send" }), "signal", "that this MPI_Send is given", "valgrind"},
		{f{Signal: 11, Fault: evidence.Fault{Sender: "the process 9"}}, "signal", "sent by the process 9", "pointer"},
		{overflow, "stack-overflow", "limited to 8 MiB. Raise the limit with ulimit -s", "recursion"},
		{inThread, "stack-overflow", "Give the thread a larger stack", "OMP_STACKSIZE"},
		{changed(inThread, func(f *f) { f.Place.InOpenMP = true }), "stack-overflow", "OMP_STACKSIZE", "ulimit"},
		{fault(syscall.SIGFPE, 1, 0), "signal", "divided an integer by zero", "-ffpe-trap"},
		{changed(illegal, func(f *f) { f.CPU = "Opteron" }), "signal",
			"hosts that have the model Xeon Gold", "impossible"},
		{changed(illegal, func(f *f) { f.CPU = "Xeon Gold" }), "signal", "-march=native", "No rank has failed so"},
		{changed(illegal, func(f *f) { f.Fault.IsTrap = true }), "signal", "marked as impossible", "-march"},
		{f{Signal: 9}, "signal", "rankrun did not send it", "memory"},
		{f{Signal: 9, Memory: memory}, "out-of-memory", "(grown by 1 GiB in 60 s) and rank 2 with 1 GiB (not growing)",
			"scheduler"},
		{printed(evidence.CppException, "std::bad_alloc", 0), "exception", "more memory than it can get", "valgrind"},
		{printed(evidence.CppException, "Bad: no mesh", 0), "exception", "nothing catches: Bad: no mesh", "memory"},
		{printed(evidence.FortranStop, "STOP", 0), "exit", "call MPI_Abort", "runtime error"},
		{printed(evidence.FortranStop, "STOP 3", 3), "exit", "the statement: STOP 3", "MPI_Abort"},
		{printed(evidence.MissingLibrary, "libx.so", 127), "launch", "not found on n1. No rank on the other host",
			"module"},
		{printed(evidence.GoPanic, "fatal error: stack overflow", 2), "stack-overflow", "with a fatal error", "ulimit"},
		{f{Aborted: true, Code: 403327494, Place: evidence.Place{Call: "MPI_Send"}}, "mpi-error", "MPI_ERR_RANK",
			"4033"},
		{f{Aborted: true, Code: 6, Place: evidence.Place{Call: "MPI_Abort"}}, "abort", "", "MPI_ERR"},
	} {
		d := afterFailure(c.failure)
		text := closingOf(d)
		if d.Verdict != Failed || d.Cause != c.cause || !strings.Contains(text, c.says) ||
			strings.Contains(text, c.lacks) {
			t.Errorf("got the cause %s and %q; want %s, with %q and without %q", d.Cause, text, c.cause, c.says,
				c.lacks)
		}
	}
}

func TestErrorsAreNumberedByTheirLibrary(t *testing.T) {
	for _, c := range []struct {
		library string
		code    int
		want    string
	}{
		{"Open MPI 4.1.4", 15, "MPI_ERR_TRUNCATE"},
		{"MPICH 4.0.2", 14 | 0x7f00, "MPI_ERR_TRUNCATE"},
		{"Open MPI 4.1.4", 1, ""},
		{"", 6, ""},
	} {
		if got, _ := findMPIError(c.library, c.code); got.name != c.want {
			t.Errorf("%q, code %d: got %q", c.library, c.code, got.name)
		}
	}
}

func TestOtherRanksAreNamedOnceForEachPlace(t *testing.T) {
	var groups []Group
	for n, line := range []int{5, 5, 6, 7, 8, 5, 9} {
		groups = append(groups, Group{Ranks: idset.Of(n), Doing: "in MPI_Recv", File: "/src/a.c", Line: line})
	}
	const want = "The other ranks: ranks 0-1,5 in MPI_Recv at a.c:5; rank 2 in MPI_Recv at a.c:6; " +
		"rank 3 in MPI_Recv at a.c:7; 2 more elsewhere, which rankrun why lists."
	if got := othersSentence(groups); got != want {
		t.Errorf("got %q", got)
	}
}

func TestLastCallsAreNotSaidTwice(t *testing.T) {
	s := afterFailure(fault(syscall.SIGSEGV, 1, 0)).Evidence
	s.End.Message += "\n/dev/shm is full.\n" + LastCallsHeading + "\n  MPI_Init\n  MPI_Barrier #1\nLater: lost n0"
	d := Of(s)
	calls, ending := strings.Join(d.Groups[0].Recent, ", "), strings.Join(d.Ending, " ")
	if calls != "MPI_Init, MPI_Barrier #1" || ending != "/dev/shm is full.\nLater: lost n0" {
		t.Errorf("got the calls %q, and the ending %q", calls, ending)
	}
}
