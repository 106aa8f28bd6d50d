package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/model/topo"
)

// A dealer places the ranks of one app.
type dealer struct {
	*placer
	*pool
	app  App
	left int
	err  error // why a rank that was given its CPUs outright cannot have them
}

func (p *placer) deal(app App) error {
	d := &dealer{placer: p, pool: p.pools[app.Hosts], app: app, left: app.Count}
	if p.LAMA != nil {
		return d.byLAMA()
	}
	if err := d.checkLevels(); err != nil {
		return err
	}
	var err error
	switch {
	case p.pattern == ByRankfile:
		err = d.byRankfile()
	case p.pattern == InSequence:
		err = d.inSequence()
	case p.Wraps(d.list):
		err = d.wrap()
	case p.pattern == PerObject:
		err = d.perObject(p.Mapping.Each)
	case app.PerHost > 0:
		err = d.perHost(app.PerHost)
	default:
		err = d.fill()
	}
	if d.err != nil {
		return d.err
	}
	return err
}

// checkLevels refuses a level that a host lacks. Hosts that the slots before them leave empty do not count.
func (d *dealer) checkLevels() error {
	room := 0
	for _, s := range d.shares {
		if !d.hydra {
			s.next = 0
		}
		for _, level := range []topo.Level{d.level, d.Binding.Level, d.Ranking.Level} {
			if s.Count(level) == 0 && (room < d.left || d.pattern == ByNode || d.Mapping.Span) {
				return d.lacks(s, level)
			}
		}
		room += s.spare()
	}
	return nil
}

// seat records a placed rank.
func (d *dealer) seat(s *share, seat seat) {
	if s.ranks == 0 {
		s.order = len(d.seats) + 1
	}
	d.seats = append(d.seats, seat)
	s.ranks++
	s.taken++
	d.placed++
	d.left--
}

// putOn places a rank on one object, if its CPUs allow.
func (d *dealer) putOn(s *share, object int) bool {
	if d.left == 0 || s.atLimit() || d.err != nil {
		return false
	}
	if d.Mapping.List != nil || d.Binding.Sets != nil {
		return d.putOnNamed(s)
	}
	found, ok := d.take(s.site, s.Objects[d.level][object])
	if !ok && d.level == topo.Host && d.mayUnbind() {
		found, ok = seat{site: s.site}, true
	}
	if ok {
		found.object = object
		d.seat(s, found)
	}
	return ok
}

// mayUnbind reports whether the binding is only a default, which gives way where CPUs are too few.
func (d *dealer) mayUnbind() bool { return !d.Binding.Given && d.Mapping.Width == 0 }

// put places a rank on the host's next object that has room.
func (d *dealer) put(s *share) bool {
	return d.goRound(s, 1) == 1 || d.reuse(s) && d.goRound(s, 1) == 1
}

// goRound offers each of a host's objects a rank, until most are placed, and returns how many were.
func (d *dealer) goRound(s *share, most int) (placed int) {
	turn := s.turn(d.level)
	for tries := 0; tries < len(turn) && placed < most && d.left > 0; tries++ {
		if d.putOn(s, turn[s.next%len(turn)]) {
			placed++
		}
		s.next++
	}
	return placed
}

// reuse makes a host's CPUs free again, if overloading is allowed.
func (d *dealer) reuse(s *share) bool {
	if d.overload && d.left > 0 && !s.atLimit() {
		clear(s.used)
	}
	return d.overload
}

// rounds gives each host a turn, again and again, until it can place no more.
func (d *dealer) rounds(turn func(*share) bool) {
	for open := slices.Clone(d.shares); len(open) > 0 && d.left > 0; {
		open = slices.DeleteFunc(open, func(s *share) bool { return !turn(s) })
	}
}

