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

// A Process is one row of the kernel's table.
type Process struct {
	Pid, Parent, Session int
	Name                 string
}

// A Table is the living processes at one moment.
type Table []Process

// ReadTable lists the processes that this one can see.
func ReadTable() Table {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // what was read is still true
	var table Table
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			if p, alive := parseStat(pid, Read(pid, "stat")); alive {
				table = append(table, p)
			}
		}
	}
	return table
}

// Read returns one of a process's files in /proc, or nil if it has gone or is another user's.
func Read(pid int, file string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	return data
}

// Alive reports whether a process runs. One that cannot be looked at is taken to.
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
	const most = 64
	for len(pids) < most {
		p, _ := parseStat(pid, Read(pid, "stat"))
		if pid = p.Parent; pid <= 1 {
			break
		}
		pids = append(pids, pid)
	}
	return pids
}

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
	// A process whose first thread has ended shows as a zombie while the others run.
	return p, fields[state] != "Z" || fields[threads] != "1"
}

// Below returns the descendants of root, parents first, without those in spare
// and their own descendants.
func (t Table) Below(root int, spare ...int) Table {
	children := map[int]Table{}
	for _, p := range t {
		if !slices.Contains(spare, p.Pid) {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	found := children[root]
	delete(children, root)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].Pid]...)
		delete(children, found[i].Pid) // the table is not read in one instant, so it could hold a cycle
	}
	return found
}

// Signal sends sig to each process.
func (t Table) Signal(sig syscall.Signal) {
	for _, p := range t {
		_ = syscall.Kill(p.Pid, sig) // it may have ended since
	}
}

// Descendants returns the processes below this one, as Below does, less those that are named Unwaited.
func Descendants(spare ...int) Table {
	if Childless() {
		return nil
	}
	return slices.DeleteFunc(ReadTable().Below(os.Getpid(), spare...), func(p Process) bool { return p.Name == Unwaited })
}

// KillTimeout is how long KillAll waits for a process that is stuck in the kernel.
const KillTimeout = 10 * time.Second

// KillAll kills what find returns, again and again to catch new forks. It
// returns the processes that outlast KillPatience.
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

// Children returns those that a process's first thread has started. It is
// much cheaper than a Table, and empty on kernels that keep no such list.
func Children(pid int) []int {
	var children []int
	for field := range strings.FieldsSeq(string(Read(pid, "task/"+strconv.Itoa(pid)+"/children"))) {
		if child, err := strconv.Atoi(field); err == nil {
			children = append(children, child)
		}
	}
	return children
}
