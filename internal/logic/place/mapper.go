package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file maps the ranks of one app to hosts and objects. It has a method for each
// pattern, followed by the steps that the patterns share.

// A mapper maps the ranks of one app.
type mapper struct {
	*planner
	pool *pool
	app  App
	left int // the ranks that have yet to be mapped

	// badCPUs is set when a rank cannot have the CPUs that the user has named for it.
	// No further rank is mapped, and it replaces the pattern's own error.
	badCPUs error
}

// mapApp appends an assignment for each rank of app.
func (p *planner) mapApp(app App) error {
	m := &mapper{planner: p, pool: p.pools[app.Hosts], app: app, left: app.Count}
	if p.LAMA != nil {
		return m.mapByLAMA()
	}
	if err := m.checkLevels(); err != nil {
		return err
	}
	// Each app starts at a host's first object. Hydra goes on where the last app stopped.
	if !p.rules.hydra {
		for _, s := range m.pool.hosts {
			s.nextObject = 0
		}
	}
	var err error
	switch {
	case p.rules.pattern == ByRankfile:
		err = m.mapByRankfile()
	case p.rules.pattern == InSequence:
		err = m.mapInSequence()
	case p.Wraps(m.pool.list):
		err = m.mapWrapping()
	case p.rules.pattern == PerObject:
		err = m.mapPerObject(p.Mapping.Each)
	case app.PerHost > 0:
		err = m.mapPerHost(app.PerHost)
	default:
		err = m.mapToSlots()
	}
	return cmp.Or(m.badCPUs, err)
}

// checkLevels refuses a level that the options name and that a host lacks. A host
// is exempt if the hosts before it have slots for all ranks, and are filled first.
func (m *mapper) checkLevels() error {
	usesAllHosts := m.rules.pattern == ByNode || m.Mapping.Span
	slotsBefore := 0
	for _, s := range m.pool.hosts {
		if slotsBefore >= m.left && !usesAllHosts {
			break
		}
		for _, level := range []topo.Level{m.rules.level, m.Binding.Level, m.Ranking.Level} {
			if s.Count(level) == 0 {
				return s.lacksLevel(level)
			}
		}
		slotsBefore += s.spare()
	}
	return nil
}

// mapToSlots serves BySlot, ByNode and ByObject. It fills the slots, and then
// spreads any further ranks evenly over the hosts.
func (m *mapper) mapToSlots() error {
	if !m.mayOversubscribe() && m.left > m.pool.spareSlots() {
		return m.tooFewSlots()
	}
	switch {
	case m.rules.pattern == ByNode:
		m.cycleHosts(func(s *hostSlots) bool { return (s.spare() > 0 || m.Oversubscribe) && m.putOnHost(s) })
	case m.rules.pattern == ByObject && m.Mapping.Span:
		m.cycleHosts(func(s *hostSlots) bool { return m.putUpTo(s, s.spare()) })
	default:
		for _, s := range m.pool.hosts {
			m.fillHost(s)
		}
	}
	if m.mayOversubscribe() {
		m.cycleHosts(m.putOnHost)
	}
	if m.left > 0 {
		return m.ranksLeftOver()
	}
	return nil
}

// fillHost maps ranks to a host until its slots, its CPUs or the ranks run out.
func (m *mapper) fillHost(s *hostSlots) {
	if m.rules.level == topo.Host {
		m.unbindIfTooMany(s, s.spare())
	}
	for s.spare() > 0 {
		if !m.putOnHost(s) {
			return
		}
	}
}

// mapPerHost puts the same number of ranks on every host.
func (m *mapper) mapPerHost(each int) error {
	for _, s := range m.pool.hosts {
		wanted := min(each, m.left)
		if wanted > s.spare() && !m.mayOversubscribe() {
			return m.tooFewSlotsOn(s, wanted)
		}
		m.unbindIfTooMany(s, each)
		for range wanted {
			if !m.putOnHost(s) {
				return m.noRoomOn(s, each, topo.Host)
			}
		}
	}
	if m.left > 0 {
		return m.tooFewObjects(each, topo.Host)
	}
	return nil
}

// mapPerObject puts the same number of ranks on every object, within the slots. It
// skips objects that are too small. If ranks are left over, the first obstacle is the reason.
func (m *mapper) mapPerObject(each int) error {
	if !m.mayOversubscribe() && m.left > m.pool.spareSlots() {
		return m.tooFewSlots()
	}
	var obstacle error
	for _, s := range m.pool.hosts {
		perHost := each * s.Count(m.rules.level)
		if perHost <= s.spare() {
			m.unbindIfTooMany(s, perHost)
		}
		for _, object := range s.objectOrder(m.rules.level) {
			if m.fillObject(s, object, each) || obstacle != nil {
				continue
			}
			if m.isFull(s) {
				obstacle = m.tooFewSlotsOn(s, perHost-s.ranks)
			} else {
				obstacle = m.noRoomOn(s, each, m.rules.level)
			}
		}
	}
	if m.left > 0 {
		return cmp.Or(obstacle, m.tooFewObjects(each, m.rules.level))
	}
	return nil
}

// fillObject puts count ranks on an object, or as many as are left, and reports
// whether it could. An object that lacks the units for all count gets no rank.
func (m *mapper) fillObject(s *hostSlots, object, count int) bool {
	needsUnits := m.rules.bind != topo.Host && !s.unbound && !m.rules.overload
	fits := !needsUnits || s.freeUnits(s.Objects[m.rules.level][object], count*m.rules.width) != nil
	for range min(count, m.left) {
		if !fits || m.isFull(s) {
			return false
		}
		mapped := m.putOnObject(s, object) || m.startOverloading(s) && m.putOnObject(s, object)
		if !mapped {
			return false
		}
	}
	return true
}

