package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file turns the diagnosis of a job's last snapshot into that of its end.

// addEnd keeps the verdict on a job that was stuck when it was ended, and on a mismatch over which it has aborted.
// Those say more than the way in which it has ended.
func (d *Diagnosis) addEnd(w *verdict.World) {
	end, cause := w.End, w.CauseOfEnd()
	wasStuck := d.Verdict != Running &&
		slices.ContainsFunc(w.Hosts, func(h evidence.Host) bool { return h.Groups != nil })
	headline, rest, _ := strings.Cut(end.Message, "\n")
	isAbort := cause == verdict.ByAbort || cause == verdict.ByMPIError
	switch {
	case cause == verdict.ByCancellation && wasStuck:
		d.Closing.Lines = cancellationFindings(end)
		d.Ending = slices.Concat([]string{"The report is of the time before the job's end."}, endSentences(end),
			d.Closing.Lines)
		return
	case isAbort && d.Verdict == Mismatch:
		failed := *d
		failed.explainFailures(w)
		d.Closing = failed.Closing
		d.Closing.Others = ""
		d.Ending = []string{"The job has ended over that: " + cmp.Or(d.Closing.Headline, headline) + "."}
		return
	}
	*d = Diagnosis{
		Verdict: Failed, Cause: cause, Groups: pastGroups(d.Groups), Warnings: d.Warnings, Library: d.Library,
		Evidence: d.Evidence,
	}
	switch {
	case cause == "":
		d.Verdict, d.Summary = Finished, "The job has finished, and all its ranks have succeeded."
	case len(end.Failures) > 0:
		d.explainFailures(w)
		d.Summary = "The job has failed: " + cmp.Or(d.Closing.Headline, headline) + "."
	case end.Kind == evidence.KilledOutright:
		d.Summary = "The job was killed outright."
		d.Findings = []string{outrightFinding}
	case cause == verdict.ByCancellation:
		d.Summary = "The job was cancelled: " + asSentence(headline)
		d.Findings = cancellationFindings(end)
		d.Closing.Lines = d.Findings
	default:
		d.Summary = "The job has failed: " + strings.TrimSuffix(headline, ":") + "."
	}
	rest, calls, _ := strings.Cut(rest, LastCallsHeading+"\n  ")
	calls, later, _ := strings.Cut(calls, "\nLater: ")
	if calls != "" && len(end.Failures) > 0 && d.Groups[0].Recent == nil {
		d.Groups[0].Recent = strings.Split(calls, "\n  ")
	}
	if later != "" {
		rest += "Later: " + later
	}
	if rest = strings.TrimSpace(rest); rest != "" {
		d.Ending = []string{rest}
	}
}

// LastCallsHeading is the line of a job's last message that the calls of a crashed rank follow, one on each line.
const LastCallsHeading = "Its last MPI calls, in the order in which it made them:"

const outrightFinding = "rankrun had no chance to note how it ended. That happens when rankrun gets SIGKILL, as from " +
	"a scheduler at a hard limit on time or memory, or when its host goes down."

func endSentences(end *evidence.End) []string {
	if end.Kind == evidence.KilledOutright {
		return []string{"The job was later killed outright. " + outrightFinding}
	}
	headline, _, _ := strings.Cut(end.Message, "\n")
	return []string{"Then " + asSentence(headline)}
}

// asSentence gives a subject to a message that has rankrun's name in front of it when it is printed.
func asSentence(headline string) string {
	if strings.HasPrefix(headline, "ended ") {
		headline = "rankrun " + strings.Replace(headline, "because rankrun received", "because it received", 1)
	}
	return headline + "."
}

// cancellationFindings tells wall time from a cancellation, if the scheduler has said how long the job may run.
func cancellationFindings(end *evidence.End) []string {
	const margin = 10 * time.Second // Schedulers count in whole seconds, and from a moment before the job's start.
	switch t := end.WallTime; {
	case end.Scheduler == "":
		return nil
	case t == nil:
		return []string{fmt.Sprintf("%s sends that signal when a job is cancelled, or when its wall time has run out. "+
			"rankrun had run for %s.", end.Scheduler, words.About(end.Time.Sub(end.Began)))}
	case t.Limit > 0 && t.Used+margin >= t.Limit:
		return []string{fmt.Sprintf("The job's wall time of %s has run out. Ask %s for more, or have the program "+
			"write checkpoints from which it can go on.", words.Duration(t.Limit), end.Scheduler)}
	case t.Limit > 0:
		return []string{fmt.Sprintf("The job was cancelled or preempted. Its wall time had not run out: it had used "+
			"%s of %s.", words.About(t.Used), words.Duration(t.Limit))}
	}
	return []string{"The job was cancelled or preempted. It had no limit on its wall time."}
}

// pastGroups keeps the groups of the ranks that were seen, as bystanders.
func pastGroups(groups []Group) []Group {
	past := slices.DeleteFunc(append([]Group{}, groups...), func(g Group) bool { return g.Doing == notSeen })
	for i := range past {
		past[i].Role, past[i].WaitsFor = Bystander, nil
	}
	return past
}

