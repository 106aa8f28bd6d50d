package fleetstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
)

// This file tells the user of a long wait for an effect that has no timeout, because the job cannot do without it.

// longWait is how long such an effect may take before it is mentioned.
const longWait = 10 * time.Second

// A Wait is the time from an effect to its result.
type Wait struct {
	step.IsEvent
	what   string
	isOver bool
}

// Await adds an effect. The user is told what is being waited for, unless End is called in time.
func (f *Fleet) Await(effect step.Effect, what string) *Wait {
	w := &Wait{what: what}
	f.Queue.Add(effect)
	f.Queue.After(longWait, w)
	return w
}

// End notes that the result has come. w may be nil.
func (w *Wait) End() {
	if w != nil {
		w.isOver = true
	}
}

func (f *Fleet) mentionLongWait(w *Wait) {
	if !w.isOver && !f.Ending.IsStopping() {
		f.Print.Always("has waited %s for %s, and goes on waiting; a file system may be hung",
			words.Duration(longWait), w.what)
	}
}
