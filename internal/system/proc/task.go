package proc

import (
	"bytes"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func readTask(pid, tid int, file string) []byte { return Read(pid, "task/"+strconv.Itoa(tid)+"/"+file) }

// Threads returns the ids of a process's threads, its own first.
func Threads(pid int) (tids []int) {
	tasks, _ := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task") // it may have ended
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
}

// Alive reports whether the thread has not ended.
func (t Task) Alive() bool { return t.State != 0 && t.State != 'Z' && t.State != 'X' }

// TaskOf reads a thread's state.
func TaskOf(pid, tid int) Task { return parseTask(readTask(pid, tid, "stat")) }

func parseTask(stat []byte) Task {
	const userTime, systemTime, processor, tick = 11, 12, 36, 10 * time.Millisecond
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= processor {
		return Task{}
	}
	user, _ := strconv.Atoi(fields[userTime])
	system, _ := strconv.Atoi(fields[systemTime])
	last, _ := strconv.Atoi(fields[processor])
	return Task{fields[0][0], time.Duration(user+system) * tick, time.Duration(system) * tick, last}
}

// FineCPU returns the time that a thread has run, to less than a tick. It is 0 on kernels that do not keep that.
func FineCPU(pid, tid int) time.Duration {
	text, _, _ := strings.Cut(string(readTask(pid, tid, "schedstat")), " ")
	nanoseconds, _ := strconv.ParseInt(text, 10, 64)
	return time.Duration(nanoseconds)
}

// A SystemCall is where a thread is blocked.
type SystemCall struct {
	Number int // -1 if it is blocked in none
	First  int // of its arguments
	SP, PC uint64
}

// BlockedIn reports false for a thread that runs, and for one that this process may not trace.
func BlockedIn(pid, tid int) (call SystemCall, ok bool) {
	fields := strings.Fields(string(readTask(pid, tid, "syscall")))
	if len(fields) < 3 {
		return call, false
	}
	number := func(i int) uint64 {
		n, _ := strconv.ParseUint(fields[i], 0, 64) // the kernel wrote it
		return n
	}
	call.Number, _ = strconv.Atoi(fields[0])
	call.First, call.SP, call.PC = int(int32(number(1))), number(len(fields)-2), number(len(fields)-1)
	return call, true
}

// Status returns the first word of a line of a process's status file.
func Status(pid int, name string) string {
	word, _, _ := strings.Cut(statusLine(pid, name), "\t")
	return word
}

func statusLine(pid int, name string) string {
	_, rest, _ := strings.Cut(string(Read(pid, "status")), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

// WrittenMemory returns the bytes of a process's memory, in use or swapped out, that no file on a disk backs.
func WrittenMemory(pid int) (total int64) {
	for line := range strings.Lines(string(Read(pid, "status"))) {
		if f := strings.Fields(line); len(f) > 1 && slices.Contains([]string{"RssAnon:", "RssShmem:", "VmSwap:"}, f[0]) {
			kibibytes, _ := strconv.ParseInt(f[1], 10, 64) // the kernel wrote it
			total += kibibytes << 10
		}
	}
	return total
}

// Catches reports whether a process has a handler for a signal.
func Catches(pid int, sig syscall.Signal) bool {
	mask, _ := strconv.ParseUint(Status(pid, "SigCgt"), 16, 64) // it may have ended
	return mask>>(sig-1)&1 != 0
}

// Owner returns the user whose file it is.
func Owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// Strings returns a process's cmdline or environ, word by word.
func Strings(pid int, file string) []string {
	text := strings.TrimSuffix(string(Read(pid, file)), "\x00")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\x00")
}

// IsOnThisHost reports whether a process is on this one's network. Containers that stand for hosts may see each other's.
func IsOnThisHost(pid int) bool {
	own, errOwn := os.Stat("/proc/self/net/dev")
	theirs, err := os.Stat("/proc/" + strconv.Itoa(pid) + "/net/dev")
	return errOwn != nil || err != nil || os.SameFile(own, theirs)
}

// IsInContainer reports whether a process has ids of its own, below those that this one sees.
func IsInContainer(pid int) bool { return len(strings.Fields(statusLine(pid, "NSpid"))) > 1 }
