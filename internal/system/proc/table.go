package proc

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// This file lists processes, finds their relatives, and kills them.

// A Process is one row of the kernel's table.
type Process struct {
	Pid, Parent, Session int
	Name                 string
}

// A Table is the living processes at one moment.
type Table []Process

// Pids lists the processes that this one can see.
func Pids() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // After an error, the names so far are still of use.
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// ReadTable describes those of them that have not ended.
func ReadTable() (table Table) {
	for _, pid := range Pids() {
		if p, alive := parseStat(pid, Read(pid, "stat")); alive {
			table = append(table, p)
		}
	}
	return table
}

// Alive reports whether a process has not ended. One that exists but cannot be read in /proc counts as alive.
func Alive(pid int) bool {
	stat := Read(pid, "stat")
	if len(stat) == 0 {
		return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	_, alive := parseStat(pid, stat)
	return alive
}

// AncestorsOf returns the processes above one, the nearest first.
func AncestorsOf(pid int) (pids []int) {
	const maxDepth = 64
	for len(pids) < maxDepth {
		p, _ := parseStat(pid, Read(pid, "stat"))
		pid = p.Parent
		if pid <= 1 {
			break
		}
		pids = append(pids, pid)
	}
	return pids
}

// parseStat reads /proc/PID/stat. The name may hold any bytes, so the fields are counted from the last parenthesis.
func parseStat(pid int, stat []byte) (p Process, alive bool) {
	const state, parent, session, threads = 0, 1, 3, 17
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[end+1:]))
	if open < 0 || end < open || len(fields) <= threads {
		return p, false
	}
	p = Process{Pid: pid, Name: string(stat[open+1 : end])}
	p.Parent, _ = strconv.Atoi(fields[parent])
	p.Session, _ = strconv.Atoi(fields[session])
	// A zombie has ended, unless it has other threads: a process shows as one as soon as its main thread has ended.
	return p, fields[state] != "Z" || fields[threads] != "1"
}

// Below returns the descendants of root, parents first. It leaves out the processes in except, and all below them.
func (t Table) Below(root int, except ...int) Table {
	children := map[int]Table{}
	for _, p := range t {
		if !slices.Contains(except, p.Pid) {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	found := children[root]
	delete(children, root)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].Pid]...)
		// Each parent is visited only once. The table is not read in one instant, so it could hold a cycle.
		delete(children, found[i].Pid)
	}
	return found
}

// Signal sends sig to each process.
func (t Table) Signal(sig syscall.Signal) {
	for _, p := range t {
		_ = syscall.Kill(p.Pid, sig) // It fails for a process that has since ended, which is harmless.
	}
}

// Descendants returns the processes below this one, as Below does. It leaves out a child that is named UnwaitedName.
// That covers a helper whose parent has died, because this process then adopts it.
func Descendants(except ...int) Table {
	if Childless() {
		return nil
	}
	self := os.Getpid()
	isUnwaited := func(p Process) bool { return p.Name == UnwaitedName && p.Parent == self }
	return slices.DeleteFunc(ReadTable().Below(self, except...), isUnwaited)
}

// KillTimeout is how long KillAll waits for a process that is stuck in the kernel.
const KillTimeout = 10 * time.Second

// KillAll kills what find returns, and repeats that to catch new forks. It returns the processes that are still there
// after KillTimeout.
func KillAll(find func() Table) Table {
	deadline := time.Now().Add(KillTimeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		left := find()
		if len(left) == 0 || time.Now().After(deadline) {
			return left
		}
		left.Signal(syscall.SIGKILL)
		time.Sleep(pause)
	}
}

// Children returns the processes that a process's main thread has started. It is much cheaper than a Table, but returns
// none on kernels that keep no such list.
func Children(pid int) []int { return childrenOf(pid, pid) }

// AllChildren is Children for all of the process's threads.
func AllChildren(pid int) (children []int) {
	for _, tid := range Threads(pid) {
		children = append(children, childrenOf(pid, tid)...)
	}
	return children
}

func childrenOf(pid, tid int) (children []int) {
	for field := range strings.FieldsSeq(string(readTask(pid, tid, "children"))) {
		if child, err := strconv.Atoi(field); err == nil {
			children = append(children, child)
		}
	}
	return children
}