// fill uses the slots, and then spreads what is left evenly.
func (d *dealer) fill() error {
	if !d.mayExceed(d.pool) && d.left > d.sum((*share).spare) {
		return d.tooFewSlots()
	}
	switch {
	case d.pattern == ByNode:
		d.rounds(func(s *share) bool { return (s.spare() > 0 || d.Oversubscribe) && d.put(s) })
	case d.pattern == ByObject && d.Mapping.Span:
		d.rounds(func(s *share) bool { return d.goRound(s, s.spare()) > 0 || d.reuse(s) && d.goRound(s, s.spare()) > 0 })
	default:
		for _, s := range d.shares {
			s.unbound = s.unbound || d.level == topo.Host && d.mayUnbind() && s.ranks+s.spare() > s.Count(d.unit)
			for more := true; more; {
				more = s.spare() > 0 && d.put(s)
			}
		}
	}
	if d.mayExceed(d.pool) {
		d.rounds(d.put)
	}
	return d.explainLeft()
}

// perHost puts the same number of ranks on every host.
func (d *dealer) perHost(each int) error {
	for _, s := range d.shares {
		wanted := min(each, d.left)
		if wanted > s.spare() && !d.mayExceed(d.pool) {
			return d.tooFewOnHost(s, wanted)
		}
		s.unbound = s.unbound || d.mayUnbind() && s.ranks+each > s.Count(d.unit)
		for range wanted {
			if !d.put(s) {
				return d.explainOn(s, each, topo.Host)
			}
		}
	}
	if d.left > 0 {
		return d.tooFewObjects(each, topo.Host)
	}
	return nil
}

// perObject puts each ranks on every object, within the slots. It passes over objects that are too small for them.
func (d *dealer) perObject(each int) error {
	if !d.mayExceed(d.pool) && d.left > d.sum((*share).spare) {
		return d.tooFewSlots()
	}
	var obstacle error
	for _, s := range d.shares {
		pattern := each * s.Count(d.level)
		s.unbound = s.unbound || d.mayUnbind() && pattern <= s.spare() && s.ranks+pattern > s.Count(d.unit)
		for _, object := range s.turn(d.level) {
			fits := d.bind == topo.Host || s.unbound || d.overload || len(s.free(nil, s.Objects[d.level][object], each*d.width, anyUnit)) == each*d.width
			for i := 0; i < each && d.left > 0; i++ {
				if s.spare() == 0 && !d.mayExceed(d.pool) {
					if obstacle == nil {
						obstacle = d.tooFewOnHost(s, pattern-s.ranks)
					}
					break
				}
				if !fits || !d.putOn(s, object) && (!d.reuse(s) || !d.putOn(s, object)) {
					if obstacle == nil {
						obstacle = d.explainOn(s, each, d.level)
					}
					break
				}
			}
		}
	}
	if d.left > 0 {
		return cmp.Or(obstacle, d.tooFewObjects(each, d.level))
	}
	return nil
}

// wrap goes round the list as often as it takes, from where the last app stopped.
func (d *dealer) wrap() error {
	skip := d.placed
	for i := 0; d.left > 0; i++ {
		s := d.shares[i%len(d.shares)]
		turn := s.slots
		if d.app.PerHost > 0 {
			turn = d.app.PerHost
		}
		for range min(turn-skip, d.left) {
			if !d.put(s) {
				return d.explainOn(s, turn, topo.Host)
			}
		}
		skip = max(0, skip-turn)
	}
	return nil
}

func (d *dealer) inSequence() error {
	if lines := len(d.app.Lines); d.placed+d.left > lines {
		return fmt.Errorf("mapping by seq takes a line of %s for each rank, and it has %d for %d ranks; add lines, or ask for fewer ranks", d.list.Source, lines, d.placed+d.left)
	}
	for d.left > 0 {
		s := d.byHost[d.Index(d.app.Lines[d.placed])]
		if s == nil {
			return fmt.Errorf("%s names this host, which -nolocal rules out; leave out one of the two", d.list.Source)
		}
		if !d.put(s) {
			return d.explainOn(s, s.ranks+1, topo.Host)
		}
	}
	return nil
}
