package tree

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

type fakeConn struct {
	Conn
	heard bool
}

func (w fakeConn) Heard() bool { return w.heard }

func TestSilence(t *testing.T) {
	// At each tick the peer is heard (h), only its kernel answers (k), not even that does (.), or nothing can be known
	// (?).
	for _, c := range []struct{ ticks, quiet, unreachable string }{
		{"....", "1234", "1234"},
		{"????", "1234", "1234"},
		{"..h...h", "1201230", "1201230"},
		{"kkkh", "1230", "0000"},
		{"..k..", "12345", "12012"},
	} {
		var silence Silence
		for i, tick := range c.ticks {
			peer := Peer{Conn: fakeConn{heard: tick == 'h'}}
			if tick != '?' {
				peer.IsReachable = func() bool { return tick == 'k' }
			}
			want := Silence{
				Quiet:       time.Duration(c.quiet[i]-'0') * HeartbeatInterval,
				Unreachable: time.Duration(c.unreachable[i]-'0') * HeartbeatInterval,
			}
			silence.Tick(peer)
			if silence != want {
				t.Errorf("%s: tick %d gave %v, want %v", c.ticks, i, silence, want)
			}
		}
	}
}

// The clock here is synctest's.
func TestIdleTimeout(t *testing.T) {
	const limit, margin = 10 * time.Second, 250 * time.Millisecond
	for name, c := range map[string]struct {
		act  func(p *IdleTimeout, cancelParent func()) // just before the limit
		wait time.Duration                             // that it then lasts at least
		want error
	}{
		"left alone":      {func(*IdleTimeout, func()) {}, 0, os.ErrDeadlineExceeded},
		"renewed":         {func(p *IdleTimeout, _ func()) { p.Reset() }, limit - margin, os.ErrDeadlineExceeded},
		"ended":           {func(p *IdleTimeout, _ func()) { p.Stop() }, 0, context.Canceled},
		"its parent ends": {func(_ *IdleTimeout, cancelParent func()) { cancelParent() }, 0, context.Canceled},
	} {
		synctest.Test(t, func(t *testing.T) {
			parent, cancel := context.WithCancel(t.Context())
			defer cancel()
			p := NewIdleTimeout(parent, limit)
			defer p.Stop()
			time.Sleep(limit - margin)
			if p.Err() != nil {
				t.Fatalf("%s: it ended early", name)
			}
			c.act(p, cancel)
			time.Sleep(c.wait)
			if c.wait > 0 && p.Err() != nil {
				t.Errorf("%s: it kept its first limit", name)
			}
			time.Sleep(2 * margin)
			if !errors.Is(context.Cause(p), c.want) {
				t.Errorf("%s: the cause is %v, want %v", name, context.Cause(p), c.want)
			}
		})
	}
}
