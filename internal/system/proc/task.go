package proc

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file reads the state of a process's threads. The kernel calls each thread a task.

func readTask(pid, tid int, file string) []byte { return Read(pid, "task/"+strconv.Itoa(tid)+"/"+file) }

// Threads returns the ids of a process's threads, the main thread's first.
func Threads(pid int) (tids []int) {
	tasks, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task") // A process that has ended gives nothing.
	for _, task := range tasks {
		if tid, err := strconv.Atoi(task.Name()); err == nil && tid == pid {
			tids = slices.Insert(tids, 0, tid)
		} else if err == nil {
			tids = append(tids, tid)
		}
	}
	return tids
}

// A Task is what the kernel says of one thread.
type Task struct {
	State   byte          // as ps shows it; 0 if it has gone
	CPU     time.Duration // that it has used
	System  time.Duration // the part of CPU that it has spent in the kernel
	LastCPU int

	MajorFaults int // the pages that it has had to wait for
	Threads     int // of its process
}

// Alive reports whether the thread has not ended.
func (t Task) Alive() bool { return t.State != 0 && t.State != 'Z' && t.State != 'X' }

// TaskOf reads a thread's state.
func TaskOf(pid, tid int) Task { return parseTask(readTask(pid, tid, "stat")) }

// Transferred returns how much a process has read and written. Its file io begins "rchar: N wchar: N".
func Transferred(pid int) (total int64, known bool) {
	fields := strings.Fields(string(Read(pid, "io")))
	if len(fields) < 4 {
		return 0, false
	}
	read, _ := strconv.ParseInt(fields[1], 10, 64) // The kernel wrote these, so they are numbers.
	written, _ := strconv.ParseInt(fields[3], 10, 64)
	return read + written, true
}

// ProcessTask reads the state of a process's first thread, with the times and the faults of all its threads.
func ProcessTask(pid int) Task { return parseTask(Read(pid, "stat")) }

// CPUOf returns the CPU time that all of a process's threads have used.
func CPUOf(pid int) time.Duration { return ProcessTask(pid).CPU }

// statFields returns the fields of a stat file that follow the name, which may itself hold spaces and brackets.
func statFields(stat []byte) []string {
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

func parseTask(stat []byte) Task {
	const majorFaults, userTime, systemTime, threadCount, processor = 9, 11, 12, 17, 36
	const tick = 10 * time.Millisecond
	fields := statFields(stat)
	if len(fields) <= processor {
		return Task{}
	}
	user, _ := strconv.Atoi(fields[userTime])
	system, _ := strconv.Atoi(fields[systemTime])
	last, _ := strconv.Atoi(fields[processor])
	faults, _ := strconv.Atoi(fields[majorFaults])
	threads, _ := strconv.Atoi(fields[threadCount])
	return Task{
		State:   fields[0][0],
		CPU:     time.Duration(user+system) * tick,
		System:  time.Duration(system) * tick,
		LastCPU: last,

		MajorFaults: faults,
		Threads:     threads,
	}
}

// FineCPU returns the time that a thread has run, to less than a tick. It is 0 on kernels that do not keep that.
func FineCPU(pid, tid int) time.Duration { return ScheduleOf(pid, tid).Run }

// A Schedule is how the kernel has treated a thread since its start. It is zero on kernels that do not keep that.
type Schedule struct {
	Run   time.Duration
	Delay time.Duration // for which it was ready to run, and had no CPU
}

// ScheduleOf reads a thread's.
func ScheduleOf(pid, tid int) Schedule {
	run, rest, _ := strings.Cut(string(readTask(pid, tid, "schedstat")), " ")
	delay, _, _ := strings.Cut(rest, " ")
	parse := func(text string) time.Duration {
		nanoseconds, _ := strconv.ParseInt(text, 10, 64) // A thread that has ended gives nothing.
		return time.Duration(nanoseconds)
	}
	return Schedule{Run: parse(run), Delay: parse(delay)}
}

// ClockOf returns the CPU time that all of a process's threads have used, in one system call. It is 0 once the process
// has ended. The pid 0 stands for this one.
func ClockOf(pid int) time.Duration {
	const schedulerClock = 2 // This is how clock_getcpuclockid names a process's clock.
	var t unix.Timespec
	_, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(^pid<<3|schedulerClock), uintptr(unsafe.Pointer(&t)),
		0)
	if errno != 0 {
		return 0
	}
	return time.Duration(t.Nano())
}

// Sleeps returns how often a thread has gone to sleep. It reports false if the kernel does not say.
func Sleeps(pid, tid int) (count uint64, ok bool) {
	_, rest, _ := bytes.Cut(readTask(pid, tid, "status"), []byte("\nvoluntary_ctxt_switches:"))
	_, err := fmt.Sscan(string(rest), &count)
	return count, err == nil
}

// StartTime returns when a process has started, to within a tick. It is zero for one that has ended.
func StartTime(pid int) time.Time {
	const startTime, tick = 19, 10 * time.Millisecond
	fields := statFields(Read(pid, "stat"))
	var uptime unix.Timespec
	if len(fields) <= startTime || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	ticks, _ := strconv.ParseInt(fields[startTime], 10, 64) // The kernel writes only valid numbers.
	return time.Now().Add(time.Duration(ticks+1)*tick - time.Duration(uptime.Nano()))
}

// A SystemCall is where a thread is blocked.
type SystemCall struct {
	Number int // -1 if it is blocked in none
	First  int // its first argument, which is often a descriptor
	Args   [6]uint64
	SP, PC uint64
}

// BlockedIn returns the system call in which a thread is blocked. It reports false for a thread that runs, and for one
// that this process may not trace.
func BlockedIn(pid, tid int) (call SystemCall, ok bool) {
	fields := strings.Fields(string(readTask(pid, tid, "syscall")))
	if len(fields) < 3 {
		return call, false
	}
	number := func(i int) uint64 {
		n, _ := strconv.ParseUint(fields[i], 0, 64) // The kernel writes only valid numbers.
		return n
	}
	call.Number, _ = strconv.Atoi(fields[0])
	call.First = int(int32(number(1)))
	for i := range min(len(call.Args), len(fields)-3) {
		call.Args[i] = number(1 + i)
	}
	call.SP = number(len(fields) - 2)
	call.PC = number(len(fields) - 1)
	return call, true
}
