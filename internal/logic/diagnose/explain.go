package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

func (s *study) explain() {
	s.describeSetting()
	map[Verdict]func(){
		Running: s.explainRunning, Mismatch: s.explainMismatch, Deadlock: s.explainDeadlock, Straggler: s.explainStragglers,
		Transport: s.explainTransport, Startup: s.explainStartup, Unknown: s.explainUnknown,
	}[s.Verdict]()
	if (s.Verdict == Deadlock || s.Verdict == Mismatch) && !s.Proven {
		s.explainDoubt()
	}
	const mostWarnings = 3
	for _, c := range s.sortedComms() {
		if m := c.mismatch; m != nil && m != s.mismatch && len(s.Warnings) < mostWarnings {
			s.Warnings = append(s.Warnings, fmt.Sprintf("Ranks have made different calls at %s: %s. MPI forbids that, and results may be wrong.",
				m.where(), strings.Join(s.campLines(m), "; ")))
		}
	}
	if s.Verdict != Running && slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Line == 0 && g.Module != "" }) {
		s.advise("For file names and line numbers, compile with -g and do not strip the program. That does not slow it.")
	}
}

func (s *study) find(format string, args ...any) {
	s.Findings = append(s.Findings, fmt.Sprintf(format, args...))
}

func (s *study) advise(format string, args ...any) {
	s.Advice = append(s.Advice, fmt.Sprintf(format, args...))
}

func (s *study) since() string { return words.About(s.Still) }

func (s *study) explainRunning() {
	switch {
	case len(s.ranks) == 0:
		s.Summary = "The job is starting: it has no ranks yet."
	case !s.some(func(r rank) bool { return r.Stage != evidence.BeforeInit && r.Stage != evidence.Exited }):
		s.Summary = "The job is running: no rank has called MPI_Init, so none waits for another."
	case s.some(func(r rank) bool { return r.Moving }) || s.TooSoon:
		s.Summary = "The job is running: its ranks make progress."
	case s.some(func(r rank) bool { return r.Recorded }):
		s.Summary = "The job is running: no rank waits in MPI, although none has made an MPI call for " + s.since() + "."
	default:
		s.Summary = "The job is running: no rank waits in MPI."
	}
}

func (m *mismatch) where() string {
	if m.past && m.number > 2 {
		return fmt.Sprintf("one of the collectives #%d to #%d on %s", m.number/2+1, m.number, commName(m.comm))
	}
	return fmt.Sprintf("collective #%d on %s", m.number, commName(m.comm))
}

func (s *study) campLines(m *mismatch) (lines []string) {
	const most = 4
	for _, c := range m.camps[:min(len(m.camps), most)] {
		if m.past {
			lines = append(lines, words.Ranks(c.ranks)+[]string{" made one call", " made another"}[min(len(lines), 1)])
			continue
		}
		place := c.Location
		for n := range c.ranks.All() {
			if s.ranks[n].isAt(m) && s.ranks[n].Location.Line > 0 && len(s.ranks[n].Waits) > 0 && s.ranks[n].Waits[0].Call == c.Call {
				place = s.ranks[n].Location
				break
			}
		}
		call := withArguments(c.Call, arguments(m.comm, evidence.Op{Bytes: c.Bytes}, int32(c.Root)))
		lines = append(lines, words.Ranks(c.ranks)+" called "+call+at(place))
	}
	if len(m.camps) > most {
		lines = append(lines, fmt.Sprintf("other ranks made %d further kinds of call", len(m.camps)-most))
	}
	return lines
}

func (s *study) explainMismatch() {
	m := s.mismatch
	s.Summary = fmt.Sprintf("The job is stuck, and the program is at fault: %s made a different call from the others, at %s.", words.Ranks(s.Culprits), m.where())
	if s.Culprits.Len() > m.camps[0].ranks.Len() && s.Culprits.Intersect(m.camps[0].ranks) != nil {
		s.Summary = fmt.Sprintf("The job is stuck, and the program is at fault: %s made different calls at %s.", words.Ranks(s.Culprits), m.where())
	}
	for _, line := range s.campLines(m) {
		s.find("%s.", words.Capital(line))
	}
	switch other := m.camps[1]; {
	case m.sizeOnly:
		s.advise("Give every rank the same count and type in that call. Print the count on each rank to find where they part.")
	case !m.past && other.Call == m.camps[0].Call:
		s.advise("Give every rank the same root in that call.")
	default:
		s.advise("Every rank of a communicator must make the same collective calls, in the same order. Look before these lines for an if, a loop bound or an early return that depends on the rank or on its data.")
	}
}

