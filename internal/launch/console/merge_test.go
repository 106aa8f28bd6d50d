package console

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A fixture drives a merger as a Console does, on a clock that only wait moves.
type fixture struct {
	merger
	sources []*source
	written bytes.Buffer
	now     time.Duration
}

func newFixture(sources int, tagged bool) *fixture {
	r := &fixture{}
	r.out = bufio.NewWriter(&r.written)
	for i := range sources {
		r.sources = append(r.sources, &source{mayPrompt: i == 0})
		if tagged {
			r.sources[i].tag = func() string { return fmt.Sprintf("[%d]", i) }
		}
	}
	return r
}

func (r *fixture) write(from int, text string) {
	data := []byte(text)
	r.add(r.sources[from], data, r.now)
	clear(data) // the console's caller reuses its buffers
	r.wait(0)
}

func (r *fixture) close(from int) {
	r.end(r.sources[from], r.now)
	r.wait(0)
}

// wait ticks only when the merger asks, so a wrong wake-up time shows as late output.
func (r *fixture) wait(d time.Duration) {
	until := r.now + d
	for {
		next, waiting := r.tick(r.now)
		if !waiting || next > until {
			r.now = until
			return
		}
		r.now = max(next, r.now+time.Millisecond)
	}
}

func (r *fixture) text() string {
	_ = r.out.Flush() // a bytes.Buffer takes everything
	return r.written.String()
}

func (r *fixture) expect(t *testing.T, want string) {
	t.Helper()
	if got := r.text(); got != want {
		t.Fatalf("at %v: got %.200q, want %.200q", r.now, got, want)
	}
}

func TestFragmentsOf64SourcesMakeWholeLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const sources, lines = 64, 3
		tagged := rapid.Bool().Draw(t, "tagged")
		r, unsent := newFixture(sources, tagged), make([]string, sources)
		var want []string
		var order []int
		for i := range sources {
			for n := range lines {
				line := fmt.Sprintf("rank %d, line %d\n", i, n)
				unsent[i] += line
				if tagged {
					line = fmt.Sprintf("[%d]%s", i, line)
				}
				want = append(want, line)
			}
			order = append(order, i)
		}
		order = rapid.Permutation(order).Draw(t, "order")
		sizes := rapid.SliceOfN(rapid.IntRange(1, 30), sources, sources).Draw(t, "sizes")
		pause := time.Duration(rapid.IntRange(0, 20).Draw(t, "ms between fragments")) * time.Millisecond
		for ; strings.Join(unsent, "") != ""; r.wait(pause) {
			for _, i := range order {
				if n := min(sizes[i], len(unsent[i])); n > 0 {
					r.write(i, unsent[i][:n])
					unsent[i] = unsent[i][n:]
				}
			}
		}
		r.wait(time.Minute)
		if got := slices.Sorted(strings.Lines(r.text())); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("got\n%s", r.text())
		}
	})
}

func TestPromptShowsWithin200ms(t *testing.T) {
	for tag, tagged := range map[string]bool{"": false, "[0]": true} {
		r := newFixture(1, tagged)
		r.wait(time.Hour)
		r.write(0, "ready\nName")
		r.expect(t, tag+"ready\n")
		for range 4 { // further fragments must not put it off
			r.wait(50 * time.Millisecond)
			r.write(0, ".")
		}
		r.expect(t, tag+"ready\n"+tag+"Name....")
		r.wait(time.Minute)
		r.write(0, "ok\n")
		r.expect(t, tag+"ready\n"+tag+"Name....ok\n")
	}
}

func TestOthersWaitForAShownLine(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*fixture)
		want string
	}{
		"while it is fresh":     {func(r *fixture) { r.wait(idleLimit / 4) }, "[0]a"},
		"until it ends":         {func(r *fixture) { r.write(0, "z\nnext\n") }, "[0]az\n[1]b\n[0]next\n"},
		"until its source ends": {func(r *fixture) { r.close(0) }, "[0]a\n[1]b\n"},
		"until it falls idle":   {func(r *fixture) { r.wait(idleLimit); r.write(0, "z\n") }, "[0]a\n[1]b\n[0]z\n"},
		"until all is flushed":  {func(r *fixture) { r.flush(r.now) }, "[0]a\n[1]b\n"},
		"even when they are gone": {func(r *fixture) { r.write(1, "c"); r.close(1); r.write(0, "z\n") },
			"[0]az\n[1]b\n[1]c\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(2, true)
			r.write(0, "a")
			r.wait(promptDelay)
			r.write(1, "b\n")
			c.then(r)
			r.expect(t, c.want)
		})
	}
}

func TestProgressBarCannotSilenceOthers(t *testing.T) {
	r := newFixture(2, false)
	r.write(0, ".")
	r.wait(promptDelay)
	r.write(1, "news\n")
	for ; r.now <= turnLimit; r.wait(promptDelay) {
		r.write(0, ".")
	}
	if got := r.text(); !strings.Contains(got, "news\n") {
		t.Errorf("at %v: got %q", r.now, got)
	}
}

func TestManyPromptsDoNotEachCostATurn(t *testing.T) {
	r := newFixture(64, true)
	for i := range r.sources {
		r.write(i, "?")
	}
	r.wait(2 * turnLimit)
	if got := strings.Count(r.text(), "?"); got != 64 {
		t.Errorf("%d prompts show after %v", got, r.now)
	}
}

