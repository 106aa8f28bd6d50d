package place

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func (d *dealer) tooFewSlots() error {
	wanted, slots := d.sum(func(s *share) int { return s.taken })+d.left, d.sum(func(s *share) int { return s.slots })
	return d.explainSlots(fmt.Sprintf("%d ranks do not fit in %s", wanted, words.Count(slots, "slot")), d.shares, Shortage{Ranks: wanted})
}

func (d *dealer) tooFewOnHost(s *share, count int) error {
	each := s.taken + count
	return d.explainSlots(fmt.Sprintf("%d ranks do not fit in the %s of %s", each, words.Count(s.slots, "slot"), s.host.Name), []*share{s},
		Shortage{Ranks: each * len(d.shares), PerHost: each})
}

// offer says what a host has.
func (s *site) offer() string {
	text := fmt.Sprintf("%s offers %s (%s)", s.host.Name, words.Count(s.Count(topo.Core), "core"), words.Count(s.Count(topo.Thread), "hardware thread"))
	if all := s.whole.Count(topo.Core); all > s.Count(topo.Core) {
		text += fmt.Sprintf(" of its %d, for the job may use only CPU %v,", all, s.Granted)
	}
	return text
}

// explainSlots says what the hosts have, where their slots come from, and how to get more.
func (d *dealer) explainSlots(headline string, shares []*share, shortage Shortage) error {
	const mostHosts = 4
	lines := []string{headline}
	spareThreads, spareCores := false, false
	for i, s := range shares {
		spareThreads = spareThreads || s.counted && s.capacity(topo.Thread) > s.slots
		spareCores = spareCores || !s.counted && s.capacity(topo.Core) > s.slots
		if i < mostHosts {
			lines = append(lines, fmt.Sprintf("%s and has %s, %s.", s.offer(), words.Count(s.slots, "slot"), d.origin(s)))
		}
	}
	if len(shares) > mostHosts {
		lines = append(lines, fmt.Sprintf("The other slots are on %s.", words.Count(len(shares)-mostHosts, "more host")))
	}
	shortage.Slots, shortage.Cores = d.sum(func(s *share) int { return s.slots }), shares[0].whole.Count(topo.Core)
	switch name, cores := shares[0].host.Name, shares[0].capacity(topo.Core); {
	case d.list.Narrowed:
		lines = append(lines, fmt.Sprintf("Those counts take only part of the hosts' slots. Raise them, or write %s:* for all.", name))
	case d.MoreSlots != nil && d.list.LeftOut > 0 && shortage.Ranks <= shortage.Slots+d.list.LeftOut:
		lines = append(lines, fmt.Sprintf("The allocation has %s on other hosts. Name those too, or name none.", words.Count(d.list.LeftOut, "more slot")))
	case d.MoreSlots != nil:
		lines = append(lines, "Run fewer ranks, or ask the scheduler for a slot for each:", "  "+d.MoreSlots(shortage))
	case spareCores && d.list.Style == hostlist.Option:
		lines = append(lines, fmt.Sprintf("Give a host more slots with a count, as in %s:%d.", name, cores))
	case spareCores:
		lines = append(lines, fmt.Sprintf("Give a host more slots on its line, as in: %s slots=%d", name, cores))
	case spareThreads:
		lines = append(lines, "Add --use-hwthread-cpus to give each hardware thread a slot.")
	}
	return errors.New(strings.Join(append(lines, "Add --oversubscribe to run more ranks than there are slots."), "\n"))
}

func (d *dealer) origin(s *share) string {
	switch {
	case s.counted && s.slots == s.Quota:
		return "from its CPU quota"
	case s.counted && d.ThreadsAsCores:
		return "one for each hardware thread"
	case s.counted:
		return "one for each core"
	}
	return "from " + d.list.Source
}

func (d *dealer) tooFewObjects(each int, level topo.Level) error {
	objects := d.sum(func(s *share) int { return s.Count(level) })
	return fmt.Errorf("%d ranks do not fit on %s at %d for each; name more hosts, or ask for at most %d ranks",
		d.app.Count, words.Count(objects, level.String()), each, each*objects)
}

