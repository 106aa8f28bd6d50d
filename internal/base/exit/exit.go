// Package exit pairs an error with the exit status that it gives rankrun.
package exit

import (
	"errors"
	"fmt"
	"syscall"
)

// The statuses that are rankrun's own. All others come from a rank.
const (
	Failure       = 1
	Usage         = 2
	Timeout       = 124
	NotExecutable = 126
	NotFound      = 127
)

// Signal returns the status that a shell gives to death by sig.
func Signal(sig syscall.Signal) int { return 128 + int(sig) }

// An Error ends rankrun with Status. An empty Text prints nothing.
type Error struct {
	Status int
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an Error with a formatted text.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// From returns err as an Error, with the given status unless it has its own.
func From(err error, status int) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		status = own.Status
	}
	return &Error{status, err.Error()}
}
