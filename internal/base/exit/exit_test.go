package exit

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
)

func TestFrom(t *testing.T) {
	missing := Errorf(NotFound, "no program %q", "solver")
	for _, c := range []struct {
		err  error
		want Error
	}{
		{errors.New("plain"), Error{Usage, "plain"}},
		{missing, Error{NotFound, `no program "solver"`}},
		{fmt.Errorf("on n1: %w", missing), Error{NotFound, `on n1: no program "solver"`}},
	} {
		if got := From(c.err, Usage); *got != c.want {
			t.Errorf("%v: got %+v, want %+v", c.err, *got, c.want)
		}
	}
}

func TestSignal(t *testing.T) {
	if got := Signal(syscall.SIGKILL); got != 137 {
		t.Errorf("SIGKILL gives %d, want 137", got)
	}
}