func (s *study) explainDeadlock() {
	stuck := "The job is deadlocked"
	if !s.Proven {
		stuck = "The job looks deadlocked"
	} else if s.some(func(r rank) bool { return r.Moving || r.busy() }) {
		stuck = "Part of the job is deadlocked"
	}
	switch {
	case s.Cycle == nil:
		waiting := s.where(func(n int32, r rank) bool { return s.stuck[n] && !r.finished() })
		s.Summary = fmt.Sprintf("%s: %s for %s, which %s already reached MPI_Finalize.", stuck, verb(waiting, "waits", "wait"), words.Ranks(s.Culprits), words.Plural(s.Culprits.Len(), "has", "have"))
		s.advise("A call is missing on %s, or there is one too many on the ranks that wait. Compare their loop bounds and conditions, and look for an early exit.", words.Ranks(s.Culprits))
	case s.Culprits.Len() == 1:
		s.Summary = fmt.Sprintf("%s: %s waits for itself.", stuck, words.Ranks(s.Culprits))
		s.advise("Check the rank that the call names. To exchange with itself, a rank needs MPI_Sendrecv or a nonblocking call.")
	default:
		s.Summary = fmt.Sprintf("%s: %s wait for each other.", stuck, words.Ranks(s.Culprits))
		s.explainCycle()
	}
	if misses := s.nearMisses(); misses != nil {
		s.Findings, s.Advice = append(s.Findings, misses...), []string{"Make the send and the receive agree on ranks, tag and communicator."}
	}
}

func (s *study) explainCycle() {
	const most = 6
	if len(s.Cycle) > 2 {
		text := fmt.Sprintf("Rank %d waits for rank %d", s.Cycle[0], s.Cycle[1])
		for _, n := range s.Cycle[2:min(len(s.Cycle), most)] {
			text += fmt.Sprintf(", which waits for rank %d", n)
		}
		if len(s.Cycle) > most {
			s.find("%s, and so on round %d ranks.", text, len(s.Cycle))
		} else {
			s.find("%s, which waits for rank %d.", text, s.Cycle[0])
		}
	}
	receives := 0
	for _, n := range s.Cycle {
		i := s.unmatched[n]
		if i < 0 {
			continue
		}
		op := s.ranks[n].Posted[i]
		if op.Kind == evidence.Send {
			s.find("Rank %d's %s of %s cannot end until the receive is posted. Libraries buffer only small messages, so this code may have worked while they were smaller.",
				n, op.Call, words.Bytes(max(0, op.Bytes)))
		}
		if op.Kind.IsSend() {
			s.advise("Post the receive first, with MPI_Irecv, or exchange with MPI_Sendrecv.")
			return
		}
		receives++
	}
	if receives == len(s.Cycle) {
		s.advise("Each of these ranks receives before it sends. Have one send first, or use MPI_Sendrecv, or MPI_Irecv with a later MPI_Wait.")
	} else {
		s.advise("These ranks make their calls in different orders. Have all make them in one order, and finish an exchange of messages before the next collective.")
	}
}

func (s *study) explainStragglers() {
	doing := s.Groups[0].Doing
	if slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Role == Culprit && g.Doing != doing }) {
		doing = "busy elsewhere"
	}
	s.Summary = fmt.Sprintf("The job waits for %s, which %s %s. No rank has made progress in MPI for %s.", words.Ranks(s.Culprits), words.Plural(s.Culprits.Len(), "is", "are"), doing, s.since())
	if s.some(func(r rank) bool { return r.waits() && !r.Recorded }) {
		s.Summary = fmt.Sprintf("The job seems to wait for %s, which %s %s. The others have stayed in one MPI call for the %s that they were watched.",
			words.Ranks(s.Culprits), words.Plural(s.Culprits.Len(), "is", "are"), doing, s.since())
	}
	n := s.Culprits[0].Lo
	r, host := s.ranks[n], s.Hosts[s.ranks[n].host]
	switch activity := r.Activity; {
	case activity == evidence.Stopped:
		s.advise("Resume rank %d. On %s, run: kill -CONT %s", n, host.Name, pidOf(host, n))
	case activity == evidence.Debugged:
		s.advise("Continue or quit the debugger that is attached to rank %d, on %s.", n, host.Name)
	case activity == evidence.OnStdin:
		s.advise("It waits for input. Type it, or give the job a file: rankrun ... <input")
	case activity == evidence.OnStdout:
		s.advise("Nothing reads the job's output. Look for a pager, a paused terminal (Ctrl-Q resumes it) or a full disk.")
	case activity == evidence.InIO || s.state[n] == inFile:
		s.advise("Check the file system or device that it uses, on %s. If a large file is being read or written, the job is only slow.", host.Name)
	case activity == evidence.OnLock:
		s.advise("Look at that line for a lock that is never released, or a thread that never ends.")
	default:
		s.advise("If that work is meant to take this long, the job is only slow. If not, look at that line for a loop that never ends. Run rankrun why again to see whether the line changes.")
	}
}

func pidOf(h evidence.Host, n int) string {
	if i := h.Ranks.Intersect(idset.Range(0, n)).Len() - 1; i >= 0 && i < len(h.Pids) {
		return fmt.Sprint(h.Pids[i])
	}
	return "PID"
}

