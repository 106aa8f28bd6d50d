package outbox

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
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
	if p.writes++; p.err != nil {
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
