package survey

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// surveyMemory is how much a survey should add to the memory of its process, which the ranks may need.
const surveyMemory = 40 << 20

// An Allowance keeps the garbage of surveys from piling up. Left to itself, the collector lets the heap grow to twice
// what is in use. A process should have only one Allowance. Its zero value is ready for use.
type Allowance struct {
	mu      sync.Mutex
	holders int
	before  int64 // the runtime's limit
}

// Hold has the collector keep the process within surveyMemory of its present size, as far as it can, until release.
func (a *Allowance) Hold() (release func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holders++
	if a.holders == 1 {
		sizes := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		metrics.Read(sizes)
		a.before = debug.SetMemoryLimit(int64(sizes[0].Value.Uint64()-sizes[1].Value.Uint64()) + surveyMemory)
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.holders--
		if a.holders == 0 {
			debug.SetMemoryLimit(a.before)
		}
	}
}
