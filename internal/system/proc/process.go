package proc

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// This file reads single facts about one process from /proc.

// Read returns one of a process's files in /proc, or nil if it has gone or is another user's.
func Read(pid int, file string) []byte {
	data, _ := KernelFiles{}.ReadFile("proc/" + strconv.Itoa(pid) + "/" + file)
	return data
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
		f := strings.Fields(line)
		if len(f) > 1 && slices.Contains([]string{"RssAnon:", "RssShmem:", "VmSwap:"}, f[0]) {
			kibibytes, _ := strconv.ParseInt(f[1], 10, 64) // The kernel writes only valid numbers.
			total += kibibytes << 10
		}
	}
	return total
}

// Resident returns the memory that a process holds, and the most that it has held. Both are 0 once it has ended.
func Resident(pid int) (now, peak int64) {
	status := string(Read(pid, "status"))
	field := func(name string) int64 {
		_, rest, _ := strings.Cut(status, name)
		number, _, _ := strings.Cut(rest, "kB")
		kibibytes, _ := strconv.ParseInt(strings.TrimSpace(number), 10, 64) // The kernel writes only valid numbers.
		return kibibytes << 10
	}
	return field("\nVmRSS:"), field("\nVmHWM:")
}

// Catches reports whether a process has a handler for a signal.
func Catches(pid int, sig syscall.Signal) bool {
	mask, _ := strconv.ParseUint(Status(pid, "SigCgt"), 16, 64) // A process that has ended gives nothing.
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

// IsOnThisHost reports whether a process shares this one's network namespace, and is true if that cannot be told.
// Containers that act as separate hosts may see each other's processes.
func IsOnThisHost(pid int) bool {
	own, errOwn := os.Stat("/proc/self/net/dev")
	theirs, err := os.Stat("/proc/" + strconv.Itoa(pid) + "/net/dev")
	return errOwn != nil || err != nil || os.SameFile(own, theirs)
}

// IsInContainer reports whether a process is in a pid namespace below this one's.
func IsInContainer(pid int) bool { return len(strings.Fields(statusLine(pid, "NSpid"))) > 1 }

// MemoryKills returns how many processes the kernel has killed on this host for lack of memory, or 0 if it keeps no
// count.
func MemoryKills() (count int) {
	text, _ := KernelFiles{}.ReadFile("proc/vmstat")
	_, rest, _ := strings.Cut(string(text), "\noom_kill ")
	number, _, _ := strings.Cut(rest, "\n")
	count, _ = strconv.Atoi(number)
	return count
}
