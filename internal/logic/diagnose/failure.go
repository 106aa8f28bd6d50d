package diagnose

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file says why a rank has failed, and what to try. As in advice.go, where no condition holds there is no advice.

// An account is a failure in words. Any of its parts may be empty.
type account struct {
	headline string // what the rank has done, after its name; empty if the launcher's own words will do
	reason   string
	advice   string
}

// accountOf takes a failure that is complete. library is the name of the job's MPI library.
func accountOf(f evidence.Failure, w *verdict.World, library string) account {
	switch cause := verdict.CauseOf(f); {
	case cause == verdict.ByOutOfMemory:
		return memoryAccount(f)
	case cause == verdict.ByMPIError:
		return mpiErrorAccount(f, library)
	case f.Error.Kind == evidence.MissingLibrary:
		return missingLibraryAccount(f, w.End.Hosts)
	case isGlooOverrun(f.Error):
		return glooOverrunAccount()
	case f.Error.Kind != "":
		return errorTextAccount(f)
	case cause == verdict.ByStackOverflow:
		return overflowAccount(f)
	case f.Signal == int(syscall.SIGILL) && f.Fault.Sender == "":
		return illegalInstructionAccount(f, otherCPU(f, w.Hosts))
	case cause == verdict.BySignal:
		return signalAccount(f)
	case f.Place.InHandler:
		return account{reason: "A signal interrupted it at that place, and the program's handler for that " +
			"signal ended it."}
	case hasFunction(f, "_gfortran_stop_", "_gfortran_error_stop_", "for_stop_core"):
		return account{reason: "It has reached a STOP statement.", advice: stopAdvice(f)}
	case cause == verdict.ByExit && f.Place.Stack != nil && f.Place.Location == evidence.Frame{}:
		return account{reason: "Its main program has returned."}
	}
	return account{}
}

func hasFunction(f evidence.Failure, prefixes ...string) bool {
	return slices.ContainsFunc(f.Place.Stack, func(frame evidence.Frame) bool {
		return words.HasPrefix(frame.Function, prefixes...)
	})
}

// stopAdvice applies if the status is 0, since STOP then hides the failure from whoever checks that.
func stopAdvice(f evidence.Failure) string {
	if f.Code != 0 {
		return ""
	}
	return "STOP ends only this rank. To end the job over an error, call MPI_Abort."
}

func errorTextAccount(f evidence.Failure) account {
	text := f.Error.Text
	switch f.Error.Kind {
	case evidence.PythonException:
		return account{headline: "ended with an uncaught exception: " + text}
	case evidence.GoPanic:
		return account{headline: "ended with a " + text}
	case evidence.CppException:
		a := account{reason: "It has thrown an exception that nothing catches: " + text}
		if strings.HasPrefix(text, "std::bad_alloc") {
			a.advice = "The program has asked for more memory than it can get. Check the size that it asks for."
		}
		return a
	case evidence.Assertion:
		return account{reason: "An assertion has failed, which is a check that the program makes on itself: " + text}
	case evidence.HeapCorruption:
		return account{
			reason: fmt.Sprintf("The C library has found the program's memory damaged (%s). The mistake may lie well "+
				"before this place: a write past the end of an array, or memory that was freed twice.", text),
			advice: memoryCheckAdvice(f),
		}
	case evidence.FortranStop:
		return account{reason: "It has reached the statement: " + text, advice: stopAdvice(f)}
	}
	return account{reason: "Fortran runtime error: " + text}
}

func memoryCheckAdvice(f evidence.Failure) string {
	if strings.HasPrefix(strings.ToLower(path.Ext(f.Place.Location.File)), ".f") {
		return "Compile with -g -fcheck=bounds, which stops at the first index that is out of bounds."
	}
	return fmt.Sprintf("To find the first bad access, run that rank under valgrind: rankrun --wrap %d:valgrind ...",
		f.First)
}

func missingLibraryAccount(f evidence.Failure, hosts int) account {
	if f.Image != "" {
		return account{
			reason: fmt.Sprintf("The program needs the library %s, which is not found in its container, of the "+
				"image %s.", f.Error.Text, f.Image),
			advice: "Put it into the image. Or, to use the host's, add these options before the image's name: " +
				"--bind DIRECTORY --env LD_LIBRARY_PATH=DIRECTORY",
		}
	}
	a := account{
		reason: fmt.Sprintf("The program needs the library %s, which is not found on %s.", f.Error.Text,
			hostList(f.Hosts)),
		advice: "Load the module that provides it, or add its directory to LD_LIBRARY_PATH, before you call rankrun.",
	}
	if others := hosts - len(f.Hosts); others > 0 {
		a.reason += fmt.Sprintf(" No rank on the %s has reported that.",
			words.Plural(others, "other host", fmt.Sprint(others, " other hosts")))
		a.advice = "Install it there too, or put it in a directory that all hosts share and add that " +
			"to LD_LIBRARY_PATH."
	}
	return a
}

