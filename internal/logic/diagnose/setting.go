package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// describeSetting names the library, hosts that are oversubscribed, and the evidence that is lacking.
func (s *study) describeSetting() {
	var libraries, crowded, texts []string
	var worst evidence.Host
	gaps := map[string]*idset.Builder{}
	for _, h := range slices.Concat([]evidence.Host{{Gaps: s.Gaps}}, s.Hosts) {
		if h.Library != "" && !slices.Contains(libraries, h.Library) {
			libraries = append(libraries, h.Library)
		}
		if h.CPUs > 0 && h.Ranks.Len() > h.CPUs {
			if crowded = append(crowded, h.Name); h.Ranks.Len()*cmp.Or(worst.CPUs, 1) > worst.Ranks.Len()*h.CPUs {
				worst = h
			}
		}
		for _, gap := range h.Gaps {
			if gaps[gap.Text] == nil {
				gaps[gap.Text], texts = &idset.Builder{}, append(texts, gap.Text)
			}
			gaps[gap.Text].AddSet(gap.Ranks)
		}
	}
	s.Library = words.List(libraries)
	if crowded != nil {
		text := fmt.Sprintf("Oversubscribed: %d ranks share %s on %s", worst.Ranks.Len(), words.Count(worst.CPUs, "CPU"), worst.Name)
		if len(crowded) > 1 {
			text += ", and ranks share CPUs on " + words.Count(len(crowded)-1, "more host")
		}
		s.Notes = append(s.Notes, text+". That makes a job slow, but does not deadlock it.")
	}
	const most = 6
	for _, text := range texts[:min(len(texts), most)] {
		if ranks := gaps[text].Set(); ranks != nil {
			text = words.Ranks(ranks) + ": " + text
		}
		s.Notes = append(s.Notes, words.Capital(strings.TrimSuffix(text, "."))+".")
	}
	if len(texts) > most {
		s.Notes = append(s.Notes, fmt.Sprintf("The JSON report lists %d further gaps in the evidence.", len(texts)-most))
	}
	if s.some(func(r rank) bool { return !r.Recorded && r.Stage == evidence.Running }) {
		s.Notes = append(s.Notes, "Stacks alone show where each rank is, and whether it waits in MPI. They cannot show peers, tags or call numbers, and so can prove nothing.")
	}
}
