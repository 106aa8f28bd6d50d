package agent

import (
	"os"
	"slices"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// feedInput copies the job's input to the ranks' pipes, at the pace of the slowest.
func (a *agent) feedInput(pipes []*os.File) {
	for m := range a.input {
		pipes = slices.DeleteFunc(pipes, func(pipe *os.File) bool {
			if _, err := pipe.Write(m.Data); err == nil && len(m.Data) > 0 {
				return false
			}
			_ = pipe.Close()
			return true
		})
		a.send(&msg.InputTaken{Closed: len(pipes) == 0})
	}
}
