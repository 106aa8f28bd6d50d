package failure

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

const traceback = "Traceback (most recent call last):\n  File \"/src/a.py\", line 3, in <module>\n" +
	"    f()\nKeyError: 1\n"

func firstRank() jobinfo.Proc { return jobinfo.Proc{World: jobinfo.FirstWorld} }

func inspectorAfter(stream jobinfo.Stream, writes ...string) *Inspector {
	tails := NewTails(func(jobinfo.Proc) {})
	tails.Follow(firstRank())
	for _, text := range writes {
		tails.Add(firstRank(), stream, []byte(text))
	}
	return &Inspector{Tails: tails, ScriptEnd: func(jobinfo.Proc) record.ScriptEnd { return record.ScriptEnd{} }}
}

func TestTailIsTheEndOfAllThatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var writes []string
		for i, size := range rapid.SliceOf(rapid.IntRange(0, 3*tailSize)).Draw(t, "sizes") {
			writes = append(writes, strings.Repeat(string(rune('a'+i%26)), size))
		}
		all := strings.Join(writes, "")
		tail, _ := inspectorAfter(jobinfo.Stderr, writes...).Tails.errorsOf(firstRank(), 0)
		if !strings.HasSuffix(all, tail) || len(tail) < min(len(all), tailSize) || len(tail) > 2*tailSize {
			t.Fatalf("of %d bytes, the %d that are kept are not the end", len(all), len(tail))
		}
	})
}

func TestMessageMustFitTheWayInWhichTheRankHasEnded(t *testing.T) {
	const assertion = "a: a.c:3: f: Assertion `n' failed.\n"
	for _, c := range []struct {
		status syscall.WaitStatus
		output string
		want   evidence.ErrorKind
	}{
		{1 << 8, traceback, evidence.PythonException},
		{3 << 8, traceback, ""},
		{syscall.WaitStatus(syscall.SIGSEGV), traceback, ""},
		{syscall.WaitStatus(syscall.SIGABRT), assertion, evidence.Assertion},
		{134 << 8, assertion, evidence.Assertion}, // behind a shell
		{1 << 8, assertion, ""},
	} {
		for _, stream := range []jobinfo.Stream{jobinfo.Stdout, jobinfo.Stderr} {
			if got := inspectorAfter(stream, c.output).OfExit(firstRank(), c.status); got.Error.Kind != c.want {
				t.Errorf("status %#x after %q: got %+v", c.status, c.output, got.Error)
			}
		}
	}
}

func TestExceptionFromBeforeTheLastProgressIsNotTheEnd(t *testing.T) {
	before := time.Now()
	in := inspectorAfter(jobinfo.Stderr, traceback)
	if e, _ := in.Exception(firstRank(), 0, before); e.Text != "KeyError: 1" || e.Place.Source != "f()" {
		t.Errorf("got %+v", e)
	}
	if e, ok := in.Exception(firstRank(), 0, time.Now().Add(time.Second)); ok {
		t.Errorf("got %+v", e)
	}
}
