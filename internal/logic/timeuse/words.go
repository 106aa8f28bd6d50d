package timeuse

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file puts a profile into sentences.

const (
	minSeconds     = 0.5 // A shorter span has too few samples for any verdict.
	goodEfficiency = 0.8 // as POP has it
	notableBlur    = 0.1
	largeLoss      = 0.2 // the share of time from which a loss that all ranks have alike is worth a word
)

func (j *job) explain(p *profile.Profile) {
	if j.seconds < minSeconds {
		p.WaitedFor = p.WaitedFor[:0]
	}
	for _, b := range p.WaitedFor {
		p.Findings = append(p.Findings, BlameSentence(b))
		p.Advice = append(p.Advice, j.blameAdvice(b))
	}
	for _, loss := range j.commonLosses(p.WaitedFor) {
		p.Findings = append(p.Findings, loss.sentence)
		p.Advice = append(p.Advice, loss.advice)
	}
	if p.Findings == nil {
		p.Findings, p.Advice = []string{j.plainSummary(p)}, j.plainAdvice(p)
	}
	p.Summary, p.Findings = p.Findings[0], p.Findings[1:]
	p.Advice = slices.Compact(slices.DeleteFunc(p.Advice, func(advice string) bool { return advice == "" }))
	p.Notes = j.notes(p)
}

// HasVerdict reports whether the summary says where the time goes, which takes a long enough span and known MPI shares.
func HasVerdict(p *profile.Profile) bool { return p.Efficiency != nil && p.Seconds >= minSeconds }

// Warning returns the unasked warning about ranks that are denied their CPU.
func Warning(p *profile.Profile, b profile.Blame) string {
	hosts := hostsOf(p.Ranks, b.Ranks)
	return fmt.Sprintf("WARNING: %s on %s %s been denied %s CPU for %s%s, while the other ranks wait.\n"+
		"That wastes %s of the job's time. %s\nThe job goes on. rankrun profile %s shows more.",
		words.Ranks(b.Ranks), words.List(hosts), words.Plural(b.Ranks.Len(), "has", "have"),
		words.Plural(b.Ranks.Len(), "its", "their"), words.About(b.DeniedFor), byRival(b.Rival, b.Ranks.Len()),
		words.Percent(b.Share), rivalAdvice(b.Rival, hosts), p.Job)
}

func hostsOf(all []profile.Rank, ranks idset.Set) (hosts []string) {
	isListed := map[string]bool{}
	for _, r := range all {
		if ranks.Has(r.Rank) && !isListed[r.Host] {
			isListed[r.Host], hosts = true, append(hosts, r.Host)
		}
	}
	return hosts
}

// BlameSentence says how much time goes in waiting for whom, and why.
func BlameSentence(b profile.Blame) string {
	opening, place := words.Percent(b.Share)+" of this job's time goes in waiting for ", ""
	if name := FunctionOf(b.Frame); name != "" && b.Cause != profile.CPU {
		place = ", in " + name
	}
	count := b.Ranks.Len()
	if b.Moves {
		return fmt.Sprintf("%swhichever rank is last, which is now one and now another of %s. At that moment it %s%s.",
			opening, words.Ranks(b.Ranks), causePhrase(b, 1), place)
	}
	who := words.Ranks(b.Ranks)
	if b.Hosts != nil {
		who += fmt.Sprintf(" (the whole %s %s)", words.Plural(len(b.Hosts), "host", "hosts"), words.List(b.Hosts))
	}
	return fmt.Sprintf("%s%s, which %s%s.", opening, who, causePhrase(b, count), place)
}

func causePhrase(b profile.Blame, ranks int) string {
	switch b.Cause {
	case profile.CPU:
		return words.Plural(ranks, "is denied its CPU", "are denied their CPUs") + byRival(b.Rival, ranks)
	case profile.IO:
		return words.Plural(ranks, "is", "are") + " busy with I/O (reading and writing)"
	case profile.Paging:
		return words.Plural(ranks, "is", "are") + " paging (waiting for memory to be read back from disk)"
	}
	return words.Plural(ranks, "has", "have") + " more work"
}

func byRival(rival *profile.Rival, ranks int) string {
	switch {
	case rival == nil:
		return ""
	case rival.Kind == profile.OtherProcess:
		return fmt.Sprintf(" by the process %s (pid %d)", rival.Name, rival.Pid)
	case rival.Kind == profile.OtherRank:
		return " by another rank on the same core"
	case rival.Kind == profile.OwnThreads:
		return " by " + words.Plural(ranks, "its", "their") + " own threads"
	}
	return " by a CPU quota"
}

// FunctionOf names the function of a frame, or the library if that is all that is known.
func FunctionOf(f evidence.Frame) string {
	switch {
	case strings.HasPrefix(f.Function, "<") && f.Line > 0: // as Python's <module> and <listcomp>
		return fmt.Sprintf("line %d of %s", f.Line, path.Base(f.File))
	case f.Function == "" && f.Module != "":
		return "an unnamed function of " + f.Module
	}
	return f.Function
}

// A loss is time that goes the same way on many ranks, so that none of them need wait for another.
type loss struct{ sentence, advice string }

