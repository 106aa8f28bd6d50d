package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the sentences that bear a verdict out, and the warnings about mismatches that it is not about.

// These keep a report short.
const (
	maxVariantsShown   = 4
	maxCycleRanksShown = 6
	maxWarnings        = 3
)

func (e explainer) findings() (findings []string) {
	switch e.Verdict {
	case Mismatch:
		findings = e.mismatchFindings()
	case Straggler:
		findings = e.stragglerFindings()
	case Deadlock:
		findings = e.deadlockFindings()
	case Transport:
		findings = e.transportFindings()
	case Unknown:
		findings = e.unknownFindings()
	}
	if e.Shift != nil {
		findings = append(findings, shiftFinding(e.Shift))
	} else if parting := e.partingFinding(); parting != "" && e.Verdict != Running {
		findings = append(findings, parting)
	}
	if e.Repeats != nil {
		findings = append(findings, repeatsFinding(e.Repeats))
	}
	if e.Doubt != nil {
		findings = append(findings, doubtFinding(e.Doubt))
	}
	return findings
}

func (e explainer) mismatchFindings() (findings []string) {
	if e.Cause == verdict.ConcurrentCollectives {
		return nil
	}
	for _, phrase := range e.variantPhrases(e.Mismatch) {
		findings = append(findings, words.Capital(phrase)+".")
	}
	return findings
}

func shiftFinding(s *verdict.Shift) string {
	one, other := partingOf(s.Path, s.OthersPath)
	further := ""
	if s.Extra > 1 {
		further = ", and then " + words.Count(int(s.Extra-1), "further collective")
	}
	return fmt.Sprintf("As collective #%d on %s, %s called %s from %s%s. %s skipped that, and went on to the call "+
		"from %s. The library has matched those two calls, so the results since then may be wrong.",
		s.Number, commName(s.Comm), words.Ranks(s.Makers), cmp.Or(s.Call, "MPI"), one, further,
		words.Capital(words.Ranks(s.Others)), other)
}

func repeatsFinding(r *verdict.Repeats) string {
	return fmt.Sprintf("%s called %s %d times in a row%s, but %s only %s.",
		words.Capital(ranksAndVerb(r.Waiting, "has", "have")), r.Run.Call, r.Times, atLine(r.Run.Location),
		words.Ranks(r.Absent), words.Plural(int(r.TimesLess), "once", fmt.Sprint(r.TimesLess, " times")))
}

// stragglerFindings names the rank that holds the file lock which the first culprit waits for.
func (e explainer) stragglerFindings() []string {
	rank := e.Ranks[e.Culprits[0].Lo]
	if rank.Resource.Holder == 0 {
		return nil
	}
	holder, isRank := e.RankOfPid(rank.Host, rank.Resource.Holder)
	if !isRank {
		return []string{fmt.Sprintf("The lock on %s is held by the process %d on %s, which is not a rank of this job.",
			rank.Resource.Name, rank.Resource.Holder, e.Hosts[rank.Host].Name)}
	}
	i := slices.IndexFunc(e.groups, func(g Group) bool { return g.Ranks.Has(holder) })
	doing := e.groups[i].Doing
	return []string{fmt.Sprintf("Rank %d holds the lock on %s, and is %s.", holder, rank.Resource.Name, doing)}
}

func (e explainer) warnings() (warnings []string) {
	for _, m := range e.OtherMismatches[:min(len(e.OtherMismatches), maxWarnings)] {
		warnings = append(warnings, fmt.Sprintf(
			"Ranks have made different calls at %s: %s. MPI forbids that, and results may be wrong.",
			mismatchName(m), strings.Join(e.variantPhrases(m), "; ")))
	}
	for _, s := range e.Skipped[:min(len(e.Skipped), maxWarnings-len(warnings))] {
		warnings = append(warnings, skippedWarning(s))
	}
	return warnings
}

func skippedWarning(s *verdict.SkippedCollective) string {
	call := "it"
	if s.Run.Call != "" {
		call = s.Run.Call + variantPlace(s.Run.Location)
	}
	return fmt.Sprintf("Not all ranks have made collective #%d on %s: %s called %s, and %s ended without that call. "+
		"MPI forbids that, and results may be wrong.", s.Number, commName(s.Comm), words.Ranks(s.Ahead), call,
		words.Ranks(s.Behind))
}

// variantPhrases says which ranks have made which call at a mismatch.
func (e explainer) variantPhrases(m *verdict.CollectiveMismatch) (phrases []string) {
	for i, v := range m.Variants[:min(len(m.Variants), maxVariantsShown)] {
		switch ranks := words.Ranks(v.Ranks); {
		case !m.OffRecord:
			parts := arguments(m.Comm, evidence.Op{Bytes: v.Bytes}, int32(v.Root))
			if other := m.Variants[max(0, 1-i)]; differInOperands(v, other) {
				parts = append(parts, operandsText(v))
			}
			phrases = append(phrases, ranks+" called "+withArguments(v.Call, parts)+variantPlace(e.LocationOf(m, v)))
		case i == 0:
			phrases = append(phrases, ranks+" made one call")
		default:
			phrases = append(phrases, ranks+" made another")
		}
	}
	if more := len(m.Variants) - maxVariantsShown; more > 0 {
		phrases = append(phrases, fmt.Sprintf("other ranks made %d further kinds of call", more))
	}
	return phrases
}

