// Package hung keeps a file system that does not answer from holding up rankrun.
//
// A file operation cannot be cancelled. Within therefore leaves one that takes
// too long behind on its own goroutine, and Paths asks the kernel which files
// are still being waited for.
package hung

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
)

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
	if !Finishes(limit, func() { result, err = operation() }) {
		return none, &Error{path, limit}
	}
	return result, err
}

// Do is Within for an operation that has no result.
func Do(limit time.Duration, path string, operation func() error) error {
	_, err := Within(limit, path, func() (struct{}, error) { return struct{}{}, operation() })
	return err
}

// Finishes starts work, and reports whether it returns within limit.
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
