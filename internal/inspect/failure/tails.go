package failure

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file keeps the end of what each rank has written.

// tailSize is how much of each stream is kept. That holds a traceback of about a hundred frames.
const tailSize = 16 << 10

// Tails holds the last output of a host's ranks. It is safe for concurrent use.
type Tails struct {
	settle func(jobinfo.Proc)

	mu    sync.Mutex
	ranks map[jobinfo.Proc]*tail
}

type tail struct {
	streams     [2][]byte // by jobinfo.Stream
	tracebackAt time.Time // when Python was last seen to begin one
}

// NewTails takes a function that waits briefly until all that a rank has written so far has been passed to Add.
func NewTails(settle func(jobinfo.Proc)) *Tails {
	return &Tails{settle: settle, ranks: map[jobinfo.Proc]*tail{}}
}

// Follow begins to keep a rank's output.
func (t *Tails) Follow(rank jobinfo.Proc) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ranks[rank] = &tail{}
}

// Forget takes a rank that has ended.
func (t *Tails) Forget(rank jobinfo.Proc) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.ranks, rank)
}

// Add copies what it needs of data.
func (t *Tails) Add(rank jobinfo.Proc, stream jobinfo.Stream, data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := t.ranks[rank]
	if kept == nil {
		return
	}
	text := kept.streams[stream]
	if len(data) > tailSize {
		text, data = text[:0], data[len(data)-tailSize:]
	}
	if bytes.Contains(data, []byte("Traceback (most recent")) {
		kept.tracebackAt = time.Now()
	}
	// The text is moved only when it has doubled, so that many small writes take little time.
	if len(text)+len(data) > 2*tailSize {
		text = text[:copy(text, text[len(text)+len(data)-tailSize:])]
	}
	kept.streams[stream] = append(text, data...)
}

// errorsOf returns the end of a rank's error messages, and when the last traceback among them was written. Those are
// on its stderr, unless that is empty because it has been merged into stdout, or a living process has sent it to a
// file.
func (t *Tails) errorsOf(rank jobinfo.Proc, pid int) (text string, tracebackAt time.Time) {
	if text, changed, ok := tailOfFile(pid); ok {
		return text, changed
	}
	t.settle(rank)
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := t.ranks[rank]
	switch {
	case kept == nil:
		return "", time.Time{}
	case len(kept.streams[jobinfo.Stderr]) == 0:
		return string(kept.streams[jobinfo.Stdout]), kept.tracebackAt
	}
	return string(kept.streams[jobinfo.Stderr]), kept.tracebackAt
}

// tailOfFile reads a process's stderr, if that is a file. Other ranks may share it, so its end must be where this
// process has written last.
func tailOfFile(pid int) (text string, changed time.Time, ok bool) {
	const timeout = 200 * time.Millisecond
	path := fmt.Sprintf("/proc/%d/fd/2", pid)
	type result struct {
		text    string
		changed time.Time
	}
	r, err := hung.Within(timeout, path, func() (result, error) {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || positionOfStderr(pid) != info.Size() {
			return result{}, os.ErrNotExist
		}
		file, err := os.Open(path)
		if err != nil {
			return result{}, err
		}
		defer file.Close()
		data, err := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-tailSize), tailSize))
		return result{string(data), info.ModTime()}, err
	})
	return r.text, r.changed, err == nil
}

func positionOfStderr(pid int) (position int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/2", pid)) // After an error, the position is not found.
	if _, err := fmt.Sscanf(string(text), "pos: %d", &position); err != nil {
		return -1
	}
	return position
}