// explainFailures blames the ranks that have failed like the first.
func (d *Diagnosis) explainFailures(w *verdict.World) {
	failures := w.FailuresByCause()
	first := w.Complete(failures[0])
	a := accountOf(first, w, d.Library)
	culprits := failureGroup(first, Culprit)
	at := slices.IndexFunc(d.Groups, func(g Group) bool { return g.World == first.World && g.Ranks.Has(first.First) })
	if at >= 0 && d.Groups[at].Ranks[0].Lo == first.First {
		culprits.Recent = d.Groups[at].Recent
	}
	if a.headline != "" {
		d.Closing.Headline = fmt.Sprintf("rank %d%s on %s %s", first.First, ofWorld(first.World),
			hostList(first.Hosts[:1]), a.headline)
	}
	d.Findings = slices.DeleteFunc([]string{a.reason, likeFailuresFinding(first)}, isEmpty)
	d.Advice = slices.DeleteFunc([]string{a.advice, debugAdviceFor(first.Place)}, isEmpty)
	if first.World == 0 {
		d.Culprits = first.Ranks
	}

	others := slices.Clone(d.Groups)
	d.Groups = []Group{culprits}
	for _, f := range failures {
		others = withoutRanks(others, f.World, f.Ranks)
	}
	for _, f := range failures[1:] {
		d.Groups = append(d.Groups, failureGroup(w.Complete(f), Bystander))
	}
	d.Groups = append(d.Groups, others...)

	d.Closing.Lines = placeLines(culprits)
	if verdict.CauseOf(first) == verdict.ByMPIError && culprits.Recent != nil {
		// The recorder does not note every call, so the last on record may be an earlier one.
		if last := culprits.Recent[len(culprits.Recent)-1]; strings.Contains(last, first.Place.Call) {
			d.Closing.Lines = append(d.Closing.Lines, "The call was: "+last)
		}
	}
	d.Closing.Lines = slices.Concat(d.Closing.Lines, d.Findings, d.Advice)
	d.Closing.Others = othersSentence(d.Groups[1:])
}

// explainException is for a job that still runs, and has ranks whose Python script has ended with an exception.
func (d *Diagnosis) explainException(e explainer) {
	d.Cause, d.Raised = verdict.ByException, new(e.FirstException(e.Culprits))
	opening := "The job has failed"
	if e.Proven {
		opening = "The job is deadlocked"
	}
	d.Summary = fmt.Sprintf("%s: the Python script of %s has ended with an uncaught exception: %s",
		opening, words.Ranks(d.Raised.Ranks), d.Raised.Error.Text)
	d.Findings = []string{"Such a rank does not exit. It waits for the other ranks while Python shuts down, and they " +
		"may wait for it."}
	d.Advice = []string{"Correct what has raised the exception. To have one end the job at once, start the " +
		"script with: python -m mpi4py SCRIPT"}
	if e.Ranks[d.Raised.First].Stage == evidence.BeforeInit { // Then mpi4py is not what keeps it.
		d.Findings = []string{"Such a rank does not exit until its other threads and its exit handlers have ended."}
		d.Advice = []string{"Correct what has raised the exception."}
	}
}

func isEmpty(text string) bool { return text == "" }

func failureGroup(f evidence.Failure, role Role) Group {
	g := newGroup(f.Ranks, verdict.Position{Location: f.Place.Location, Call: f.Place.Call}, role)
	g.World, g.Hosts, g.Doing = f.World, f.Hosts, briefly(f)
	g.addStack(f.Place.Stack, f.Place.Location, f.Place.Source)
	// The runtime's functions that only end the process say nothing that the reason does not.
	if f.Signal == 0 || f.Signal == int(syscall.SIGABRT) {
		g.LibraryCalls = slices.DeleteFunc(g.LibraryCalls, func(name string) bool {
			return words.HasPrefix(name, "_", "exit", "abort", "std::__throw", "std::terminate")
		})
	}
	if f.Place.Call != "" && f.Place.Call != "MPI_Abort" && !f.Aborted {
		g.LibraryCalls = append(g.LibraryCalls, f.Place.Call)
	}
	return g
}

func withoutRanks(groups []Group, world int, ranks idset.Set) []Group {
	for i := range groups {
		if groups[i].World == world {
			groups[i].Ranks = groups[i].Ranks.Without(ranks)
		}
	}
	return slices.DeleteFunc(groups, func(g Group) bool { return g.Ranks == nil })
}

func likeFailuresFinding(f evidence.Failure) string {
	where := "in the same way"
	if f.Place.Location.Line > 0 {
		where = "at the same line"
	}
	if f.Ranks.Len() == 1 {
		return ""
	}
	return fmt.Sprintf("In all, %s failed %s.", words.Ranks(f.Ranks), where)
}

// debugAdviceFor applies if a compiled program's place is known, and no frame of its stack has a line.
func debugAdviceFor(p evidence.Place) string {
	if p.Location.Module == "" || slices.ContainsFunc(p.Stack, func(f evidence.Frame) bool { return f.Line > 0 }) {
		return ""
	}
	return linesAdvice(p.Location)
}