func hostList(hosts []string) string {
	const maxNamed = 6
	if len(hosts) > maxNamed {
		return words.List(append(slices.Clip(hosts[:maxNamed-1]), words.Count(len(hosts)-maxNamed+1, "more host")))
	}
	return words.List(hosts)
}

func mpiErrorAccount(f evidence.Failure, library string) account {
	const aborted = "was aborted by the MPI library, because "
	call := f.Place.Call
	if e, isKnown := findMPIError(library, f.Code); isKnown {
		return account{headline: fmt.Sprintf(aborted+"%s failed with %s: %s", call, e.name, e.meaning),
			advice: e.advice}
	}
	return account{headline: fmt.Sprintf(aborted+"%s failed; the library's own message says why", call)}
}

func overflowAccount(f evidence.Failure) account {
	a := account{reason: "Its stack has overflowed."}
	if f.Place.InThread {
		a.reason = "The stack of one of its threads has overflowed."
	}
	a.reason += " The stack holds the local variables of all functions that are under way"
	if f.Fault.StackLimit > 0 {
		a.reason += ", and is limited to " + words.Size(f.Fault.StackLimit)
	}
	a.reason += "."
	switch {
	case !f.Place.InThread:
		a.advice = "Raise the limit with ulimit -s before you call rankrun, or allocate large arrays on the heap."
	case f.Place.InOpenMP:
		a.advice = "Give OpenMP's threads larger stacks, as with OMP_STACKSIZE=256M, or allocate large arrays " +
			"on the heap."
	default:
		a.advice = "Give the thread a larger stack, or allocate large arrays on the heap. " +
			"Unless the program sets its size, it is that of ulimit -s, or 2 MiB if that is unlimited."
	}
	if function := recursiveFunction(f.Place.Stack); function != "" {
		a.reason += fmt.Sprintf(" The function %s has called itself again and again.", function)
		a.advice = "Check that this recursion ends. If it is meant to be so deep, " + strings.ToLower(a.advice[:1]) +
			a.advice[1:]
	}
	return a
}

// recursiveFunction returns a function that is on a stack very many times, or "".
func recursiveFunction(stack []evidence.Frame) string {
	const minCalls = 40
	calls := map[string]int{}
	for _, f := range stack {
		calls[f.Function]++
		if calls[f.Function] == minCalls && f.Function != "" {
			return f.Function
		}
	}
	return ""
}

func signalAccount(f evidence.Failure) account {
	switch sig := syscall.Signal(f.Signal); {
	case f.Fault.Sender != "":
		return account{reason: fmt.Sprintf("The signal was sent by %s, and is no fault of the program's.",
			f.Fault.Sender)}
	case sig == syscall.SIGKILL:
		return account{reason: "rankrun did not send it, and nothing shows who did. " +
			"It may have come from a user, or from the scheduler at one of the job's limits."}
	case sig == syscall.SIGABRT && hasFunction(f, "abort"):
		return account{reason: "It has called abort."}
	case f.Fault.Code <= 0:
	case sig == syscall.SIGSEGV:
		return badAccessAccount(f)
	case sig == syscall.SIGFPE:
		return arithmeticAccount(f.Fault.Code)
	case sig == syscall.SIGBUS:
		return account{reason: "It has used mapped memory that has nothing behind it. That happens when a " +
			"mapped file has been cut short or its file system is full, or when the program's own file was " +
			"rebuilt while it ran."}
	}
	return account{}
}

func badAccessAccount(f evidence.Failure) account {
	const readOnly = 2 // SEGV_ACCERR
	a := account{reason: "It has used memory that is not its own, as through an index that is out of bounds, or a " +
		"pointer that is not set or has been freed.", advice: memoryCheckAdvice(f)}
	switch {
	case verdict.IsNullPointer(f):
		a.reason = fmt.Sprintf("It has used a null pointer, or an array that is not allocated: the address was %#x.",
			f.Fault.Address)
		a.advice = ""
	case f.Fault.Code == readOnly:
		a.reason = "It has used memory in a way that is not allowed, such as writing to a constant, or just past " +
			"an array."
	}
	if f.Place.Call != "" {
		a.advice = fmt.Sprintf("Check the buffers, counts and handles that this %s is given.", f.Place.Call)
	}
	return a
}

// arithmeticAccount goes by the si_code of SIGFPE.
func arithmeticAccount(code int) account {
	const integerDivision, division, overflow, invalid = 1, 3, 4, 7
	const trapped = " The program was built to stop at that, as with -ffpe-trap."
	switch code {
	case integerDivision:
		return account{reason: "It has divided an integer by zero."}
	case division:
		return account{reason: "It has divided a floating-point number by zero." + trapped}
	case overflow:
		return account{reason: "A floating-point result was too large to hold." + trapped}
	case invalid:
		return account{reason: "It has computed something that is not a number, such as 0/0 or the square root of a " +
			"negative number." + trapped}
	}
	return account{}
}

