package console

import (
	"bufio"
	"bytes"
	"slices"
	"time"
)

const (
	// promptDelay is how long an unfinished line is held back for its end. On a busy
	// host ranks pause for longer than that, so the delay runs from the last
	// output of any rank, up to holdLimit. Rank 0, which asks the questions, is exempt.
	promptDelay = 100 * time.Millisecond
	holdLimit   = 10 * time.Second
	// Once an unfinished line is shown, others wait for it: while its rank has
	// written within idleLimit, and at most for turnLimit.
	idleLimit = time.Second
	turnLimit = 3 * time.Second
	// maxLine is the longest line that is kept whole.
	maxLine = 1 << 20
	// maxHeld is the most that waits for one destination.
	maxHeld = 8 << 20
)

// A source is one stream on its way to one destination.
type source struct {
	tag    func() string // opens each line; nil for none
	asks   bool          // it is rank 0's
	held   []byte
	since  time.Duration // when the unfinished line in held began
	listed bool          // it is among the merger's waiting
	long   bool          // its line has outgrown maxLine
	ended  bool
}

// A merger joins many sources into whole lines. It adds no byte to untagged
// output. Its times come from a clock that stands still while output is blocked.
type merger struct {
	out     *bufio.Writer
	waiting []*source // those with held bytes, oldest first
	held    int
	heard   time.Duration // when any source last wrote

	open    *source // whose unfinished line ends the output so far
	guarded bool    // others wait for that line
	opened  time.Duration
	touched time.Duration
}

// add takes bytes from s.
func (m *merger) add(s *source, data []byte, now time.Duration) {
	m.heard = now
	if m.open == s && len(s.held) == 0 {
		rest := data[:min(bytes.IndexByte(data, '\n')+1, len(data))]
		if len(rest) == 0 {
			rest = data
		}
		m.emit(s, rest, now)
		data = data[len(rest):]
		m.release(now)
	}
	if !m.guarded {
		whole := bytes.LastIndexByte(data, '\n') + 1
		if s.long && whole == 0 {
			whole = len(data)
		}
		if whole > 0 {
			m.emitHeld(s, len(s.held), now)
			m.emit(s, data[:whole], now)
			data = data[whole:]
		}
	}
	m.hold(s, data, now)
	if m.held > maxHeld {
		m.flush(now)
	} else if !m.guarded && len(s.held) > maxLine {
		s.long = true
		m.emitHeld(s, len(s.held), now)
	}
}

func (m *merger) hold(s *source, data []byte, now time.Duration) {
	if len(data) == 0 {
		return
	}
	if len(s.held) == 0 || bytes.IndexByte(data, '\n') >= 0 || s.held[len(s.held)-1] == '\n' {
		s.since = now
	}
	if !s.listed {
		s.listed, m.waiting = true, append(m.waiting, s)
	}
	s.held = append(s.held, data...)
	m.held += len(data)
}

// end says that s will send no more.
func (m *merger) end(s *source, now time.Duration) {
	s.ended = true
	if m.open == s {
		m.closeLine()
		m.release(now)
	}
	if !m.guarded {
		m.emitHeld(s, len(s.held), now)
	}
}

// tick shows what has waited long enough. It returns the time of its next
// turn, and false if nothing waits.
func (m *merger) tick(now time.Duration) (time.Duration, bool) {
	if m.guarded && now >= m.guardEnd() {
		m.guarded = false
		m.release(now)
	}
	next := now + turnLimit
	m.waiting = slices.DeleteFunc(m.waiting, func(s *source) bool {
		if !m.guarded && now >= m.due(s) {
			m.emitHeld(s, len(s.held), now)
			m.opened = s.since // so that many unfinished lines do not each cost a turn
			m.touched = min(m.touched, max(s.since, now-idleLimit/2))
		}
		if s.listed = len(s.held) > 0; s.listed {
			next = min(next, m.due(s))
		}
		return !s.listed
	})
	if m.guarded {
		next = m.guardEnd()
	}
	return next, len(m.waiting) > 0
}

// due returns when the unfinished line of s is to be shown.
func (m *merger) due(s *source) time.Duration {
	if s.asks {
		return s.since + promptDelay
	}
	return min(m.heard+promptDelay, s.since+holdLimit)
}

func (m *merger) guardEnd() time.Duration { return min(m.touched+idleLimit, m.opened+turnLimit) }

// release writes the lines that have waited for another's to end.
func (m *merger) release(now time.Duration) {
	if m.guarded {
		return
	}
	for _, s := range m.waiting {
		m.emitHeld(s, bytes.LastIndexByte(s.held, '\n')+1, now)
	}
	for _, s := range m.waiting {
		if s.ended {
			m.emitHeld(s, len(s.held), now)
		}
	}
}

// flush writes all that is held, whole or not.
func (m *merger) flush(now time.Duration) {
	m.guarded = false
	m.release(now)
	for _, s := range m.waiting {
		m.emitHeld(s, len(s.held), now)
	}
}

// emitHeld writes the first n held bytes of s.
func (m *merger) emitHeld(s *source, n int, now time.Duration) {
	if n == 0 {
		return
	}
	m.emit(s, s.held[:n], now)
	m.held -= n
	if s.held = s.held[n:]; len(s.held) == 0 {
		s.held = nil
	}
	if s.ended && m.open == s {
		m.closeLine()
	}
}

// emit writes data, which is not empty. The writer keeps its first error for the console.
func (m *merger) emit(s *source, data []byte, now time.Duration) {
	if m.open != s {
		if m.open != nil && (m.open.tag != nil || s.tag != nil) {
			_ = m.out.WriteByte('\n')
		}
		m.open, m.opened = nil, now
	}
	if s.tag == nil {
		_, _ = m.out.Write(data)
	} else {
		m.emitTagged(s, data)
	}
	m.open, m.touched = s, now
	if data[len(data)-1] == '\n' {
		m.open, s.long = nil, false
	}
	m.guarded = m.open != nil && !s.long
}

func (m *merger) emitTagged(s *source, data []byte) {
	tag, continues := s.tag(), m.open == s
	for line := range bytes.Lines(data) {
		if !continues {
			_, _ = m.out.WriteString(tag)
		}
		_, _ = m.out.Write(line)
		continues = false
	}
}

// closeLine gives up on the open line, whose source has ended.
func (m *merger) closeLine() {
	if m.guarded = false; m.open.tag != nil {
		_ = m.out.WriteByte('\n')
		m.open = nil
	}
}
