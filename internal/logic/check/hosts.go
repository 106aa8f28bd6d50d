package check

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file holds the rules about one host's memory, CPUs, directories and clock.

// addBasics applies the rules that every launch checks.
func (l *findingList) addBasics(h facts.Host) {
	l.addSharedMemory(h)
	l.addLockedMemory(h)
}

func (l *findingList) addSharedMemory(h facts.Host) {
	const bytesPerRank = 4 * mebibyte
	const makeRoom = "Remove old files from it; rankrun clean removes those of dead jobs. " +
		"In a container, raise its size, as with docker run --shm-size."
	switch shm := h.Shm; {
	case shm.Trouble != "":
		message := fmt.Sprintf("/dev/shm cannot be written on %s: %s.", theHosts, shm.Trouble)
		l.add(Fault, message, "Have it mounted as a tmpfs with mode 1777.", h.Name)
	case shm.IsFull():
		message := "/dev/shm is full on " + theHosts + ", so ranks may fail to start, or die of SIGBUS."
		l.add(Fault, message, makeRoom, h.Name)
	case shm.Size > 0 && shm.Free < int64(h.Ranks)*bytesPerRank:
		message := fmt.Sprintf("/dev/shm has only %s free on %s, for %s, which may die of SIGBUS.",
			words.Size(shm.Free), theHosts, words.Count(h.Ranks, "rank"))
		l.add(Warning, message, makeRoom, h.Name)
	}
}

func (l *findingList) addCPUs(h facts.Host) {
	if h.Ranks > h.Cores {
		message := fmt.Sprintf("Oversubscribed: %d ranks would share %s (%s) on %s.",
			h.Ranks, words.Count(h.Cores, "core"), words.Numbered("CPU", h.CPUs), theHosts)
		l.add(Warning, message, "Run fewer ranks there, or ask the scheduler for a core for each slot.", h.Name)
	}
	if h.Busy != nil {
		var names []string
		for _, p := range h.Busy {
			names = append(names, fmt.Sprintf("%s (pid %d, CPU %d)", p.Name, p.Pid, p.CPU))
		}
		message := fmt.Sprintf("On %s, %s %s busy on the job's CPUs. One slow rank holds up all.",
			theHosts, words.List(names), words.Plural(len(names), "is", "are"))
		l.add(Warning, message, "Wait for that work to end, have it moved, or use other cores.", h.Name)
	}
}

func (l *findingList) addDirectories(h facts.Host) {
	if h.Temp.Trouble != "" || h.Temp.IsFull() {
		message := fmt.Sprintf("The temp directory %s cannot be written on %s: %s.",
			h.Temp.Path, theHosts, cmp.Or(h.Temp.Trouble, "it is full"))
		l.add(Fault, message, "Make room there, or point TMPDIR elsewhere on those hosts.", h.Name)
	}
	switch {
	case h.Directory != "":
		severity := Warning
		if h.NeedsDirectory {
			severity = Fault
		}
		message := fmt.Sprintf("The working directory cannot be entered on %s: %s.", theHosts, h.Directory)
		l.add(severity, message, "Work in a directory that all hosts share, or choose one with -wdir.", h.Name)
	case h.ReadOnly:
		message := "The working directory cannot be written on " + theHosts + "."
		l.add(Note, message, "If the program writes there, choose another with -wdir.", h.Name)
	}
}

func (l *findingList) addClockAndPtrace(h facts.Host) {
	if skew := h.Skew.Round(time.Second); skew.Abs() >= 2*time.Second {
		const fix = "Have an admin check its time service. Schedulers, make and shared file systems rely on it."
		direction := "behind"
		if skew > 0 {
			direction = "ahead of"
		}
		message := fmt.Sprintf("The clock of %s is %s %s this host's.", theHosts, words.About(skew.Abs()), direction)
		l.add(Warning, message, fix, h.Name)
	}
	if h.Ptrace != "" {
		message := fmt.Sprintf("On %s, %s.", theHosts, h.Ptrace)
		l.add(Warning, message, "Until that is allowed, rankrun why cannot show stacks there.", h.Name)
	}
}
