package outbox

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

// A peer takes no write until its gate is closed.
type peer struct {
	gate   chan struct{}
	got    bytes.Buffer
	writes int
	err    error
}

func (p *peer) Write(data []byte) (int, error) {
	<-p.gate
	p.writes++
	if p.err != nil {
		return 0, p.err
	}
	return p.got.Write(data)
}

func TestOnlyFlushWaitsForASlowPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &peer{gate: make(chan struct{})}
		box, data := New(p), make([]byte, 1)
		for _, data[0] = range []byte("abc") { // the reuse shows that Post copies
			box.Post(data)
			synctest.Wait()
		}
		flushed := make(chan string, 1)
		go func() { box.Flush(); flushed <- p.got.String() }()
		synctest.Wait()
		close(p.gate)
		if got := <-flushed; got != "abc" || p.writes != 2 {
			t.Errorf("at Flush the peer had %q from %d writes; want abc, with the backlog in one write", got, p.writes)
		}
	})
}

func TestWrapKeepsItsPartsTogetherAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &peer{gate: make(chan struct{})}
		box, want := New(p), []byte(nil)
		var bodies [][]byte
		sizes := rapid.SampledFrom([]int{0, 1, 16<<10 - 1, 16 << 10, 40 << 10})
		for i, size := range rapid.SliceOfN(sizes, 1, 6).Draw(t, "sizes") {
			head, tail := fmt.Append(nil, "<", i), []byte(">")
			body := bytes.Repeat([]byte{'a' + byte(i)}, size+1)
			want = slices.Concat(want, head, body[:size], tail)
			bodies = append(bodies, body)
			box.Wrap(head, body[:size], tail)
			clear(head)
			clear(tail)
		}
		close(p.gate)
		box.Flush()
		if !bytes.Equal(p.got.Bytes(), want) {
			t.Fatalf("the %d bytes that came are not the %d that were posted", p.got.Len(), len(want))
		}
		for i, body := range bodies { // other links may be sending the same memory
			if body[len(body)-1] != 'a'+byte(i) {
				t.Fatalf("the byte after body %d was overwritten", i)
			}
		}
	})
}

type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) { w(data); return len(data), nil }

func TestWrapSharesOnlyALargeBody(t *testing.T) {
	for size, want := range map[int]bool{100: false, 1 << 20: true} {
		body, shared := make([]byte, size), false
		box := New(writerFunc(func(data []byte) { shared = shared || &data[0] == &body[0] }))
		box.Wrap([]byte("<"), body, []byte(">"))
		box.Flush()
		if shared != want {
			t.Errorf("a body of %d bytes was written from its own memory: %v", size, shared)
		}
	}
}

func TestBorrowKeepsItsPlaceInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &peer{gate: make(chan struct{})}
		box := New(p)
		box.Post([]byte("before "))
		go box.Borrow(func(w io.Writer) error {
			box.Post([]byte("after"))
			_, err := fmt.Fprintf(w, "lent at %d ", p.got.Len())
			return err
		})
		synctest.Wait()
		close(p.gate)
		synctest.Wait()
		if got, want := p.got.String(), "before lent at 7 after"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestNothingIsWrittenAfterAFailure(t *testing.T) {
	post := func(box *Box) { box.Post([]byte("x")); box.Flush() }
	borrow := func(box *Box) {
		box.Borrow(func(w io.Writer) error { _, err := w.Write([]byte("x")); return err })
	}
	for name, fail := range map[string]func(*Box){"Post": post, "Borrow": borrow} {
		p := &peer{gate: make(chan struct{}), err: io.ErrClosedPipe}
		close(p.gate)
		box := New(p)
		fail(box)
		post(box)
		borrow(box)
		post(box)
		if p.writes != 1 {
			t.Errorf("%d writes followed a failed %s", p.writes-1, name)
		}
	}
}

func TestConcurrentSendersKeepTheirOrder(t *testing.T) {
	const senders, each = 4, 300
	var got bytes.Buffer
	var group sync.WaitGroup
	box := New(&got)
	for sender := range senders {
		group.Go(func() {
			for i := range each {
				if line := fmt.Appendln(nil, sender, i); i%7 == 0 {
					box.Borrow(func(w io.Writer) error { _, err := w.Write(line); return err })
				} else {
					box.Post(line)
				}
			}
		})
	}
	group.Wait()
	box.Flush()
	var next [senders]int
	for line := range strings.Lines(got.String()) {
		var sender, i int
		if _, err := fmt.Sscan(line, &sender, &i); err != nil || i != next[sender] {
			t.Fatalf("the line %q is out of order: %v", line, err)
		}
		next[sender]++
	}
	if next != [senders]int{each, each, each, each} {
		t.Errorf("lines by sender: %v, want %d each", next, each)
	}
}
