package gpus

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file notices that all ranks of a host use one GPU, although the job was granted more. It goes by the device
// files that they have open.

// IdleWarning names no host, so that the launcher prints it only once.
const IdleWarning = "all ranks of a host use the same GPU, and leave the job's other GPUs there idle\n" +
	"To give each rank a GPU of its own, use --gpus-per-rank 1 with --gpu-visibility own, which is the default,\n" +
	"and remove any script that chooses one for it."

// The ranks are looked at after firstLook, and again whenever their age has doubled, until lastLook.
const (
	firstLook = 4 * time.Second
	lastLook  = 2 * time.Hour
)

// An IdleWatch follows the ranks of a job's first world on one host. It is safe for concurrent use.
type IdleWatch struct {
	mu    sync.Mutex
	app   jobinfo.App
	pids  []int
	began time.Time
	age   time.Duration // at which the next look is due; 0 if none is
	last  string        // the GPU that all ranks used at the last look, if there was one
}

// Configure takes the job's first program, whose variables may narrow what is granted.
func (w *IdleWatch) Configure(app jobinfo.App, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.app, w.began, w.age = app, now, firstLook
}

// Started adds a rank.
func (w *IdleWatch) Started(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pids = append(w.pids, pid)
}

// Ended stops the looks, since the other GPUs may have been that rank's.
func (w *IdleWatch) Ended() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.age = 0
}

// ShouldWarn looks at the ranks if that is due. It reports true at most once, when two looks in a row have agreed,
// since a program may touch the first GPU before it chooses its own.
func (w *IdleWatch) ShouldWarn(now time.Time) bool {
	pids, isDue := w.due(now)
	if !isDue {
		return false
	}
	file := commonGPU(pids, openGPUs)
	w.mu.Lock()
	isRepeated := file != "" && file == w.last
	w.last = file
	if isRepeated {
		w.age = 0
	}
	w.mu.Unlock()
	if !isRepeated {
		return false
	}
	choice := find(w.app)
	granted := choice.GrantedGPUs()
	isInUse := func(number int) bool { return choice.GPUs[number].File == file }
	return len(granted) > 1 && slices.ContainsFunc(granted, isInUse)
}

func (w *IdleWatch) due(now time.Time) (pids []int, isDue bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.age == 0 || w.age > lastLook || now.Sub(w.began) < w.age || len(w.pids) < 2 {
		return nil, false
	}
	w.age = 2 * now.Sub(w.began)
	return slices.Clone(w.pids), true
}

// commonGPU returns the file of the GPU that all ranks use, or "".
func commonGPU(pids []int, open func(pid int) map[string]int) (common string) {
	for _, pid := range pids {
		file := usedGPU(open(pid))
		if file == "" || common != "" && file != common {
			return ""
		}
		common = file
	}
	return common
}

// usedGPU takes a rank's descriptors by their files, and returns the one GPU that it uses, or "". CUDA opens every
// visible GPU a few times when it starts, and the one that it computes on many times more.
func usedGPU(counts map[string]int) string {
	files := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return counts[b] - counts[a] })
	switch {
	case len(files) == 1:
		return files[0]
	case len(files) > 1 && counts[files[0]] >= 2*counts[files[1]] && counts[files[1]] == counts[files[len(files)-1]]:
		return files[0]
	}
	return ""
}

// openGPUs counts the descriptors of GPUs that a process and its descendants have.
func openGPUs(pid int) map[string]int {
	counts := map[string]int{}
	for family := []int{pid}; len(family) > 0; family = append(family[1:], proc.AllChildren(family[0])...) {
		for file := range proc.OpenFiles(family[0]) {
			if isGPUFile(file) {
				counts[file]++
			}
		}
	}
	return counts
}

func isGPUFile(file string) bool {
	stem := strings.TrimRight(file, "0123456789")
	return stem != file && (stem == "/dev/nvidia" || stem == "/dev/dri/renderD")
}
