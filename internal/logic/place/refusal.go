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

// This file words the errors for a request that does not fit. Each names the limit,
// says where it comes from, and offers a way out.

// tooFewSlots refuses an app that outnumbers the slots of its whole pool.
func (m *mapper) tooFewSlots() error {
	wanted := m.pool.sum(func(s *hostSlots) int { return s.taken }) + m.left
	headline := fmt.Sprintf("%d ranks do not fit in %s", wanted, words.Count(m.pool.totalSlots(), "slot"))
	return m.explainSlots(headline, m.pool.hosts, Shortage{Ranks: wanted})
}

// tooFewSlotsOn refuses to put more ranks on one host.
func (m *mapper) tooFewSlotsOn(s *hostSlots, more int) error {
	each := s.taken + more
	headline := fmt.Sprintf("%d ranks do not fit in the %s of %s", each, words.Count(s.slots, "slot"), s.info.Name)
	return m.explainSlots(headline, []*hostSlots{s}, Shortage{Ranks: each * len(m.pool.hosts), PerHost: each})
}

// explainSlots says what the hosts have, where their slots come from, and how to get more.
func (m *mapper) explainSlots(headline string, hosts []*hostSlots, shortage Shortage) error {
	const maxHosts = 4
	lines := []string{headline}
	for _, s := range hosts[:min(len(hosts), maxHosts)] {
		slots := words.Count(s.slots, "slot")
		lines = append(lines, fmt.Sprintf("%s and has %s, %s.", s.describeCPUs(), slots, m.originOfSlots(s)))
	}
	if more := len(hosts) - maxHosts; more > 0 {
		lines = append(lines, fmt.Sprintf("The other slots are on %s.", words.Count(more, "more host")))
	}
	shortage.Slots = m.pool.totalSlots()
	shortage.Cores = hosts[0].whole.Count(topo.Core)
	if advice := m.adviseOnSlots(hosts, shortage); advice != "" {
		lines = append(lines, advice)
	}
	lines = append(lines, "Add --oversubscribe to run more ranks than there are slots.")
	if m.SlotsRemark != nil {
		lines = append(lines, m.SlotsRemark())
	}
	return errors.New(strings.TrimSpace(strings.Join(lines, "\n")))
}

func (h *hostState) allExcluded() error {
	return fmt.Errorf("I_MPI_PIN_PROCESSOR_LIST or I_MPI_PIN_PROCESSOR_EXCLUDE_LIST leaves none of the CPUs "+
		"that the job may use on %s, %v; change that variable", h.info.Name, h.Granted)
}

// adviseOnSlots returns the best way to get more slots, or "" if the hosts have no CPU to spare.
func (m *mapper) adviseOnSlots(hosts []*hostSlots, shortage Shortage) string {
	var spareThreads, spareCores bool
	for _, s := range hosts {
		spareThreads = spareThreads || s.fromCores && s.capacity(topo.Thread) > s.slots
		spareCores = spareCores || !s.fromCores && s.capacity(topo.Core) > s.slots
	}
	list := m.pool.list
	name, cores := hosts[0].info.Name, hosts[0].capacity(topo.Core)
	switch {
	case list.Narrowed:
		return fmt.Sprintf("Those counts take only part of the hosts' slots. Raise them, or write %s:* for all.", name)
	case m.MoreSlots != nil && list.LeftOut > 0 && shortage.Ranks <= shortage.Slots+list.LeftOut:
		return fmt.Sprintf("The allocation has %s on other hosts. Name those too, or name none.",
			words.Count(list.LeftOut, "more slot"))
	case m.MoreSlots != nil:
		return "Run fewer ranks, or ask the scheduler for a slot for each:\n  " + m.MoreSlots(shortage)
	case spareCores && list.Style == hostlist.Option:
		return fmt.Sprintf("Give a host more slots with a count, as in %s:%d.", name, cores)
	case spareCores:
		return fmt.Sprintf("Give a host more slots on its line, as in: %s slots=%d", name, cores)
	case spareThreads:
		return "Add --use-hwthread-cpus to give each hardware thread a slot."
	}
	return ""
}

// describeCPUs returns the start of a sentence about what a host has. It may end in a comma.
func (h *hostState) describeCPUs() string {
	cores := words.Count(h.Count(topo.Core), "core")
	threads := words.Count(h.Count(topo.Thread), "hardware thread")
	text := fmt.Sprintf("%s offers %s (%s)", h.info.Name, cores, threads)
	if all := h.whole.Count(topo.Core); all > h.Count(topo.Core) {
		text += fmt.Sprintf(" of its %d, for the job may use only CPU %v,", all, h.Granted)
	}
	return text
}

func (m *mapper) originOfSlots(s *hostSlots) string {
	switch {
	case s.fromCores && s.slots == s.Quota:
		return "from its CPU quota"
	case s.fromCores && m.ThreadsAsCores:
		return "one for each hardware thread"
	case s.fromCores:
		return "one for each core"
	}
	return "from " + m.pool.list.Source
}

// tooFewObjects refuses an app that has ranks left when every object of a level has got its count.
func (m *mapper) tooFewObjects(each int, level topo.Level) error {
	objects := m.pool.sum(func(s *hostSlots) int { return s.Count(level) })
	return fmt.Errorf("%d ranks do not fit on %s at %d for each; name more hosts, or ask for at most %d ranks",
		m.app.Count, words.Count(objects, level.String()), each, each*objects)
}