// commonLosses leaves out the causes that have been blamed on some ranks.
func (j *job) commonLosses(blamed []profile.Blame) (losses []loss) {
	var all, denied []int32
	for i, r := range j.ranks {
		// A rank that only waits loses nothing while it has no CPU.
		all = append(all, int32(i))
		if r.Denied >= largeLoss && (r.InMPI < 0.5 || len(blamed) == 0) {
			denied = append(denied, int32(i))
		}
	}
	isNew := func(cause profile.Cause) bool {
		return j.seconds >= minSeconds &&
			!slices.ContainsFunc(blamed, func(b profile.Blame) bool { return b.Cause == cause })
	}
	if denied != nil && isNew(profile.CPU) {
		b := profile.Blame{Ranks: j.numbersOf(denied), Cause: profile.CPU, Rival: j.commonRival(denied)}
		sentence := fmt.Sprintf("For %s of the time, %s %s.", words.Percent(j.meanUse(denied).Denied),
			words.Ranks(b.Ranks), causePhrase(b, len(denied)))
		losses = append(losses, loss{sentence, j.blameAdvice(b)})
	}
	use := j.meanUse(all)
	if use.Paging >= largeLoss && isNew(profile.Paging) {
		losses = append(losses, loss{words.Percent(use.Paging) +
			" of this job's time goes in paging, which is waiting " +
			"for memory to be read back from disk.", pagingAdvice})
	}
	if use.IO >= largeLoss && isNew(profile.IO) {
		losses = append(losses, loss{words.Percent(use.IO) + " of this job's time goes in I/O (reading and writing).",
			commonIOAdvice})
	}
	return losses
}

func (j *job) plainSummary(p *profile.Profile) string {
	switch e := p.Efficiency; {
	case len(j.ranks) == 0:
		return "No rank was between MPI_Init and MPI_Finalize for long enough to be sampled."
	case j.seconds < minSeconds:
		return "The ranks were sampled too briefly for a verdict."
	case e == nil:
		return "It is not known when this job's ranks are in MPI, so there are only figures for CPU and memory."
	case e.Parallel >= goodEfficiency:
		return fmt.Sprintf("%s of this job's time goes in its own work, and no rank holds the others up.",
			words.Percent(e.Parallel))
	case len(p.Calls) > 0 && j.inMPI() >= 1-goodEfficiency:
		library := "MPI"
		if isTorchCall(p.Calls[0]) {
			library = "torch.distributed"
		}
		return fmt.Sprintf("%s of this job's time goes in %s, most of all in %s, and no rank stands out as slow.",
			words.Percent(j.inMPI()), library, p.Calls[0].Call)
	}
	return fmt.Sprintf("%s of this job's time goes in its own work, and no rank stands out as slow.",
		words.Percent(p.Efficiency.Parallel))
}

func isTorchCall(c profile.Call) bool { return strings.HasPrefix(c.Call, "c10d::") }

// inMPI returns the mean share of the ranks of which it is known.
func (j *job) inMPI() (sum float64) {
	for _, r := range j.ranks {
		sum += float64(r.InMPI)
	}
	return sum / float64(j.known)
}

func (j *job) notes(p *profile.Profile) (notes []string) {
	var seen, unknown, early idset.Builder
	for _, r := range j.ranks {
		seen.Add(int(r.Rank))
		if len(r.Instants) == 0 {
			unknown.Add(int(r.Rank))
		} else if float64(r.InFinalize) >= largeLoss*j.seconds {
			early.Add(int(r.Rank))
		}
	}
	if unseen := idset.Range(0, j.Size-1).Without(seen.Set()); unseen != nil && len(j.ranks) > 0 {
		notes = append(notes, "There are no samples of "+words.Ranks(unseen)+".")
	}
	if ranks := early.Set(); ranks != nil && j.seconds >= minSeconds {
		notes = append(notes, words.Capital(words.Ranks(ranks))+" finished early, and waited in MPI_Finalize. "+
			"The column \"in MPI\" leaves that out.")
	}
	if ranks := unknown.Set(); ranks != nil && j.seconds >= minSeconds {
		rest := "rankrun profile JOB on the running job, or --profile, would tell their time in MPI from stacks."
		if len(p.Stacks) > 0 {
			rest = "The time in MPI is told from stacks, which is less exact, and any blame goes to the busiest ranks."
		}
		opening := "No MPI calls are on record for " + words.Ranks(ranks) + ". "
		if slices.ContainsFunc(p.Calls, isTorchCall) {
			opening = "Here \"MPI\" stands for the waits in torch.distributed. "
		}
		notes = append(notes, opening+rest)
	}
	if slices.ContainsFunc(j.ranks, func(r rank) bool { return r.Blur >= notableBlur }) {
		notes = append(notes, "The ranks call MPI so often that the sampling disturbs them, "+
			"so their time in MPI may come out too high.")
	}
	for _, h := range j.hosts {
		for _, gap := range h.Gaps {
			if !slices.Contains(notes, gap) && len(notes) < maxListed {
				notes = append(notes, gap)
			}
		}
	}
	if slices.ContainsFunc(j.hosts, func(h *profile.Samples) bool { return h.HasStopped }) {
		notes = append(notes, "The kernel has refused perf events, so each stack was taken by stopping a rank briefly.")
	}
	if j.skewed != nil {
		notes = append(notes, "The clock of "+words.List(j.skewed)+" differs from that of the first host, "+
			"so an imbalance that moves between hosts may be misjudged.")
	}
	return append(notes, "All time outside MPI counts as work. The figures cannot show whether a GPU or a thread "+
		"is idle.")
}
