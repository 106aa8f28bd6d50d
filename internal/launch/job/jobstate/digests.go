package jobstate

import (
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file notices at a job's end that its ranks' collectives may not have matched. Only then is the job surveyed. A
// correct job causes that only if its ranks describe the same data by different datatypes.

// digests compares what the ranks that have finished say of each communicator.
type digests struct {
	first  map[evidence.CommID]evidence.Digest
	differ bool
}

func (d *digests) take(m *msg.Digests) {
	if d.first == nil {
		d.first = map[evidence.CommID]evidence.Digest{}
	}
	for _, digest := range m.Digests {
		if known, isKnown := d.first[digest.Comm]; isKnown {
			d.differ = d.differ || known != digest
		} else {
			d.first[digest.Comm] = digest
		}
	}
}