// mapWrapping gives each entry of a Hydra list its ranks in turn, and starts the
// list again while ranks are left. It goes on where the last app stopped.
func (m *mapper) mapWrapping() error {
	skip := m.pool.mapped
	for i := 0; m.left > 0; i++ {
		s := m.pool.hosts[i%len(m.pool.hosts)]
		each := s.slots
		if m.app.PerHost > 0 {
			each = m.app.PerHost
		}
		for range min(each-skip, m.left) {
			if !m.putOnHost(s) {
				return m.noRoomOn(s, each, topo.Host)
			}
		}
		skip = max(0, skip-each)
	}
	return nil
}

// mapInSequence puts each rank on the host that the next line of the host file names.
func (m *mapper) mapInSequence() error {
	source := m.pool.list.Source
	if wanted := m.pool.mapped + m.left; wanted > len(m.app.Lines) {
		return fmt.Errorf("mapping by seq takes a line of %s for each rank, and it has %d for %d ranks; "+
			"add lines, or ask for fewer ranks", source, len(m.app.Lines), wanted)
	}
	for m.left > 0 {
		s := m.pool.byIndex[m.cluster.Index(m.app.Lines[m.pool.mapped])]
		if s == nil {
			return fmt.Errorf("%s names this host, which -nolocal rules out; leave out one of the two", source)
		}
		if !m.putOnHost(s) {
			return m.noRoomOn(s, s.ranks+1, topo.Host)
		}
	}
	return nil
}

// cycleHosts calls put for each host in turn, again and again, until no rank is
// left. A host drops out once put reports that it has mapped nothing there.
func (m *mapper) cycleHosts(put func(*hostSlots) bool) {
	open := slices.Clone(m.pool.hosts)
	for len(open) > 0 && m.left > 0 {
		open = slices.DeleteFunc(open, func(s *hostSlots) bool { return !put(s) })
	}
}

// putOnHost maps one rank to the host's next object that has room, and reports whether it could.
// It does not look at the slots.
func (m *mapper) putOnHost(s *hostSlots) bool { return m.putUpTo(s, 1) }

// putUpTo maps up to limit ranks to a host, at most one to each object, and reports
// whether it has mapped any. If all units are taken, it overloads them where that is allowed.
func (m *mapper) putUpTo(s *hostSlots, limit int) bool {
	return m.tryEachObject(s, limit) || m.startOverloading(s) && m.tryEachObject(s, limit)
}

// tryEachObject is putUpTo without overloading. It begins after the object that was tried last.
func (m *mapper) tryEachObject(s *hostSlots, limit int) bool {
	objects := s.objectOrder(m.rules.level)
	mapped := 0
	for tries := 0; tries < len(objects) && mapped < limit && m.left > 0; tries++ {
		if m.putOnObject(s, objects[s.nextObject%len(objects)]) {
			mapped++
		}
		s.nextObject++
	}
	return mapped > 0
}

// startOverloading reports whether overloading is allowed. If so, it marks all of the host's units as free again.
func (m *mapper) startOverloading(s *hostSlots) bool {
	if m.rules.overload && m.left > 0 && !s.atLimit() {
		clear(s.used)
	}
	return m.rules.overload
}

// putOnObject maps one rank to an object, and reports whether max_slots and the free units allowed it.
func (m *mapper) putOnObject(s *hostSlots, object int) bool {
	if m.left == 0 || s.atLimit() || m.badCPUs != nil {
		return false
	}
	if m.namesCPUs() {
		return m.putOnNamedCPUs(s)
	}
	a, ok := m.takeUnits(s.hostState, s.Objects[m.rules.level][object])
	if !ok {
		if m.rules.level != topo.Host || !m.bindingIsDefault() {
			return false
		}
		a = assignment{host: s.hostState} // The rank runs unbound.
	}
	a.object = object
	m.record(s, a)
	return true
}

// record adds a mapped rank, and takes its slot.
func (m *mapper) record(s *hostSlots, a assignment) {
	if s.ranks == 0 {
		s.order = len(m.assignments) + 1
	}
	m.assignments = append(m.assignments, a)
	s.ranks++
	s.taken++
	m.pool.mapped++
	m.left--
}

// mayOversubscribe reports whether hosts may get more ranks than they have slots. Hydra always allows it.
func (m *mapper) mayOversubscribe() bool {
	return m.Oversubscribe || m.pool.list.Style == hostlist.Hydra
}

// isFull reports whether a host's slots forbid another rank.
func (m *mapper) isFull(s *hostSlots) bool { return s.spare() == 0 && !m.mayOversubscribe() }

// bindingIsDefault reports whether the user has asked for no binding. A default
// binding is dropped where the CPUs are too few, while one that was asked for is refused.
func (p *planner) bindingIsDefault() bool { return !p.Binding.Given && p.Mapping.Width == 0 }

// unbindIfTooMany drops a default binding on a host, if more ranks would then outnumber its units.
func (m *mapper) unbindIfTooMany(s *hostSlots, more int) {
	if m.bindingIsDefault() && s.ranks+more > s.Count(m.rules.unit) {
		s.unbound = true
	}
}