// illegalInstructionAccount blames the build only if the instruction is not one that compilers put in on purpose.
func illegalInstructionAccount(f evidence.Failure, otherCPU string) account {
	if f.Fault.IsTrap && otherCPU == "" {
		return account{reason: "It has reached a point that the compiler has marked as impossible, such as the " +
			"end of a function that should have returned a value, or a use of a null pointer."}
	}
	a := account{
		reason: "It has met an instruction that its processor does not have",
		advice: "The program or a library was probably built for a newer processor, as with -march=native or -xHost. " +
			"Build it on this host, or without that option.",
	}
	if f.CPU != "" {
		a.reason += fmt.Sprintf(": %s has the model %s", hostList(f.Hosts[:min(1, len(f.Hosts))]), f.CPU)
	}
	if otherCPU != "" {
		a.reason += ". No rank has failed so on the hosts that have the model " + otherCPU
	}
	a.reason += "."
	return a
}

// otherCPU returns the model of a host whose ranks have not failed in that way, if it is another than the failure's.
func otherCPU(f evidence.Failure, hosts []evidence.Host) string {
	for _, h := range hosts {
		if h.CPU != "" && f.CPU != "" && h.CPU != f.CPU && !slices.Contains(f.Hosts, h.Name) {
			return h.CPU
		}
	}
	return ""
}

func memoryAccount(f evidence.Failure) account {
	a := account{
		headline: "was killed by SIGKILL, because it ran out of memory",
		reason:   "The kernel has counted that kill. " + limitSentence(*f.Memory) + " " + largestSentence(*f.Memory),
		advice:   "Run fewer ranks on each host, or use hosts with more memory.",
	}
	if f.Memory.IsCgroup {
		a.advice = "Ask the scheduler for more memory, or run fewer ranks on each host."
	}
	return a
}

func limitSentence(m evidence.OutOfMemory) string {
	if m.IsCgroup {
		return fmt.Sprintf("The job's limit on that host is %s, for %s.", words.Size(m.Limit),
			words.Count(m.Ranks, "rank"))
	}
	return fmt.Sprintf("The host has %s, for %s.", words.Size(m.Limit), words.Count(m.Ranks, "rank"))
}

func largestSentence(m evidence.OutOfMemory) string {
	const mebibyte = 1 << 20
	rounded := func(bytes int64) string { return words.Size(max(1, bytes/mebibyte) * mebibyte) }
	var sizes []string
	for _, r := range m.Largest {
		growth := "not growing"
		if r.Growth >= max(mebibyte, r.Bytes/100) {
			growth = fmt.Sprintf("grown by %s in %s", rounded(r.Growth), words.About(r.Over))
		}
		sizes = append(sizes, fmt.Sprintf("rank %d%s with %s (%s)", r.Rank, ofWorld(r.World), rounded(r.Bytes), growth))
	}
	if sizes == nil {
		return ""
	}
	return "The largest: " + words.List(sizes) + "."
}

// ofWorld follows the number of a rank.
func ofWorld(spawned int) string {
	if spawned == 0 {
		return ""
	}
	return fmt.Sprint(" of spawned job ", spawned)
}

// MemoryWarning says that a host will soon run out of memory.
func MemoryWarning(host string, m evidence.OutOfMemory, used int64, left time.Duration) string {
	text := fmt.Sprintf("WARNING: at its present rate the job will run out of memory on %s in about %s. It uses %s "+
		"there. %s %s", host, words.About(max(left, time.Second)), words.Size(used>>20<<20), limitSentence(m),
		largestSentence(m))
	return strings.Join(words.Wrap(text, messageWidth), "\n")
}

// briefly says how some ranks have failed, after their name.
func briefly(f evidence.Failure) string {
	switch {
	case f.Memory != nil:
		return "killed for want of memory"
	case f.HasLostPeer:
		return "failed after losing another rank"
	case f.Error.Kind == evidence.MissingLibrary:
		return "missing the library " + f.Error.Text
	case f.Error.Kind != "":
		return fmt.Sprintf("ended by %s", errorName(f.Error))
	case f.Aborted && f.Place.Call != "" && f.Place.Call != "MPI_Abort":
		return "aborted in " + f.Place.Call
	case f.Aborted:
		return fmt.Sprint("aborted with code ", f.Code)
	case f.Signal != 0:
		return "killed by " + exit.SignalName(syscall.Signal(f.Signal))
	}
	return fmt.Sprint("exited with status ", f.Code)
}

func errorName(e evidence.ErrorText) string {
	switch e.Kind {
	case evidence.Assertion:
		return "a failed assertion"
	case evidence.HeapCorruption:
		return "damaged memory"
	case evidence.PythonException:
		name, _, _ := strings.Cut(e.Text, ":")
		return "an uncaught " + name
	}
	return "a " + string(e.Kind)
}
