package profile

import (
	"errors"
	"fmt"
	"slices"
)

// This file checks a profile that has been read from a file, so that it can be drawn without further care.

// The bounds on a profile. Those that rankrun makes stay well within them.
const (
	MaxPeriods    = 1024
	MaxRows       = 4096
	MaxStackDepth = 1024
	maxSeconds    = 1e9
)

// Check returns what is inconsistent in the profile, or nil.
func (p *Profile) Check() error {
	if p.Size < 0 || p.Seconds < 0 || p.Seconds > maxSeconds {
		return errors.New("its size or its span is impossible")
	}
	for _, s := range p.Stacks {
		isUnknown := func(frame int32) bool { return frame < 0 || int(frame) >= len(p.Frames) }
		switch {
		case len(s.Frames) > MaxStackDepth:
			return fmt.Errorf("a stack has more than %d frames", MaxStackDepth)
		case slices.ContainsFunc(s.Frames, isUnknown):
			return errors.New("a stack has a frame that is not in the list of frames")
		case s.Seconds < 0 || s.Seconds > maxSeconds:
			return errors.New("the time of a stack is impossible")
		}
	}
	if p.Timeline == nil {
		return nil
	}
	return p.Timeline.check()
}

func (t *Timeline) check() error {
	periods := len(t.LoadBalance)
	if periods > MaxPeriods || len(t.Rows) > MaxRows {
		return fmt.Errorf("its timeline has more than %d periods or %d rows", MaxPeriods, MaxRows)
	}
	differs := func(r Row) bool { return len(r.Outside) != periods }
	if len(t.TotalBytes) != periods || len(t.LargestBytes) != periods || slices.ContainsFunc(t.Rows, differs) {
		return errors.New("the lists of its timeline differ in length")
	}
	return nil
}