func (d *dealer) overLimit() error {
	fewer := "fewer"
	if d.placed > 0 {
		fewer = "at most " + words.Count(d.placed, "rank")
	}
	return fmt.Errorf("%d ranks are more than max_slots in %s allows, even with --oversubscribe; raise it, or ask for %s", d.placed+d.left, d.list.Source, fewer)
}

func (d *dealer) lacks(s *share, level topo.Level) error {
	var has []string
	for other := topo.NUMA; other < topo.Levels; other++ {
		if s.Count(other) > 0 {
			has = append(has, words.Count(s.Count(other), other.String()))
		}
	}
	return fmt.Errorf("%s has no %v among the job's CPUs; choose from its %s", s.host.Name, level, strings.Join(has, ", "))
}

// tooFewCPUs is a refusal for want of CPUs to bind to.
type tooFewCPUs struct{ error }

// explainLeft says why ranks are left over, if any are.
func (d *dealer) explainLeft() error {
	i := slices.IndexFunc(d.shares, func(s *share) bool { return !s.atLimit() && (s.spare() > 0 || d.mayExceed(d.pool)) })
	switch {
	case d.left == 0:
		return nil
	case i < 0:
		return d.overLimit()
	}
	return d.explainCPUs(d.shares[i], fmt.Sprintf("%d ranks do not fit: there is room for %d", d.placed+d.left, d.placed), d.placed, "")
}

// explainOn says why a host cannot take its part.
func (d *dealer) explainOn(s *share, each int, level topo.Level) error {
	if s.atLimit() {
		return d.overLimit()
	}
	where := s.host.Name
	if level != topo.Host {
		where = fmt.Sprintf("each %v of %s", level, where)
	}
	room := s.Count(d.unit)
	for _, o := range s.Objects[level] {
		first, end := s.Touching(d.unit, o)
		room = min(room, (end-first)/d.width)
	}
	if d.Mapping.List != nil {
		room = len(d.Mapping.List)
	}
	return d.explainCPUs(s, fmt.Sprintf("there is no room for %s on %s", words.Count(each, "rank"), where), min(room, each-1), " on "+where)
}

func (d *dealer) explainCPUs(s *share, headline string, room int, where string) error {
	for _, level := range []topo.Level{d.level, d.Binding.Level} {
		if s.Count(level) == 0 {
			return d.lacks(s, level)
		}
	}
	unit := d.unit.String()
	need := fmt.Sprintf("A bound rank takes %s of its own", words.Count(d.width, unit))
	widest := 0
	for _, o := range s.Objects[d.level] {
		first, end := s.Touching(d.unit, o)
		widest = max(widest, end-first)
	}
	fix := fmt.Sprintf("Let ranks share with --bind-to %s:overload-allowed", bindName(max(d.bind, topo.NUMA)))
	if room > 0 {
		fix = fmt.Sprintf("Ask for at most %d%s, or l%s", room, where, fix[1:])
	}
	switch {
	case d.Mapping.List != nil:
		need = fmt.Sprintf("A host takes one rank for each of the %s in the list", words.Count(len(d.Mapping.List), unit))
	case d.width > widest:
		headline = fmt.Sprintf("PE=%d is wider than any %v of %s, which has at most %s", d.width, d.level, s.host.Name, words.Count(widest, unit))
		if d.level == topo.Host {
			headline = fmt.Sprintf("PE=%d is wider than the %s that the job has on %s", d.width, words.Count(widest, unit), s.host.Name)
		}
		if fix = fmt.Sprintf("Lower PE to %d", widest); d.width <= s.Count(d.unit) {
			fix += fmt.Sprintf(", or write --map-by slot:PE=%d", d.width)
		}
	case d.width > 1:
		fix += ", or lower PE"
	default:
		fix += ", or add --bind-to none"
	}
	if d.level != topo.Host && d.level < d.unit {
		need += " inside one " + d.level.String()
	}
	return tooFewCPUs{fmt.Errorf("%s\n%s, and %s.\n%s", headline, need, strings.TrimSuffix(s.offer(), ","), strings.TrimSpace(fix+".\n"+s.host.Advice))}
}

func bindName(level topo.Level) string {
	return [topo.Levels]string{"none", "numa", "socket", "l3cache", "l2cache", "l1cache", "core", "hwthread"}[level]
}
