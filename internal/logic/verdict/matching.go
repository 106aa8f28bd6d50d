package verdict

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file replays MPI's matching of posted receives against the messages that have been sent and not received.
//
// The evidence does not list single messages. It gives their number on each channel, and their tag if all have the
// same. So it is not always known which message a receive takes, and the replay keeps a lower and an upper bound on
// what is left. It answers yes or no only where that holds for every possible matching.

// maxComparisons bounds how many backlogs are compared with the receives of one rank, or in a search for near misses.
const maxComparisons = 1 << 24

// A backlog is the messages on one channel that have been sent and not received.
type backlog struct {
	evidence.Channel
	tag int // evidence.Any if they have several

	// minLeft and maxLeft bound how many are left, once the receives replayed so far have taken theirs.
	minLeft, maxLeft int64
}

// mayHaveTag reports whether some of the messages may have a tag, which can be evidence.Any.
func (b *backlog) mayHaveTag(tag int) bool {
	return tag == evidence.Any || b.tag == tag || b.tag == evidence.Any && int32(tag%evidence.Buckets) == b.Bucket
}

// pending is all backlogs, in the order of their channels.
type pending []backlog

// collectPending adds up the hosts' flows, on the channels of which both ends are counted. It also returns the
// communicators whose counts are inconsistent: more has been received than sent, so the record has missed sends.
func collectPending(w *World) (all pending, countsInconsistent map[evidence.CommID]bool) {
	countsInconsistent = map[evidence.CommID]bool{}
	for _, f := range netFlows(w.Hosts) {
		c := w.Comms[f.Comm]
		switch {
		case f.Tally == evidence.Tally{} || !c.isCounted(f.From) || !c.isCounted(f.To):
		case f.Count <= 0:
			countsInconsistent[f.Comm] = true
		default:
			tag, same := f.Tag()
			if !same {
				tag = evidence.Any
			}
			all = append(all, backlog{Channel: f.Channel, tag: tag, minLeft: f.Count, maxLeft: f.Count})
		}
	}
	return all, countsInconsistent
}

// netFlows returns one flow for each channel, in the order of the channels.
func netFlows(hosts []evidence.Host) []evidence.Flow {
	var flows []evidence.Flow
	for _, h := range hosts {
		flows = append(flows, h.Flows...)
	}
	slices.SortFunc(flows, func(a, b evidence.Flow) int { return a.Compare(b.Channel) })
	sums := flows[:0]
	for _, f := range flows {
		if last := len(sums) - 1; last >= 0 && sums[last].Channel == f.Channel {
			sums[last].Tally = sums[last].Plus(1, f.Tally)
		} else {
			sums = append(sums, f)
		}
	}
	return sums
}

// between returns the backlogs from one comm rank to another. from may be evidence.Any.
func (p pending) between(comm evidence.CommID, from, to int32) pending {
	compare := func(b *backlog) int {
		order := cmp.Or(cmp.Compare(b.Comm, comm), cmp.Compare(b.To, to))
		if order != 0 || from == evidence.Any {
			return order
		}
		return cmp.Compare(b.From, from)
	}
	first := sort.Search(len(p), func(i int) bool { return compare(&p[i]) >= 0 })
	rest := p[first:]
	if from != evidence.Any {
		rest = rest[:min(len(rest), evidence.Buckets)] // two ranks have no more channels, which shortens the search
	}
	return rest[:sort.Search(len(rest), func(i int) bool { return compare(&rest[i]) > 0 })]
}

// An answer says whether a receive has its message, or a send its receive.
type answer uint8

const (
	perhaps answer = iota
	yes
	no
)

// hasReceive says whether a posted receive takes the message of a send. All receives must have been replayed.
// Messages are received in the order in which they were sent, so those that are left are the last ones. The send's is
// among them if more are left than have been sent after it.
func (p pending) hasReceive(send evidence.Op, from, to int32) answer {
	for _, b := range p.between(send.Comm, from, to) {
		if !b.mayHaveTag(send.Tag) || b.maxLeft <= 0 {
			continue
		}
		if b.tag != evidence.Any && b.minLeft > 0 && uint64(b.minLeft) > send.Later {
			return no
		}
		return perhaps
	}
	return yes
}

// A pattern is what a receive accepts.
type pattern struct {
	comm evidence.CommID
	from int32
	tag  int
}

// A matcher replays the receives and probes of one rank, in the order in which they were posted.
type matcher struct {
	pending pending

	// unattributed counts the receives that have taken a message, where it is not known from which backlog. No
	// backlog's maxLeft can be lowered for those, but they leave less for later receives with the same pattern.
	unattributed map[pattern]int64

	comparisons int
}

// gaveUp reports whether the rank has too many receives to replay. The backlogs' bounds then no longer hold.
func (m *matcher) gaveUp() bool { return m.comparisons > maxComparisons }

// replay lets a receive take its message, or a probe see one. It says whether there is such a message, and returns a
// comm rank that may have sent it. allCounted says whether all possible senders are counted.
func (m *matcher) replay(op evidence.Op, from, to int32, allCounted bool) (hasMessage answer, sender int32) {
	backlogs := m.pending.between(op.Comm, from, to)
	m.comparisons += len(backlogs)
	if m.gaveUp() {
		return perhaps, from
	}

	wanted := pattern{op.Comm, from, op.Tag}
	available := -m.unattributed[wanted]
	candidates := 0
	var last *backlog
	hasMessage = perhaps
	for i := range backlogs {
		b := &backlogs[i]
		if b.maxLeft <= 0 || !b.mayHaveTag(op.Tag) {
			continue
		}
		available += b.maxLeft
		candidates++
		last = b
		if b.minLeft > 0 && b.matchesWholly(op) {
			hasMessage = yes
		}
		if op.Kind == evidence.Receive {
			b.minLeft-- // the message may come from any of the candidates
		}
	}

	switch {
	case available <= 0:
		return no, from
	case op.Kind == evidence.Probe:
		// A probe leaves its message where it is.
	case !allCounted:
		// The receive may have taken an uncounted sender's message, which is in no backlog.
	case candidates == 1 && last.matchesWholly(op):
		last.maxLeft--
	default:
		if m.unattributed == nil {
			m.unattributed = map[pattern]int64{}
		}
		m.unattributed[wanted]++
	}
	return hasMessage, last.From
}

// matchesWholly reports whether a receive accepts all messages of a backlog that may have its tag.
func (b *backlog) matchesWholly(receive evidence.Op) bool {
	return b.tag != evidence.Any || receive.Tag == evidence.Any
}
