package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

const mebibyte = 1 << 20

// Amount returns a limit's value in words.
func Amount(limit facts.Limit, value int64) string {
	switch {
	case value == math.MaxInt64:
		return "unlimited"
	case limit == facts.Descriptors || limit == facts.Processes:
		return strconv.FormatInt(value, 10)
	}
	return words.Size(value)
}

func raising(limit facts.Limit) string {
	how := map[facts.Limit][3]string{
		facts.LockedMemory: {"-l", "H_MEMORYLOCKED", "MEMLOCK"}, facts.Descriptors: {"-n", "H_DESCRIPTORS", "NOFILE"}, facts.Stack: {"-s", "h_stack", "STACK"},
		facts.AddressSpace: {"-v", "h_vmem", "AS"}, facts.Data: {"-d", "h_data", "DATA"}, facts.Processes: {"-u", "H_MAXPROC", "NPROC"}, facts.FileSize: {"-f", "h_fsize", "FSIZE"},
	}[limit]
	return fmt.Sprintf("Raise it (ulimit %s). For jobs an admin sets %s in Grid Engine, or Limit%s in the scheduler's or sshd's service; for logins, limits.conf.", how[0], how[1], how[2])
}

// addBasics is also what every launch checks.
func (l *list) addBasics(h facts.Host) {
	const shmPerRank, lockedForRDMA = 4 * mebibyte, 1024 * mebibyte
	const moreShm = "Remove old files from it; rankrun clean removes those of dead jobs. In a container, raise its size, as with docker run --shm-size."
	switch shm := h.Shm; {
	case shm.Trouble != "":
		l.add(Fault, fmt.Sprintf("/dev/shm cannot be written on %s: %s.", those, shm.Trouble), "Have it mounted as a tmpfs with mode 1777.", h.Name)
	case shm.IsFull():
		l.add(Fault, "/dev/shm is full on "+those+", so ranks may fail to start, or die of SIGBUS.", moreShm, h.Name)
	case shm.Size > 0 && shm.Free < int64(h.Ranks)*shmPerRank:
		l.add(Warning, fmt.Sprintf("/dev/shm has only %s free on %s, for %s, which may die of SIGBUS.", words.Size(shm.Free), those, words.Count(h.Ranks, "rank")), moreShm, h.Name)
	}
	if locked := h.Limits.Of(facts.LockedMemory); locked < lockedForRDMA && slices.ContainsFunc(h.Ports, facts.Port.IsActive) {
		l.add(Warning, fmt.Sprintf("The limit on locked memory is only %s on %s, beside RDMA hardware. MPI may hang, or fall back on TCP.", words.Size(locked), those), raising(facts.LockedMemory), h.Name)
	}
}

