package failure

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file takes the stacks of the ranks that have sent notices.

// withoutLinesTime is the part of evidence.FailureLookTime that is kept for stacks without debug information.
const withoutLinesTime = 300 * time.Millisecond

type pending struct {
	rank   jobinfo.Proc
	notice *record.Notice
	came   time.Time
}

// Take has a notice looked into, and released. It does not block.
func (in *Inspector) Take(rank jobinfo.Proc, notice *record.Notice) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.queue = append(in.queue, pending{rank, notice, time.Now()})
	if !in.working {
		in.working = true
		go in.work()
	}
}

// work serves the notices in order. Ranks often fail together, and then one unwinder reads their program for them all.
func (in *Inspector) work() {
	var sampler *stack.Sampler
	for next, ok := in.dequeue(); ok; next, ok = in.dequeue() {
		deadline := next.came.Add(evidence.FailureLookTime)
		if sampler == nil || sampler.HasGivenUp() && time.Until(deadline) > evidence.FailureLookTime/2 {
			sampler = in.NewSampler()
			defer sampler.Close()
		}
		sampler.Deadline, sampler.SecondTry = deadline, withoutLinesTime
		in.inspect(sampler, next.rank, next.notice)
	}
}

func (in *Inspector) dequeue() (next pending, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.working = len(in.queue) > 0; in.working {
		next, in.queue = in.queue[0], in.queue[1:]
	}
	return next, in.working
}

func (in *Inspector) inspect(sampler *stack.Sampler, rank jobinfo.Proc, n *record.Notice) {
	defer n.Release()
	defer in.Recover()
	f := evidence.Failure{Signal: int(n.Signal), Aborted: n.Kind == record.AbortCall, Code: n.Status}
	f.Fault = evidence.Fault{Code: n.Code, Address: n.Address, Sender: senderOf(n)}
	thread := stack.Failing{
		Pid: n.Pid, Tid: n.Tid, IsFirstThread: n.IsFirstThread, PC: n.PC, Registers: n.Registers[:], Known: n.Known,
		Memory: n.Memory,
	}
	if n.Signal == syscall.SIGSEGV {
		thread.FaultAddress = n.Address
	}
	process := stack.NewFailingProcess(thread)
	sampler.Sample([]*stack.Process{process})
	v := process.Threads[0].View
	f.Place = evidence.Place{
		Stack: v.Outer, Location: v.Location, Source: v.Source, Call: v.Call, InHandler: v.InHandler,
		InThread: !n.IsFirstThread, InOpenMP: v.InOpenMP,
	}
	f.Fault.IsTrap = n.Signal == syscall.SIGILL && isTrap(n)
	if v.Overflow {
		f.Fault.Overflow = true
		f.Fault.StackLimit = stackLimit(n, v.StackPointer)
	}
	in.addMessage(&f, rank, n.Pid)
	addCPU(&f)
	in.Report(rank, f)
}

// isTrap reports whether the instruction is x86's ud2, which compilers put where a program must never come.
func isTrap(n *record.Notice) bool {
	var instruction [2]byte
	_, err := n.Memory.ReadAt(instruction[:], int64(n.PC))
	return err == nil && runtime.GOARCH == "amd64" && instruction == [2]byte{0x0f, 0x0b}
}

// senderOf names the other process that has sent a signal, if any has.
func senderOf(n *record.Notice) string {
	switch {
	case n.Sender == 0:
		return ""
	case n.Sender < 0 || proc.IsInContainer(n.Pid):
		return "another process"
	}
	name := strings.TrimSpace(string(proc.Read(n.Sender, "comm")))
	return strings.TrimSuffix(fmt.Sprintf("the process %d (%s)", n.Sender, name), " ()")
}

// stackLimit returns how large the stack of a notice's thread may be, or 0. The first thread's grows up to a limit.
// That of any other is one mapping, which holds the address inside.
func stackLimit(n *record.Notice, inside uint64) int64 {
	if n.IsFirstThread {
		var limit unix.Rlimit
		if unix.Prlimit(n.Pid, unix.RLIMIT_STACK, nil, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
			return 0
		}
		return int64(limit.Cur)
	}
	const reach = 64 << 10 // The address may lie just past the end, if the stack could not be followed.
	for line := range strings.Lines(string(proc.Read(n.Pid, "maps"))) {
		addresses, permissions, _ := strings.Cut(line, " ")
		from, to, _ := strings.Cut(addresses, "-")
		start, _ := strconv.ParseUint(from, 16, 64) // The kernel writes only valid numbers.
		end, _ := strconv.ParseUint(to, 16, 64)
		if strings.HasPrefix(permissions, "rw") && start <= inside+reach && inside < end {
			return int64(end - start)
		}
	}
	return 0
}

func addCPU(f *evidence.Failure) {
	if f.Signal == int(syscall.SIGILL) {
		f.CPU = CPUModel()
	}
}

// CPUModel returns the name of this host's processor, or "" if the kernel gives none.
func CPUModel() string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return ""
	}
	defer file.Close()
	firstCPU := make([]byte, 1024)
	n, _ := file.Read(firstCPU) // After an error there is nothing to find.
	for line := range strings.Lines(string(firstCPU[:n])) {
		switch key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) {
		case "model name":
			return strings.Join(strings.Fields(value), " ")
		case "CPU part":
			return "Arm part " + strings.TrimSpace(value)
		}
	}
	return ""
}
