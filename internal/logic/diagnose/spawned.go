package diagnose

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rankrun/rankrun/internal/logic/verdict"
)

// This file adds the ranks that a job has spawned to the diagnosis of its first world.

// addSpawned lists their groups. If the verdict is about one of their worlds, it takes the place of the first world's.
func (d *Diagnosis) addSpawned(first *verdict.Result) {
	if len(first.Spawned) == 0 {
		return
	}
	if first.Blamed != nil {
		clearBlame(d.Groups)
	}
	var culprits []Group
	for _, result := range first.Spawned {
		spawned := describe(result)
		for i := range spawned.Groups {
			spawned.Groups[i].World = result.Number
		}
		d.Still = min(d.Still, spawned.Still)
		if result == first.Blamed {
			d.takeVerdictOf(spawned)
		} else {
			clearBlame(spawned.Groups)
		}
		for _, g := range spawned.Groups {
			if g.Role == Culprit {
				culprits = append(culprits, g)
			} else {
				d.Groups = append(d.Groups, g)
			}
		}
	}
	d.Groups = slices.Concat(culprits, d.Groups)
}

func clearBlame(groups []Group) {
	for i := range groups {
		if groups[i].Role == Culprit {
			groups[i].Role = Bystander
		}
	}
}

// takeVerdictOf leaves Culprits and Cycle empty, since those name ranks of the first world.
func (d *Diagnosis) takeVerdictOf(spawned *Diagnosis) {
	d.Verdict, d.Proven, d.Provable = spawned.Verdict, spawned.Proven, spawned.Provable
	d.Likely, d.TooSoon, d.Still = spawned.Likely, spawned.TooSoon, spawned.Still
	d.Culprits, d.Cycle = nil, nil
	d.Cause, d.Raised = spawned.Cause, spawned.Raised
	d.Summary = nameSpawned(spawned.Summary)[0]
	d.Advice = nameSpawned(spawned.Advice...)
	d.Findings = append(nameSpawned(spawned.Findings...), fmt.Sprintf("The spawned ranks are those of spawned job "+
		"%d, which MPI_Comm_spawn has started. They have numbers of their own.", spawned.Evidence.Number))
}

// nameSpawned tells the ranks in some sentences from the first world's, which have the same numbers.
func nameSpawned(sentences ...string) (named []string) {
	lower, capital := regexp.MustCompile(`\branks? \d`), regexp.MustCompile(`\bR(anks? \d)`)
	for _, text := range sentences {
		named = append(named, capital.ReplaceAllString(lower.ReplaceAllString(text, "spawned $0"), "Spawned r$1"))
	}
	return named
}