func (s *study) explainTransport() {
	hosts := s.hostsOf(s.Culprits)
	if !s.some(func(r rank) bool { return !r.finished() }) {
		s.Summary = "The job is stuck in MPI_Finalize, which every rank has called: suspect the MPI library or the network, not the program."
		if strings.Contains(s.Library, "MPICH") {
			s.advise("MPICH before 4.2 can hang there when UCX uses TCP. Use a newer one.")
		}
		s.advise("The program's work is done, so it is most likely safe to end the job. Check first that its output files are whole.")
		return
	}
	s.Summary = fmt.Sprintf("The job has stood still for %s, although %s made matching calls: suspect the network or the MPI library, not the program.", s.since(), verb(s.Culprits, "has", "have"))
	var largest int64
	var first evidence.Op
	for n := range s.Culprits.All() {
		for _, op := range s.ranks[n].Posted {
			if largest = max(largest, op.Bytes); op.Kind.IsCollective() && first.Number == 0 {
				first = op
			}
		}
	}
	if largest >= bulky {
		s.find("A transfer of %s is under way, so the job may only be slow.", words.Bytes(largest))
	}
	if len(s.Hosts) > 1 {
		if len(hosts) < len(s.Hosts) { // a rank that has gone on may have sent what has not arrived
			hosts = append(hosts, "the job's other hosts")
		}
		s.advise("Check the network between %s: firewalls, an interface that is down, different MTUs.", words.List(hosts))
	}
	if c := s.comms[first.Comm]; c != nil {
		s.explainRunAhead(c, first)
	}
	s.advise("Try another version of the MPI library, or another of its transports. Give its maintainers this report.")
}

func (s *study) explainRunAhead(c *comm, op evidence.Op) {
	ahead := slices.MaxFunc(c.distinct, func(a, b *evidence.Members) int { return int(int64(a.Count - b.Count)) }).Count
	switch {
	case slices.ContainsFunc(c.distinct, func(m *evidence.Members) bool { _, ok := runAt(m, op.Number); return !ok }):
		s.find("Every member has begun collective #%d, but some are so far on that their call can no longer be compared.", op.Number)
	case hasCounts(op):
		s.find("Every member has begun collective #%d on %s, with the same call and root. The counts of %s are not on record, so check first that they agree.", op.Number, commName(c), op.Call)
	default:
		s.find("Every member has begun collective #%d on %s, with the same call, root and size.", op.Number, commName(c))
	}
	if ahead > op.Number {
		s.find("Some ranks are already at #%d. That is allowed: a rank may leave %s before the others do.", ahead, op.Call)
		s.advise("If the network is sound, keep ranks from running ahead, with no rebuild: rankrun --sync-collectives 1 ...")
	}
}

func (s *study) explainStartup() {
	waiting := s.where(func(_ int32, r rank) bool { return r.Stage == evidence.InInit })
	if s.Culprits == nil {
		s.Summary = fmt.Sprintf("The job has not started: all ranks have called MPI_Init, and %s not returned from it.", verb(waiting, "has", "have"))
		s.advise("A large or oversubscribed job may only be slow to start. Otherwise suspect the network between the hosts, or the MPI library's set-up.")
		return
	}
	s.Summary = fmt.Sprintf("The job has not started: %s in MPI_Init for %s, which %s not called it.",
		verb(waiting, "waits", "wait"), words.Ranks(s.Culprits), words.Plural(s.Culprits.Len(), "has", "have"))
	s.advise("Look at what %s before MPI_Init, in the program or in a script around it. A slow file system can also hold up the loading of a program.", verb(s.Culprits, "does", "do"))
}

func (s *study) explainUnknown() {
	if silent := s.silent(); silent != nil {
		s.Summary = fmt.Sprintf("The cause cannot be told, because nothing is known of %s.", words.Ranks(silent))
		s.advise("Check that the hosts of those ranks are up, and not suspended or overloaded.")
		return
	}
	s.Summary = "The job's ranks wait in MPI, and the evidence cannot say why."
	if !slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Call == "" }) {
		s.Summary = "Every rank waits in MPI, and none is computing. The evidence cannot say why."
	}
	if s.Culprits != nil {
		s.find("%s not where most ranks are, which makes that the place to look first.", words.Capital(verb(s.Culprits, "is", "are")))
	}
	if s.some(func(r rank) bool { return r.Stage == evidence.InFinalize }) {
		s.find("One candidate: a rank that is in MPI_Finalize has skipped a call that the others wait for.")
	}
	if s.some(rank.waitsWithCounts) {
		s.find("One candidate: the ranks' counts in a collective do not agree. They are not on record.")
	}
	s.find("The candidates are a deadlock (a send that is missing or has another tag, calls in different orders, or locks on windows), a collective that some ranks skip, and a fault of the network or the MPI library.")
	if s.some(func(r rank) bool { return !r.Recorded }) {
		if s.Still < 10*time.Second {
			s.find("The ranks were watched only briefly. If they are somewhere else when you ask again, the job is only slow.")
		}
		s.advise("Compare the lines above: does each receive have its send, and does every rank reach the same collective?")
		s.advise("Run the job under rankrun with its recorder, which tells these apart.")
	} else {
		s.advise("The recorder does not follow whom these calls wait for. Compare the lines above, and each rank's last calls.")
	}
}