// differInOperands is false for calls of different names, which need nothing more to tell them apart.
func differInOperands(a, b verdict.Variant) bool {
	differ := func(one, other string) bool { return one != other && one != "" && other != "" }
	return a.Call == b.Call && (differ(a.Operator, b.Operator) || differ(string(a.Numbers), string(b.Numbers)))
}

func operandsText(v verdict.Variant) string {
	if v.Operator != "" && v.Numbers != "" {
		return v.Operator + " of " + string(v.Numbers)
	}
	return v.Operator + string(v.Numbers)
}

// variantPlace also names the function, since the ranks may have left it long ago and it is then in no stack.
func variantPlace(f evidence.Frame) string {
	if f.Line > 0 && f.Function != "" && f.Function != "main" && !strings.HasPrefix(f.Function, "<") {
		return atLine(f) + ", in " + f.Function
	}
	return atPlace(f)
}

func (e explainer) deadlockFindings() (findings []string) {
	d := e.Deadlock
	findings = e.causeFindings()
	if len(d.Cycle) > 2 && findings == nil {
		findings = append(findings, cycleFinding(d.Cycle))
	}
	if e.Cause == verdict.CycleWithSend && d.Send.Kind == evidence.Send {
		findings = append(findings, fmt.Sprintf("Rank %d's %s of %s cannot end until the receive is posted. "+
			"Libraries buffer only small messages, so this code may have worked while they were smaller.",
			d.Sender, d.Send.Call, words.Bytes(max(0, d.Send.Bytes))))
	}
	for _, miss := range d.NearMisses {
		findings = append(findings, e.nearMissFinding(miss))
	}
	return findings
}

// causeFindings states the mistake behind a deadlock, if one has been found.
func (e explainer) causeFindings() (findings []string) {
	switch d := e.Deadlock; e.Cause {
	case verdict.DifferentCommunicators:
		for _, g := range d.WaitersByComm[:min(len(d.WaitersByComm), maxVariantsShown)] {
			findings = append(findings, fmt.Sprintf("%s in %s on %s.",
				words.Capital(ranksAndVerb(g.Ranks, "waits", "wait")), g.Op.Call, commName(e.Comms[g.Op.Comm])))
		}
	case verdict.RequestNotStarted:
		findings = []string{fmt.Sprintf("Rank %d has made a persistent request with %s%s, for %s, but has never "+
			"started it.", d.Unstarted.Rank, d.Unstarted.Call, atLine(d.Unstarted.Location), tagName(d.Unstarted.Tag))}
	case verdict.WildcardTookMessage:
		t := d.WildcardMatch
		findings = []string{fmt.Sprintf("Rank %d has sent its message already. Rank %d's earlier %s from "+
			"MPI_ANY_SOURCE%s has probably taken it, and the message from rank %d has not been received.",
			t.Sender, t.Wildcard.Rank, t.Wildcard.Call, atLine(t.Wildcard.Location), t.OtherSender)}
	case verdict.WindowLockHeld:
		part := "all parts"
		if d.Lock.Target >= 0 {
			part = fmt.Sprintf("rank %d's part", d.Lock.Target)
		}
		findings = []string{fmt.Sprintf("Rank %d has locked %s of the window%s, and has not unlocked it. "+
			"Rank %d waits for that lock.", d.Lock.Holder, part, atLine(d.Lock.Lock.Location), d.Lock.Waiter)}
	}
	return findings
}

func cycleFinding(cycle []int) string {
	text := fmt.Sprintf("Rank %d waits for rank %d", cycle[0], cycle[1])
	for _, n := range cycle[2:min(len(cycle), maxCycleRanksShown)] {
		text += fmt.Sprintf(", which waits for rank %d", n)
	}
	if len(cycle) > maxCycleRanksShown {
		return fmt.Sprintf("%s, and so on round %d ranks.", text, len(cycle))
	}
	return fmt.Sprintf("%s, which waits for rank %d.", text, cycle[0])
}

func (e explainer) nearMissFinding(miss verdict.NearMiss) string {
	message, c := miss.Message, e.Comms[miss.Receive.Comm]
	sentAt := atLine(message.SentAt)
	switch miss.Difference {
	case verdict.WrongTag:
		sent := fmt.Sprint("a message with tag ", message.Tag)
		if message.Tag == evidence.Any {
			sent = "messages with other tags"
		}
		return fmt.Sprintf("The tags differ: rank %d waits for tag %d, and rank %d has sent it %s%s.",
			miss.Rank, miss.Receive.Tag, message.Sender, sent, sentAt)
	case verdict.WrongComm:
		return fmt.Sprintf("The communicators differ: rank %d waits on %s, and rank %d has sent its message%s on %s.",
			miss.Rank, commName(c), message.Sender, sentAt, commName(e.Comms[message.Comm]))
	case verdict.WrongSource:
		return fmt.Sprintf("The source may be wrong: rank %d waits for %s, "+
			"and has a message with that tag from rank %d%s.",
			miss.Rank, peerName(c, miss.Source), message.Sender, sentAt)
	}
	return fmt.Sprintf("The destination may be wrong: rank %d waits for rank %d, "+
		"which has sent a message with that tag to rank %d%s, where it was never received.",
		miss.Rank, message.Sender, message.Receiver, sentAt)
}

