package rankio

import (
	"os"
	"sync"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file copies the job's input to the ranks that read it.

// An Input holds the input that has come from the launcher and is not yet written. The launcher keeps that to
// msg.InputWindow chunks. It is safe for concurrent use.
type Input struct {
	mu     sync.Mutex
	added  sync.Cond
	chunks [][]byte
}

// NewInput returns an empty Input.
func NewInput() *Input {
	in := &Input{}
	in.added.L = &in.mu
	return in
}

// Add queues a chunk, without waiting. An empty one ends the input.
func (in *Input) Add(chunk []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.chunks = append(in.chunks, chunk)
	in.added.Signal()
}

func (in *Input) next() []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.chunks) == 0 {
		in.added.Wait()
	}
	chunk := in.chunks[0]
	in.chunks = in.chunks[1:]
	return chunk
}

// Feed writes each chunk to all pipes, at the pace of the slowest, and acknowledges it through send.
// It never returns.
func (in *Input) Feed(pipes []*os.File, send func(msg.Message)) {
	for {
		pipes = writeAll(pipes, in.next())
		send(&msg.InputTaken{Closed: len(pipes) == 0})
	}
}

// writeAll returns the pipes that stay open. It closes those that nobody reads, and all at the end of the input.
func writeAll(pipes []*os.File, chunk []byte) (open []*os.File) {
	for _, pipe := range pipes {
		if _, err := pipe.Write(chunk); err == nil && len(chunk) > 0 {
			open = append(open, pipe)
		} else {
			_ = pipe.Close()
		}
	}
	return open
}