// overLimit refuses an app because of max_slots.
func (m *mapper) overLimit() error {
	fewer := "fewer"
	if m.pool.mapped > 0 {
		fewer = "at most " + words.Count(m.pool.mapped, "rank")
	}
	return fmt.Errorf("%d ranks are more than max_slots in %s allows, even with --oversubscribe; "+
		"raise it, or ask for %s", m.pool.mapped+m.left, m.pool.list.Source, fewer)
}

// lacksLevel refuses a level of which the host has no granted object.
func (h *hostState) lacksLevel(level topo.Level) error {
	var has []string
	for other := topo.NUMA; other < topo.Levels; other++ {
		if h.Count(other) > 0 {
			has = append(has, words.Count(h.Count(other), other.String()))
		}
	}
	return fmt.Errorf("%s has no %v among the job's CPUs; choose from its %s",
		h.info.Name, level, strings.Join(has, ", "))
}

// ranksLeftOver says why ranks are left after all hosts have been tried. If some
// host could still take a rank by its slots, the cause is that host's CPUs.
func (m *mapper) ranksLeftOver() error {
	i := slices.IndexFunc(m.pool.hosts, func(s *hostSlots) bool { return !s.atLimit() && !m.isFull(s) })
	if i < 0 {
		return m.overLimit()
	}
	mapped := m.pool.mapped
	headline := fmt.Sprintf("%d ranks do not fit: there is room for %d", mapped+m.left, mapped)
	return m.explainCPUs(m.pool.hosts[i], headline, mapped, "")
}

// noRoomOn says why a host cannot take a number of ranks on each object of a level.
func (m *mapper) noRoomOn(s *hostSlots, each int, level topo.Level) error {
	if s.atLimit() {
		return m.overLimit()
	}
	where := " on " + s.info.Name
	if level != topo.Host {
		where = fmt.Sprintf(" on each %v of %s", level, s.info.Name)
	}
	room := s.Count(s.unit)
	for _, o := range s.Objects[level] {
		room = min(room, s.unitsIn(o)/m.rules.width)
	}
	if m.Mapping.List != nil {
		room = len(m.Mapping.List)
	}
	headline := "there is no room for " + words.Count(each, "rank") + where
	return m.explainCPUs(s, headline, min(room, each-1), where)
}

// tooFewCPUs marks a refusal for want of CPUs to bind to, after which Place may try again.
type tooFewCPUs struct{ error }

// explainCPUs says what a bound rank needs, what the host has, and what to change.
// room is the number of ranks that would fit, and where is a phrase such as " on n1" that qualifies it.
func (m *mapper) explainCPUs(s *hostSlots, headline string, room int, where string) error {
	level, width := m.rules.level, m.rules.width
	for _, named := range []topo.Level{level, m.Binding.Level} {
		if s.Count(named) == 0 {
			return s.lacksLevel(named)
		}
	}
	maxWidth := 0
	for _, o := range s.Objects[level] {
		maxWidth = max(maxWidth, s.unitsIn(o))
	}
	unit := s.unit.String()
	need := fmt.Sprintf("A bound rank takes %s of its own", words.Count(width, unit))
	overload := fmt.Sprintf("--bind-to %s:overload-allowed", bindName(max(m.rules.bind, topo.NUMA)))
	fix := "Let ranks share with " + overload
	if room > 0 {
		fix = fmt.Sprintf("Ask for at most %d%s, or let ranks share with %s", room, where, overload)
	}
	switch {
	case m.Mapping.List != nil:
		listed := words.Count(len(m.Mapping.List), unit)
		need = fmt.Sprintf("A host takes one rank for each of the %s in the list", listed)
	case width > maxWidth:
		headline, fix = s.explainWidth(level, width, maxWidth)
	case width > 1:
		fix += ", or lower PE"
	default:
		fix += ", or add --bind-to none"
	}
	if level != topo.Host && level < s.unit {
		need += " inside one " + level.String()
	}
	has := strings.TrimSuffix(s.describeCPUs(), ",")
	advice := strings.TrimSpace(fix + ".\n" + s.info.Advice)
	return tooFewCPUs{fmt.Errorf("%s\n%s, and %s.\n%s", headline, need, has, advice)}
}

// explainWidth words the case in which no object of a level can hold even one rank.
func (h *hostState) explainWidth(level topo.Level, width, maxWidth int) (headline, fix string) {
	units := words.Count(maxWidth, h.unit.String())
	if level == topo.Host {
		headline = fmt.Sprintf("PE=%d is wider than the %s that the job has on %s", width, units, h.info.Name)
	} else {
		headline = fmt.Sprintf("PE=%d is wider than any %v of %s, which has at most %s",
			width, level, h.info.Name, units)
	}
	fix = fmt.Sprintf("Lower PE to %d", maxWidth)
	if width <= h.Count(h.unit) {
		fix += fmt.Sprintf(", or write --map-by slot:PE=%d", width)
	}
	return headline, fix
}

// bindName returns the value of --bind-to for a level.
func bindName(level topo.Level) string {
	names := [topo.Levels]string{"none", "numa", "socket", "l3cache", "l2cache", "l1cache", "core", "hwthread"}
	return names[level]
}