func (e explainer) transportFindings() (findings []string) {
	if bytes := e.Transport.LargeTransfer; bytes > 0 {
		findings = append(findings,
			fmt.Sprintf("A transfer of %s is under way, so the job may only be slow.", words.Bytes(bytes)))
	}
	c := e.Transport.Collective
	if c == nil {
		return findings
	}
	text := fmt.Sprint("Every member has begun collective #", c.Op.Number)
	switch comm := commName(e.Comms[c.Op.Comm]); c.Compared {
	case verdict.NotCompared:
		text += ", but some are so far on that their call can no longer be compared."
	case verdict.SameExceptCounts:
		text += fmt.Sprintf(" on %s, with the same call and root. "+
			"The counts of %s are not on record, so check first that they agree.", comm, c.Op.Call)
	case verdict.SameInAll:
		text += fmt.Sprintf(" on %s, with the same call, root and size.", comm)
	}
	findings = append(findings, text)
	if c.HasRanksAhead() {
		findings = append(findings, fmt.Sprintf("Some ranks are already at #%d. "+
			"That is allowed: a rank may leave %s before the others do.", c.Furthest, c.Op.Call))
	}
	return findings
}

func (e explainer) unknownFindings() (findings []string) {
	const briefWatch = 10 * time.Second
	if e.Cause == verdict.RanksNotSeen || e.Cause == verdict.StuckInOwnCall {
		return nil
	}
	if e.Culprits != nil {
		findings = append(findings, words.Capital(ranksAndVerb(e.Culprits, "is", "are"))+
			" not where most ranks are, which makes that the place to look first.")
	}
	switch e.Cause {
	case verdict.StuckInOtherLibrary:
		return append(findings, "rankrun records only the calls of MPI, so it cannot show which ranks these calls "+
			"wait for.")
	case verdict.NoRankWorks:
		return findings
	}
	if e.Unknown.MayHaveSkippedCall {
		findings = append(findings,
			"One candidate: a rank that is in MPI_Finalize has skipped a call that the others wait for.")
	}
	if e.Unknown.CountsMayDisagree {
		findings = append(findings,
			"One candidate: the ranks' counts in a collective do not agree. They are not on record.")
	}
	findings = append(findings, "The candidates are a deadlock "+
		"(a send that is missing or has another tag, calls in different orders, or locks on windows), "+
		"a collective that some ranks skip, and a fault of the network or the MPI library.")
	if e.Cause == verdict.RanksNotRecorded && e.Still < briefWatch {
		findings = append(findings, "The ranks were watched only briefly. "+
			"If they are somewhere else when you ask again, the job is only slow.")
	}
	return findings
}

// doubtFinding says why a verdict is not proven.
func doubtFinding(d *verdict.Doubt) string {
	ranks := func(singular, plural string) string { return ranksAndVerb(d.Ranks, singular, plural) }
	var reason string
	switch d.Reason {
	case verdict.MayStopPolling:
		reason = ranks("polls", "poll") + " in a loop, and might give up"
	case verdict.HasOtherThreads:
		reason = ranks("has", "have") + " other threads, which may yet call MPI"
	case verdict.MayBeInCleanUp:
		reason = words.Ranks(d.Ranks) + " may be running a clean-up function inside MPI_Finalize"
	case verdict.HasAlarmHandler:
		reason = ranks("has", "have") + " a handler for SIGALRM, which may end the wait"
	case verdict.NotSeenInLibrary:
		reason = ranks("was", "were") + " not seen waiting inside the MPI library, and may be running other code"
	case verdict.DataInTransit:
		reason = ranks("has data on its way", "have data on their way") + " through the network"
	case verdict.StackNotTaken:
		reason = ranks("has not had its stack", "have not had their stacks") + " looked at"
	case verdict.MayBeSlow:
		reason = ranks("is in a call", "are in calls") + " that MPI may end without the other ranks, " +
			"and a slow network or library may be holding " + words.Plural(d.Ranks.Len(), "it", "them") + " up"
	case verdict.HasOtherGoroutines:
		reason = ranks("has", "have") + " another goroutine, a timer or a context, which may yet end the wait"
	case verdict.WatchedTooBriefly:
		reason = "some ranks have not been watched for long enough. Ask again in a moment"
	case verdict.LockNotOnRecord:
		reason = "the MPI library does not show to which rank it has granted a lock"
	case verdict.LibraryMayMatch:
		return "It is not proven that the job cannot go on, since a library may match calls that MPI forbids it to."
	}
	return "This is not proven: " + reason + "."
}
