package verdict

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file finds the collective that some ranks have skipped or added, when the calls themselves look alike.

// A Shift is a few collectives that only some members have made. The library has matched them with the other members'
// next calls, so from then on the two sides have been out of step.
type Shift struct {
	Comm   *Comm
	Number uint64 // of the first extra collective
	Extra  uint64 // how many there were
	Call   string

	Makers, Others idset.Set
	Path           []evidence.Frame // through which the makers have made that collective
	OthersPath     []evidence.Frame // through which the others have made theirs, and the makers a later one
}

// maxShift is the most extra collectives that are looked for.
const maxShift = 4

// A side is the members that have made the same collectives from the same places.
type side struct {
	*evidence.Members
	ranks idset.Set
}

// findShift returns nil unless the members fall into two sides, and exactly one shift explains their call paths.
func (c *Comm) findShift() *Shift {
	sides := c.sides()
	if len(sides) != 2 || c.inconsistent || c.miscounted {
		return nil
	}
	var found []*Shift
	for i, makers := range sides {
		others := sides[1-i]
		for extra := uint64(1); extra <= maxShift && makers.Count >= others.Count; extra++ {
			// Where the counts differ, they say by how much the sides are out of step.
			if makers.Count > others.Count && extra > makers.Count-others.Count+1 {
				break
			}
			if s := shiftOf(makers, others, extra); s != nil {
				s.Comm = c
				found = append(found, s)
				break
			}
		}
	}
	if len(found) != 1 {
		return nil
	}
	return found[0]
}

// sides stops at the third, since more are of no use.
func (c *Comm) sides() (sides []side) {
	for _, history := range c.histories {
		i := slices.IndexFunc(sides, func(s side) bool {
			return s.Count == history.Count && agreeFrom(s.Members, history, 1, 0)
		})
		if i >= 0 {
			sides[i].ranks = sides[i].ranks.Union(history.Ranks)
			continue
		}
		sides = append(sides, side{history, history.Ranks})
		if len(sides) > 2 {
			break
		}
	}
	return sides
}

// shiftOf tests whether the makers have made some extra collectives where the two sides first differ. The collective
// before that must be on record, since an older shift would otherwise be put down to the wrong call.
func shiftOf(makers, others side, extra uint64) *Shift {
	i := slices.IndexFunc(others.Paths, func(p evidence.Path) bool {
		made := pathAt(makers.Members, p.Number)
		return made != nil && len(p.Stack) > 0 && !samePath(made, p.Stack)
	})
	if i < 0 {
		return nil
	}
	number, othersPath := others.Paths[i].Number, others.Paths[i].Stack
	agreedBefore := number == 1 || samePath(pathAt(makers.Members, number-1), pathAt(others.Members, number-1))
	catchesUp := samePath(pathAt(makers.Members, number+extra), othersPath)
	if !agreedBefore || !catchesUp || !agreeFrom(makers.Members, others.Members, number, extra) {
		return nil
	}
	// One line may make different calls, as when the ranks take turns at being the root.
	later, _ := runAt(makers.Members, number+extra)
	theirs, _ := runAt(others.Members, number)
	if later.Call != theirs.Call || later.Root != theirs.Root {
		return nil
	}
	run, _ := runAt(makers.Members, number)
	return &Shift{
		Number: number, Extra: extra, Call: run.Call, Makers: makers.ranks, Others: others.ranks,
		Path: pathAt(makers.Members, number), OthersPath: othersPath,
	}
}

// agreeFrom reports whether each known path of b, from a number on, is that of a's collective that is offset later.
func agreeFrom(a, b *evidence.Members, from, offset uint64) bool {
	return !slices.ContainsFunc(b.Paths, func(p evidence.Path) bool {
		other := pathAt(a, p.Number+offset)
		return p.Number >= from && other != nil && len(p.Stack) > 0 && !samePath(other, p.Stack)
	})
}

// pathAt returns nil if the path of a collective is not known.
func pathAt(history *evidence.Members, number uint64) []evidence.Frame {
	i := slices.IndexFunc(history.Paths, func(p evidence.Path) bool { return p.Number == number })
	if i < 0 || len(history.Paths[i].Stack) == 0 {
		return nil
	}
	return history.Paths[i].Stack
}

// samePath compares the inner frames that both paths have, since either may have been cut short.
func samePath(a, b []evidence.Frame) bool {
	n := min(len(a), len(b))
	return n > 0 && slices.Equal(a[len(a)-n:], b[len(b)-n:])
}

// Repeats says that some members have left a series of like collectives earlier than others.
type Repeats struct {
	Run              evidence.Run
	Waiting, Absent  idset.Set
	Times, TimesLess uint64 // how often each have made the call

	IsLoop bool // all those calls whose callers are known have come the same way, and so from a loop
}

// findRepeats returns nil unless all members that have not begun a collective have made the same call before it, and
// equally often.
func (c *Comm) findRepeats(number uint64) *Repeats {
	if c.inconsistent || c.miscounted {
		return nil
	}
	var waiting, absent idset.Builder
	var run evidence.Run
	var fewer []uint64
	for _, history := range c.histories {
		own, onRecord := runAt(history, min(number, history.Count))
		if !onRecord || run.From != 0 && (own.From != run.From || own.Call != run.Call) {
			return nil
		}
		run = own
		if history.Count >= number {
			waiting.AddSet(history.Ranks)
		} else {
			absent.AddSet(history.Ranks)
			fewer = append(fewer, history.Count)
		}
	}
	if len(slices.Compact(fewer)) != 1 {
		return nil
	}
	return &Repeats{
		Run: run, Waiting: waiting.Set(), Absent: absent.Set(),
		Times: number - run.From + 1, TimesLess: fewer[0] - run.From + 1, IsLoop: c.isLoopFrom(run.From),
	}
}

// isLoopFrom needs paths that reach beyond the innermost frame, or that end at main, since the others may show no more
// than a wrapper.
func (c *Comm) isLoopFrom(number uint64) bool {
	var first []evidence.Frame
	for _, history := range c.histories {
		for _, p := range history.Paths {
			if p.Number < number || len(p.Stack) == 0 {
				continue
			}
			if first == nil {
				first = p.Stack
			}
			if !samePath(first, p.Stack) || len(p.Stack) == 1 && p.Stack[0].Function != "main" {
				return false
			}
		}
	}
	return first != nil
}
