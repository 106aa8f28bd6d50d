package diagnose

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A batch is the messages on one channel that have been sent and not received.
type batch struct {
	evidence.Channel
	tag             int   // evidence.Any if they have several
	atLeast, atMost int64 // are left, once the receives that are posted have taken theirs
}

// mail is all batches, in the order of their channels.
type mail []batch

// collectMail also returns the communicators on which more has been received than sent, which shows that sends were missed.
func collectMail(w *world) (m mail, leaky map[evidence.CommID]bool) {
	var flows []evidence.Flow
	for _, h := range w.Hosts {
		flows = append(flows, h.Flows...)
	}
	slices.SortFunc(flows, func(a, b evidence.Flow) int { return a.Compare(b.Channel) })
	leaky = map[evidence.CommID]bool{}
	for len(flows) > 0 {
		f := flows[0]
		for flows = flows[1:]; len(flows) > 0 && flows[0].Channel == f.Channel; flows = flows[1:] {
			f.Tally = f.Plus(1, flows[0].Tally)
		}
		switch c := w.comms[f.Comm]; {
		case f.Tally == evidence.Tally{} || !c.counted(f.From) || !c.counted(f.To):
		case f.Count <= 0:
			leaky[f.Comm] = true
		default:
			tag, same := f.Tag()
			if !same {
				tag = evidence.Any
			}
			m = append(m, batch{f.Channel, tag, f.Count, f.Count})
		}
	}
	return m, leaky
}

// to returns the batches that lead to a place, from one other or from evidence.Any.
func (m mail) to(comm evidence.CommID, to, from int32) mail {
	order := func(i int) int {
		if order := cmp.Or(cmp.Compare(m[i].Comm, comm), cmp.Compare(m[i].To, to)); order != 0 || from == evidence.Any {
			return order
		}
		return cmp.Compare(m[i].From, from)
	}
	m = m[sort.Search(len(m), func(i int) bool { return order(i) >= 0 }):]
	if from != evidence.Any {
		m = m[:min(len(m), evidence.Buckets)]
	}
	return m[:sort.Search(len(m), func(i int) bool { return order(i) > 0 })]
}

func (b *batch) mayHave(tag int) bool {
	return tag == evidence.Any || b.tag == tag || b.tag == evidence.Any && int32(tag%evidence.Buckets) == b.Bucket
}

// An answer is whether a receive has its message, or a send its receive.
type answer uint8

const (
	perhaps answer = iota
	yes
	no
)

// A pattern is what a receive accepts.
type pattern struct {
	comm evidence.CommID
	from int32
	tag  int
}

// A sorter lets one rank's receives take their messages, in the order in which they were posted.
type sorter struct {
	mail
	undecided map[pattern]int64 // receives that have taken a message from one of several batches
	looked    int               // at batches, which has a bound
}

const mostLooks = 1 << 24

// take also returns a place that the message may be from. Unless all possible senders
// are counted, the receive may have taken a message that is in no batch.
func (s *sorter) take(op evidence.Op, to, from int32, allCounted bool) (_ answer, sender int32) {
	batches, wanted := s.to(op.Comm, to, from), pattern{op.Comm, from, op.Tag}
	if s.looked += len(batches); s.looked > mostLooks {
		return perhaps, from
	}
	var last *batch
	available, sources, sure := -s.undecided[wanted], 0, false
	for i := range batches {
		if b := &batches[i]; b.atMost > 0 && b.mayHave(op.Tag) {
			available, sources, last = available+b.atMost, sources+1, b
			if sure = sure || b.atLeast > 0 && (b.tag != evidence.Any || op.Tag == evidence.Any); op.Kind == evidence.Receive {
				b.atLeast--
			}
		}
	}
	switch {
	case available <= 0:
		return no, from
	case op.Kind == evidence.Probe || !allCounted:
	case sources == 1 && (last.tag != evidence.Any || op.Tag == evidence.Any):
		last.atMost--
	default:
		if s.undecided == nil {
			s.undecided = map[pattern]int64{}
		}
		s.undecided[wanted]++
	}
	if sure {
		return yes, last.From
	}
	return perhaps, last.From
}

// isTaken tells of a send, once all receives have taken their messages. Messages are taken in order, so those that are left are the last.
func (m mail) isTaken(op evidence.Op, from, to int32) answer {
	for _, b := range m.to(op.Comm, to, from) {
		switch {
		case !b.mayHave(op.Tag) || b.atMost <= 0:
		case b.tag != evidence.Any && b.atLeast > 0 && uint64(b.atLeast) > op.Later:
			return no
		default:
			return perhaps
		}
	}
	return yes
}
