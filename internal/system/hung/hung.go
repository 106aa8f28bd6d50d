// Package hung keeps a file system that does not answer from holding up rankrun.
//
// A file operation cannot be cancelled. [Within] therefore runs one on a goroutine of its own, and abandons it if it
// takes too long. Later, [Paths] asks the kernel which files are still being waited for, so that a message can name
// them.
//
// The package reads /proc and the clock, and [Probe] may start a shell. Each abandoned operation keeps a thread until
// it returns, which may be never.
package hung

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file puts a timeout on a file operation.

// An Error says that an operation on Path has not returned within Limit.
type Error struct {
	Path  string
	Limit time.Duration
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s has not answered in %s", e.Path, words.Duration(e.Limit))
}

// Is reports whether err comes from an operation that was given up on.
func Is(err error) bool {
	_, is := errors.AsType[*Error](err)
	return is
}

// Within returns the result of an operation on path, or an *Error once limit has passed.
// The operation may go on after that, so it must change nothing that its caller uses.
func Within[T any](limit time.Duration, path string, operation func() (T, error)) (T, error) {
	var result, none T
	var err error
	finished := Finishes(limit, func() { result, err = operation() })
	if !finished {
		return none, &Error{path, limit}
	}
	return result, err
}

// Do is Within for an operation that has no result.
func Do(limit time.Duration, path string, operation func() error) error {
	_, err := Within(limit, path, func() (struct{}, error) { return struct{}{}, operation() })
	return err
}

// Finishes runs work on a new goroutine, and reports whether it returns within limit. If not, work goes on running.
func Finishes(limit time.Duration, work func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	// The wait is made in steps, so that time in which this process is stopped uses up only one of them.
	const steps = 10
	for range steps {
		select {
		case <-done:
			return true
		case <-time.After(limit / steps):
		}
	}
	return false
}

// Getwd is os.Getwd. If the working directory hangs, it returns the kernel's
// name for it, in which symbolic links are resolved.
func Getwd() (string, error) {
	dir, err := Within(time.Second, ".", os.Getwd)
	if Is(err) {
		return syscall.Getwd()
	}
	return dir, err
}
