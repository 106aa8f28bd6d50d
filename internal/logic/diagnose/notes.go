package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds what a diagnosis says whatever its verdict: the MPI library, crowded hosts and gaps in the evidence.

const maxGapsShown = 6

// libraries names the MPI libraries that the hosts use.
func (e explainer) libraries() string {
	var names []string
	for _, h := range e.Hosts {
		if h.Library != "" && !slices.Contains(names, h.Library) {
			names = append(names, h.Library)
		}
	}
	return words.List(names)
}

func (e explainer) notes() (notes []string) {
	if note := oversubscriptionNote(e.Hosts); note != "" {
		notes = append(notes, note)
	}
	if e.IsUnbuffered && e.Verdict != Running {
		notes = append(notes, "The job runs under --strict, where each send waits for its receive and each collective "+
			"call for all ranks. If it does not hang without --strict, it relies on buffering.")
	}
	notes = append(notes, gapNotes(e.Snapshot)...)
	if e.Any(func(rank verdict.Rank) bool { return !rank.Recorded && rank.Stage == evidence.Running }) {
		notes = append(notes, "Stacks alone show where each rank is, and whether it waits in MPI. "+
			"They cannot show peers, tags or call numbers, and so can prove nothing.")
	}
	return notes
}

// oversubscriptionNote names the host with the most ranks per CPU. It is empty if no host has more ranks than CPUs.
func oversubscriptionNote(hosts []evidence.Host) string {
	var worst evidence.Host
	count := 0
	for _, h := range hosts {
		if h.CPUs <= 0 || h.Ranks.Len() <= h.CPUs {
			continue
		}
		if count == 0 || h.Ranks.Len()*worst.CPUs > worst.Ranks.Len()*h.CPUs {
			worst = h
		}
		count++
	}
	if count == 0 {
		return ""
	}
	cpus := words.Count(worst.CPUs, "CPU")
	text := fmt.Sprintf("Oversubscribed: %d ranks share %s on %s", worst.Ranks.Len(), cpus, worst.Name)
	if count > 1 {
		text += ", and ranks share CPUs on " + words.Count(count-1, "more host")
	}
	return text + ". That makes a job slow, but does not deadlock it."
}

// gapNotes returns one note for all gaps that have the same text.
func gapNotes(s *evidence.Snapshot) (notes []string) {
	gaps := slices.Clone(s.Gaps)
	for _, h := range s.Hosts {
		gaps = append(gaps, h.Gaps...)
	}
	var texts []string
	ranksOf := map[string]*idset.Builder{}
	for _, gap := range gaps {
		if ranksOf[gap.Text] == nil {
			ranksOf[gap.Text] = &idset.Builder{}
			texts = append(texts, gap.Text)
		}
		ranksOf[gap.Text].AddSet(gap.Ranks)
	}
	for _, text := range texts[:min(len(texts), maxGapsShown)] {
		if ranks := ranksOf[text].Set(); ranks != nil {
			text = words.Ranks(ranks) + ": " + text
		}
		notes = append(notes, words.Capital(strings.TrimSuffix(text, "."))+".")
	}
	if more := len(texts) - maxGapsShown; more > 0 {
		notes = append(notes, fmt.Sprintf("The JSON report lists %d further gaps in the evidence.", more))
	}
	return notes
}
