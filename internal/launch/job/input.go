package job

import (
	"errors"
	"maps"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// input forwards stdin to ranks that cannot read it for themselves.
type input struct {
	unanswered map[int]int // by host that wants more
	shared     bool        // more than one rank reads it
	reading    bool        // a read is under way, or the input has ended
	stalled    time.Duration
}

func (j *job) forwardInput(w *world, readers idset.Set) {
	// In the background a read of the terminal then fails, and does not stop the job.
	signal.Ignore(syscall.SIGTTIN)
	j.input = &input{unanswered: map[int]int{}, shared: readers.Len() > 1}
	for rank := range readers.All() {
		j.input.unanswered[w.hosts[rank]] = 0
	}
	j.readInput()
}

// readInput starts the next read, if every host has room for it.
func (j *job) readInput() {
	in := j.input
	if in.reading || len(in.unanswered) == 0 || j.stopping {
		return
	}
	for _, count := range in.unanswered {
		if count >= msg.InputWindow {
			return
		}
	}
	in.reading, in.stalled = true, 0
	go func() {
		data, err := readStdin()
		j.tasks <- func() { j.sendInput(data, err) }
	}()
}

func (j *job) sendInput(data []byte, err error) {
	if err != nil {
		j.say("cannot read stdin (%v), so the ranks see its end", err)
	}
	for host := range j.input.unanswered {
		j.input.unanswered[host]++
	}
	j.hub.Send(&msg.Input{Data: data}, slices.Collect(maps.Keys(j.input.unanswered))...)
	j.input.reading = len(data) == 0
	j.readInput()
}

func (j *job) inputTaken(h *host, m *msg.InputTaken) {
	if _, open := j.input.unanswered[h.number]; !open || m.Closed {
		delete(j.input.unanswered, h.number)
	} else {
		j.input.unanswered[h.number]--
	}
	j.readInput()
}

// watchInput runs once a beat. One rank that does not read can starve the others.
func (j *job) watchInput() {
	const patience = time.Minute
	if in := j.input; in != nil && in.shared && !in.reading && len(in.unanswered) > 0 {
		if in.stalled += time.Second; in.stalled == patience {
			j.once("with --stdin all, input goes at the pace of the slowest rank, and one has read nothing for " + words.Duration(patience))
		}
	}
}

// readStdin waits for some input. It returns none at the end.
func readStdin() ([]byte, error) {
	buffer := make([]byte, 128<<10)
	for {
		n, err := syscall.Read(0, buffer)
		switch {
		case err == nil:
			return buffer[:n], nil
		case errors.Is(err, syscall.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Events: unix.POLLIN}}, -1) // the next read tells
		case errors.Is(err, syscall.EIO) && isTerminal(0): // until the job is in the foreground again
			time.Sleep(200 * time.Millisecond)
		case errors.Is(err, syscall.EBADF): // nohup leaves it open for writing only
			return nil, nil
		case !errors.Is(err, syscall.EINTR):
			return nil, err
		}
	}
}
