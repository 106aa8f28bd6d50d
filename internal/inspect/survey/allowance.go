package survey

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// This file bounds the memory that surveys take, through the Go runtime's soft memory limit.

// surveyMemory is how much a survey should add to the memory of its process, which the ranks may need.
const surveyMemory = 40 << 20

// An Allowance keeps the garbage of surveys from piling up. Left to itself, the collector lets the heap grow to twice
// what is in use. A process should have only one Allowance. Its zero value is ready for use.
type Allowance struct {
	mu       sync.Mutex
	holders  int
	oldLimit int64 // the runtime's limit before the first Hold
}

// Hold has the collector keep the process within surveyMemory of its present size, as far as it can, until release.
func (a *Allowance) Hold() (release func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holders++
	if a.holders == 1 {
		a.oldLimit = debug.SetMemoryLimit(memoryInUse() + surveyMemory)
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.holders--
		if a.holders == 0 {
			debug.SetMemoryLimit(a.oldLimit)
		}
	}
}

// memoryInUse returns the figure that the runtime compares with its limit.
func memoryInUse() int64 {
	sizes := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(sizes)
	return int64(sizes[0].Value.Uint64() - sizes[1].Value.Uint64())
}
