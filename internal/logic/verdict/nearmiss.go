package verdict

import "github.com/rankrun/rankrun/internal/model/evidence"

// This file finds messages that nobody receives, and that were probably meant for a stuck receive.

// A NearMiss is an unreceived message that differs in one way alone from what a stuck receive waits for.
type NearMiss struct {
	Difference Difference

	Rank    int // that waits
	Receive evidence.Op
	Source  int32 // the comm rank that the receive names, or evidence.Any

	Message Message
}

// A Message stands for the messages on one channel that have been sent and not received.
type Message struct {
	Sender, Receiver int // ranks of the world
	Comm             evidence.CommID
	Tag              int            // evidence.Any if they have several
	SentAt           evidence.Frame // if that is known
}

// A Difference is what keeps a message from matching a receive.
type Difference int

// The differences.
const (
	noNearMiss Difference = iota
	WrongTag
	WrongComm
	WrongSource
	WrongDestination
)

const maxNearMisses = 3

// findNearMisses returns at most one near miss for each stuck rank. Each rank takes a pass over all pending
// messages, so in a large job only the first few ranks are tried.
func (r *Result) findNearMisses() (misses []NearMiss) {
	pending := r.waits.pending
	comparisons := 0
	for n, rank := range r.Ranks {
		i := int(r.waits.unmatched[n])
		if i == none || !r.stuck[n] {
			continue
		}
		op := rank.Posted[i]
		if op.Kind.IsSend() || r.Comms[op.Comm].IsWindow() {
			continue
		}
		isFirstPass := comparisons == 0
		comparisons += len(pending)
		if len(misses) == maxNearMisses || comparisons > maxComparisons && !isFirstPass {
			break
		}
		if miss, found := r.nearMissOf(int32(n), op, rank.peer(i)); found {
			misses = append(misses, miss)
		}
	}
	return misses
}

// nearMissOf returns the first pending message that nearly matches a receive of rank n.
func (r *Result) nearMissOf(n int32, receive evidence.Op, source int32) (NearMiss, bool) {
	expectedSender := r.Comms[receive.Comm].WorldRank(source)
	for i := range r.waits.pending {
		b := &r.waits.pending[i]
		if b.minLeft <= 0 {
			continue // another receive may take it
		}
		c := r.Comms[b.Comm]
		sender, receiver := c.WorldRank(b.From), c.WorldRank(b.To)
		sameComm := b.Comm == receive.Comm
		sameTag := b.mayHaveTag(receive.Tag)
		sameSender := sender == expectedSender || source == evidence.Any

		difference := noNearMiss
		switch {
		case receiver != n:
			if sameComm && sameTag && sender == expectedSender && r.Ranks[receiver].isFinished() {
				difference = WrongDestination
			}
		case sameComm && sameSender && (b.tag == evidence.Any || !sameTag):
			difference = WrongTag
		case !sameComm && sameSender && sameTag:
			difference = WrongComm
		case sameComm && sameTag && source != evidence.Any && !r.mayHaveSentEarly(sender):
			difference = WrongSource
		}
		if difference != noNearMiss && !c.IsWindow() {
			message := Message{Sender: int(sender), Receiver: int(receiver), Comm: b.Comm, Tag: b.tag}
			message.SentAt = r.sentAt(message)
			miss := NearMiss{Difference: difference, Rank: int(n), Receive: receive, Source: source, Message: message}
			return miss, true
		}
	}
	return NearMiss{}, false
}

// sentAt returns the location of the sender's latest send that fits a message.
func (r *Result) sentAt(m Message) evidence.Frame {
	if m.Sender == none {
		return evidence.Frame{}
	}
	send, _ := lastCall(r.recentCalls(int32(m.Sender)), func(call evidence.Call) bool {
		return r.isSendTo(call, m.Comm, int32(m.Receiver)) && call.Tag == m.Tag
	})
	return send.Location
}

// mayHaveSentEarly reports whether a sender's message may be correct and just not due yet, as when one rank receives
// from many in turn. That is taken to be so for a sender that is no culprit, unless the job is tiny.
func (r *Result) mayHaveSentEarly(sender int32) bool {
	return len(r.Ranks) > 3 && !r.Culprits.Has(int(sender))
}