func (l *list) addHost(h facts.Host) {
	if h.Ranks > h.Cores {
		l.add(Warning, fmt.Sprintf("Oversubscribed: %d ranks would share %s (%s) on %s.", h.Ranks, words.Count(h.Cores, "core"), words.Numbered("CPU", h.CPUs), those),
			"Run fewer ranks there, or ask the scheduler for a core for each slot.", h.Name)
	}
	if h.Busy != nil {
		var names []string
		for _, p := range h.Busy {
			names = append(names, fmt.Sprintf("%s (pid %d, CPU %d)", p.Name, p.Pid, p.CPU))
		}
		l.add(Warning, fmt.Sprintf("On %s, %s %s busy on the job's CPUs. One slow rank holds up all.", those, words.List(names), words.Plural(len(names), "is", "are")),
			"Wait for that work to end, have it moved, or use other cores.", h.Name)
	}
	if h.Temp.Trouble != "" || h.Temp.IsFull() {
		l.add(Fault, fmt.Sprintf("The temp directory %s cannot be written on %s: %s.", h.Temp.Path, those, cmp.Or(h.Temp.Trouble, "it is full")), "Make room there, or point TMPDIR elsewhere on those hosts.", h.Name)
	}
	if h.Directory != "" {
		l.add(map[bool]Severity{false: Warning, true: Fault}[h.NeedsDirectory], fmt.Sprintf("The working directory cannot be entered on %s: %s.", those, h.Directory), "Work in a directory that all hosts share, or choose one with -wdir.", h.Name)
	} else if h.ReadOnly {
		l.add(Note, "The working directory cannot be written on "+those+".", "If the program writes there, choose another with -wdir.", h.Name)
	}
	if skew := h.Skew.Round(time.Second); skew.Abs() >= 2*time.Second {
		l.add(Warning, fmt.Sprintf("The clock of %s is %s %s this host's.", those, words.About(skew.Abs()), map[bool]string{true: "ahead of", false: "behind"}[skew > 0]),
			"Have an admin check its time service. Schedulers, make and shared file systems rely on it.", h.Name)
	}
	if h.Ptrace != "" {
		l.add(Warning, fmt.Sprintf("On %s, %s.", those, h.Ptrace), "Until that is allowed, rankrun why cannot show stacks there.", h.Name)
	}
	for _, risky := range []struct {
		limit facts.Limit
		below int64
	}{{facts.Descriptors, 1024}, {facts.Stack, 2 * mebibyte}, {facts.AddressSpace, 2048 * mebibyte}, {facts.Processes, 8 * int64(h.Ranks)}} {
		if value := h.Limits.Of(risky.limit); value < risky.below {
			l.add(Warning, fmt.Sprintf("The limit on %s is only %s on %s.", risky.limit, Amount(risky.limit, value), those), raising(risky.limit), h.Name)
		}
	}
}

// addUnevenLimits leaves out the limit on processes, which follows a host's memory.
func (l *list) addUnevenLimits(hosts []facts.Host) {
	for _, limit := range slices.DeleteFunc(facts.AllLimits(), func(limit facts.Limit) bool { return limit == facts.Processes }) {
		var v vote[int64]
		for _, h := range hosts {
			v.cast(h.Name, h.Limits.Of(limit))
		}
		usual, odd := v.outcome()
		for _, value := range odd {
			low, high := min(value, usual), max(value, usual)
			l.add(Warning, fmt.Sprintf("The limit on %s is %s on %s, but %s on %s.", limit, Amount(limit, low), those, Amount(limit, high), Names(v.hosts[high])), raising(limit), v.hosts[low]...)
		}
	}
}

// Builds returns the hosts whose program or libraries differ from the others'.
func Builds(hosts []facts.Host) []Finding {
	var l list
	l.addSoftware(hosts)
	return l.sorted()
}

func (l *list) addSoftware(hosts []facts.Host) {
	var builds votes[facts.File, string]
	paths := map[string]string{}
	for _, h := range hosts {
		for _, f := range h.Files {
			switch {
			case f.Trouble != "" && f.Role == facts.Program:
				l.add(Fault, fmt.Sprintf("The program %s cannot be run on %s: %s.", f.Name, those, f.Trouble), "Put the same build at the same path on every host.", h.Name)
			case f.Trouble != "":
				l.add(Fault, fmt.Sprintf("The %s %s %s on %s.", f.Role, f.Name, f.Trouble, those), "Install it there, or add its directory to LD_LIBRARY_PATH.", h.Name)
			case f.Build != "":
				builds.cast(facts.File{App: f.App, Role: f.Role, Name: f.Name}, h.Name, f.Build)
				paths[f.Build] = f.Path
			}
		}
	}
	var others votes[string, string] // the hosts, and their libraries
	for _, f := range builds.subjects {
		v := builds.on[f]
		usual, odd := v.outcome()
		for _, build := range odd {
			if f.Role == facts.Library {
				others.cast(strings.Join(v.hosts[build], " "), "", f.Name)
				continue
			}
			l.add(Fault, fmt.Sprintf("The %s %s is a different build on %s (%s) from that on %s (%s).", f.Role, paths[build], those, build, Names(v.hosts[usual]), usual),
				"Put the same build on every host.", v.hosts[build]...)
		}
	}
	for _, names := range others.subjects {
		l.add(Warning, fmt.Sprintf("These libraries are different builds on %s: %s.", those, words.List(others.on[names].values)), "Bring all hosts to the same versions.", strings.Fields(names)...)
	}
}
