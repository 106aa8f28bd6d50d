// Package exit pairs an error with the exit status that it gives rankrun, and says how another process has ended.
//
// The code that finds a failure chooses the status, with Errorf. Callers may wrap
// the error, and From recovers the status when the process is about to end. The
// package touches nothing, and never ends the process itself.
package exit

import (
	"errors"
	"fmt"
	"syscall"
)

// These statuses are rankrun's own, and follow the shell and timeout(1). Any other
// status comes from a rank or from a signal.
const (
	Failure       = 1
	Usage         = 2
	Unsafe        = 123 // --strict has found errors
	Timeout       = 124
	NotExecutable = 126
	NotFound      = 127
)

// Signal returns the status that a shell reports for a process that sig has killed.
func Signal(sig syscall.Signal) int { return 128 + int(sig) }

// An Error ends rankrun with Status. Text is printed first, unless it is empty.
type Error struct {
	Status int
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an Error with a formatted text.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Text: fmt.Sprintf(format, args...)}
}

// From returns err as an Error. It has the given status, unless err is or wraps an
// Error, whose status is then kept.
func From(err error, status int) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		status = own.Status
	}
	return &Error{Status: status, Text: err.Error()}
}
