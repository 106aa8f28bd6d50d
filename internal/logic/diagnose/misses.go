package diagnose

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// nearMisses names messages that nobody receives, and that all but fit a receive that waits.
func (s *study) nearMisses() (findings []string) {
	const most = 3
	looks := 0
	for n, r := range s.ranks {
		i := int(s.unmatched[n])
		if i < 0 || !s.stuck[n] || r.Posted[i].Kind.IsSend() || isWindow(s.comms[r.Posted[i].Comm]) {
			continue
		}
		if looks += len(s.mail); len(findings) == most || looks > mostLooks && looks > len(s.mail) {
			break
		}
		for _, b := range s.mail {
			if text := s.nearMiss(int32(n), r.Posted[i], r.peer(i), b); text != "" && !slices.Contains(findings, text) {
				findings = append(findings, text)
				break
			}
		}
	}
	return findings
}

// nearMiss returns "" unless the batch differs in one way alone from what rank n waits for.
func (s *study) nearMiss(n int32, op evidence.Op, from int32, b batch) string {
	wanted, used := s.comms[op.Comm], s.comms[b.Comm]
	sender, receiver := used.rankOf(b.From), used.rankOf(b.To)
	if b.atLeast <= 0 || isWindow(used) {
		return ""
	}
	sameComm, sameTag := wanted == used, b.mayHave(op.Tag)
	sameSender := wanted.rankOf(from) == sender || from == evidence.Any
	switch {
	case receiver == n && sameComm && sameSender && b.tag == evidence.Any:
		return fmt.Sprintf("The tags differ: rank %d waits for tag %d, and rank %d has sent it messages with other tags.", n, op.Tag, sender)
	case receiver == n && sameComm && sameSender && !sameTag:
		return fmt.Sprintf("The tags differ: rank %d waits for tag %d, and rank %d has sent it a message with tag %d.", n, op.Tag, sender, b.tag)
	case receiver == n && sameSender && sameTag && !sameComm:
		return fmt.Sprintf("The communicators differ: rank %d waits on %s, and rank %d has sent its message on %s.", n, commName(wanted), sender, commName(used))
	case receiver == n && sameComm && sameTag && from != evidence.Any && !s.isAwaitedLater(sender):
		return fmt.Sprintf("The source may be wrong: rank %d waits for %s, and has a message with that tag from rank %d.", n, peerName(wanted, from), sender)
	case receiver != n && sameComm && sameTag && wanted.rankOf(from) == sender && s.ranks[receiver].finished():
		return fmt.Sprintf("The destination may be wrong: rank %d waits for rank %d, which has sent a message with that tag to rank %d, where it was never received.", n, sender, receiver)
	}
	return ""
}

// isAwaitedLater reports whether a sender's message may just have come early, as one of many to a rank that takes them in turn.
func (s *study) isAwaitedLater(sender int32) bool {
	return len(s.ranks) > 3 && !s.Culprits.Has(int(sender))
}