func TestLastWordsAreKept(t *testing.T) {
	for want, tagged := range map[string]bool{"crash": false, "[0]crash\n": true} {
		r := newFixture(1, tagged)
		r.write(0, "crash")
		r.close(0)
		r.expect(t, want)
	}
}

// playRandom plays random writes, pauses and ends, and returns what each source sent. Source i writes only the letter
// 'a'+i, in both cases, and newlines, so that its bytes can be picked out again.
func playRandom(t *rapid.T, r *fixture) []string {
	sent := make([]string, len(r.sources))
	for range rapid.IntRange(1, 60).Draw(t, "steps") {
		i := rapid.IntRange(0, len(sent)-1).Draw(t, "source")
		switch step := rapid.IntRange(0, 11).Draw(t, "step"); {
		case step > 8 || r.sources[i].ended:
			pauses := []time.Duration{promptDelay / 2, promptDelay, idleLimit, turnLimit}
			r.wait(rapid.SampledFrom(pauses).Draw(t, "pause"))
		case step == 8:
			r.close(i)
		default:
			letters := rapid.RuneFrom([]rune{rune('a' + i), rune('A' + i), '\n'})
			text := rapid.StringOfN(letters, 1, 8, -1).Draw(t, "text")
			r.write(i, text)
			sent[i] += text
		}
	}
	r.wait(time.Minute)
	if r.held != 0 {
		t.Fatalf("%d bytes are still held after a minute", r.held)
	}
	return sent
}

func lettersOf(source int, text string) string {
	return strings.Map(func(r rune) rune {
		if r != rune('a'+source) && r != rune('A'+source) {
			return -1
		}
		return r
	}, text)
}

func TestUntaggedOutputKeepsEveryByteInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newFixture(rapid.IntRange(1, 5).Draw(t, "sources"), false)
		sent := playRandom(t, r)
		got, all := r.text(), strings.Join(sent, "")
		sameLineCount := strings.Count(got, "\n") == strings.Count(all, "\n")
		if len(got) != len(all) || !sameLineCount || len(sent) == 1 && got != all {
			t.Fatalf("sent %q, got %q", sent, got)
		}
		for i := range sent {
			if lettersOf(i, got) != lettersOf(i, sent[i]) {
				t.Fatalf("source %d sent %q, got %q", i, sent[i], got)
			}
		}
	})
}

func TestTaggedLinesHoldOneSourceEach(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newFixture(rapid.IntRange(1, 5).Draw(t, "sources"), true)
		sent := playRandom(t, r)
		got := make([]string, len(sent))
		for line := range strings.Lines(r.text()) {
			if len(line) < 3 || line[0] != '[' {
				t.Fatalf("%q has no tag in %q", line, r.text())
			}
			got[line[1]-'0'] += strings.TrimSuffix(line[3:], "\n")
		}
		for i := range sent {
			if got[i] != lettersOf(i, sent[i]) {
				t.Fatalf("source %d sent %q, got %q", i, sent[i], r.text())
			}
		}
	})
}

func TestLineUpToTheLimitStaysWhole(t *testing.T) {
	r, line := newFixture(2, true), strings.Repeat("x", maxLine)
	r.write(0, line)
	r.write(1, "b\n")
	r.write(0, "\n")
	r.expect(t, "[1]b\n[0]"+line+"\n")
}

func TestEndlessLineStreamsAndHoldsNobodyUp(t *testing.T) {
	r, line := newFixture(2, false), strings.Repeat("x", maxLine+1)
	r.write(0, line)
	r.write(1, "b\n")
	r.write(0, "y")
	r.expect(t, line+"b\ny")
}

func TestHeldBytesAreBounded(t *testing.T) {
	const size = 64 << 10
	for name, chunk := range map[string]string{
		"unfinished lines": strings.Repeat("x", size), "whole lines": strings.Repeat("x", size-1) + "\n",
	} {
		r, sent := newFixture(65, false), 1
		r.write(64, "?")
		r.wait(promptDelay)
		for i := 0; sent < 2*maxHeld; i++ {
			r.write(i%64, chunk)
			sent += size
			if sent-r.written.Len()-r.out.Buffered() > maxHeld {
				t.Fatalf("%s: only %d of %d bytes are out", name, r.written.Len(), sent)
			}
		}
		r.flush(r.now)
		if len(r.text()) != sent {
			t.Errorf("%s: %d of %d bytes came out", name, len(r.text()), sent)
		}
	}
}

func TestRankThatPausesAmongBusyOnesKeepsItsLineWhole(t *testing.T) {
	r := newFixture(3, false)
	chatter := func(d time.Duration) string {
		for end := r.now + d; r.now < end; r.wait(50 * time.Millisecond) {
			r.write(2, "x\n")
		}
		return strings.ReplaceAll(r.text(), "x\n", "")
	}
	r.write(1, "starved ")
	if got := chatter(5 * time.Second); got != "" {
		t.Fatalf("got %q before the line's end", got)
	}
	r.write(1, "rank\ndots...")
	if got := chatter(holdLimit + time.Second); got != "starved rank\ndots..." {
		t.Fatalf("got %q", got)
	}
	r.write(1, "\n")
	r.write(0, "Steps? ")
	if got := chatter(200 * time.Millisecond); !strings.HasSuffix(got, "Steps? ") {
		t.Fatalf("got %q, without the prompt", got)
	}
}
