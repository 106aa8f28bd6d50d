package jobinfo

import "github.com/rankrun/rankrun/internal/base/idset"

// This file describes the jobs of other launchers.

// A ForeignJob is one host's part of a job that another launcher has started.
type ForeignJob struct {
	Key      string // the same on all its hosts
	Token    string // a text that its launcher's processes have in their arguments
	Launcher string
	Batch    string // the scheduler's id of the job that it runs in
	Program  string
	Size     int // 0 if its launcher does not say
	Ranks    idset.Set
	Pids     []int // in the order of Ranks
}
