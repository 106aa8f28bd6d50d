package console

import (
	"bufio"
	"bytes"
	"slices"
	"time"
)

// This file joins the output of many ranks into whole lines. It writes only to a buffer, and is given the time.
//
// A whole line is written at once, and an unfinished one is held back until its end comes. If that takes too long, the
// line may be a prompt or a progress bar, so it is shown as it is. It is then the open line. For a while it is also
// exclusive, which means that other sources' lines are held so that they do not land in the middle of it.

const (
	// promptDelay is how long an unfinished line is held back for its end. On a busy host ranks pause for longer than
	// that, so the delay runs from the last output of any rank, up to holdLimit. For rank 0, which may be prompting the
	// user, it runs from the start of the line.
	promptDelay = 100 * time.Millisecond
	holdLimit   = 10 * time.Second
	// An open line stays exclusive while its rank has written within idleLimit, but at most for turnLimit.
	idleLimit = time.Second
	turnLimit = 3 * time.Second
	// maxLine is the longest line that is kept whole.
	maxLine = 1 << 20
	// maxHeld is the most bytes that are held for one destination.
	maxHeld = 8 << 20
)

// A source is one stream on its way to one destination.
type source struct {
	tag       func() string // opens each line; nil for none
	mayPrompt bool          // it is rank 0's
	held      []byte
	lineStart time.Duration // when the unfinished line in held began
	listed    bool          // it is among the merger's waiting
	overlong  bool          // its line has outgrown maxLine
	ended     bool
}

// A merger joins many sources into whole lines. It adds no byte to untagged
// output. Its times come from a clock that stands still while output is blocked.
type merger struct {
	out       *bufio.Writer
	waiting   []*source     // those with held bytes, oldest first
	held      int           // the bytes that all sources hold
	lastInput time.Duration // when any source last wrote

	open      *source       // whose unfinished line ends the output so far
	exclusive bool          // others wait for that line
	opened    time.Duration // when that line began
	lastEmit  time.Duration // when it last grew
}

// add writes the part of data that can be written now, and holds the rest.
func (m *merger) add(s *source, data []byte, now time.Duration) {
	m.lastInput = now
	if m.open == s && len(s.held) == 0 { // The data continues the open line, so it is written up to that line's end.
		rest := data[:min(bytes.IndexByte(data, '\n')+1, len(data))]
		if len(rest) == 0 {
			rest = data
		}
		m.emit(s, rest, now)
		data = data[len(rest):]
		m.release(now)
	}
	if !m.exclusive {
		whole := bytes.LastIndexByte(data, '\n') + 1
		if s.overlong && whole == 0 {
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
	} else if !m.exclusive && len(s.held) > maxLine {
		s.overlong = true
		m.emitHeld(s, len(s.held), now)
	}
}

func (m *merger) hold(s *source, data []byte, now time.Duration) {
	if len(data) == 0 {
		return
	}
	if len(s.held) == 0 || bytes.IndexByte(data, '\n') >= 0 || s.held[len(s.held)-1] == '\n' {
		s.lineStart = now
	}
	if !s.listed {
		s.listed = true
		m.waiting = append(m.waiting, s)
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
	if !m.exclusive {
		m.emitHeld(s, len(s.held), now)
	}
}

// tick shows what has waited long enough. It returns when it should next be called, and false if nothing is held.
func (m *merger) tick(now time.Duration) (time.Duration, bool) {
	if m.exclusive && now >= m.exclusiveUntil() {
		m.exclusive = false
		m.release(now)
	}
	next := now + turnLimit
	m.waiting = slices.DeleteFunc(m.waiting, func(s *source) bool {
		if !m.exclusive && now >= m.due(s) {
			m.emitHeld(s, len(s.held), now)
			// The line's turn is dated back to its start, so that many unfinished lines do not each cost a whole turn.
			m.opened = s.lineStart
			m.lastEmit = min(m.lastEmit, max(s.lineStart, now-idleLimit/2))
		}
		s.listed = len(s.held) > 0
		if s.listed {
			next = min(next, m.due(s))
		}
		return !s.listed
	})
	if m.exclusive {
		next = m.exclusiveUntil()
	}
	return next, len(m.waiting) > 0
}

// due returns when the unfinished line of s is to be shown.
func (m *merger) due(s *source) time.Duration {
	if s.mayPrompt {
		return s.lineStart + promptDelay
	}
	return min(m.lastInput+promptDelay, s.lineStart+holdLimit)
}

func (m *merger) exclusiveUntil() time.Duration { return min(m.lastEmit+idleLimit, m.opened+turnLimit) }

// release writes the lines that have waited for another's to end.
func (m *merger) release(now time.Duration) {
	if m.exclusive {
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
	m.exclusive = false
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
	s.held = s.held[n:]
	if len(s.held) == 0 {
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
		m.open = nil
		m.opened = now
	}
	if s.tag == nil {
		_, _ = m.out.Write(data)
	} else {
		m.emitTagged(s, data)
	}
	m.open = s
	m.lastEmit = now
	if data[len(data)-1] == '\n' {
		m.open = nil
		s.overlong = false
	}
	m.exclusive = m.open != nil && !s.overlong
}

func (m *merger) emitTagged(s *source, data []byte) {
	tag := s.tag()
	continues := m.open == s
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
	m.exclusive = false
	if m.open.tag != nil {
		_ = m.out.WriteByte('\n')
		m.open = nil
	}
}
