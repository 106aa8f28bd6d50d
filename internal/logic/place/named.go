package place

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// Cores that are named outright are counted on the whole machine, as lstopo
// counts them, and not among those that are granted.

// putOnNamed places a rank by pe-list, or by Hydra's user: sets.
func (d *dealer) putOnNamed(s *share) bool {
	var parts []idset.Set
	if sets := d.Binding.Sets; sets != nil {
		cpus := idset.Of(slices.Collect(s.Granted.All())[s.ranks%s.Granted.Len()])
		if len(sets) > 0 {
			cpus = sets[s.ranks%len(sets)]
		}
		if cpus.Intersect(s.Granted).Len() < cpus.Len() {
			d.err = fmt.Errorf("--bind-to names CPUs %v, but on %s the job may use only %v; name those", cpus, s.host.Name, s.Granted)
			return false
		}
		parts = append(parts, cpus)
	} else {
		cores := d.Mapping.List
		if s.ranks >= len(cores) && !d.overload {
			return false
		}
		if d.Mapping.Ordered {
			cores = cores[s.ranks%len(cores):][:1]
		}
		if parts, d.err = s.pick(s.whole.Whole(), s.unit, cores); d.err != nil {
			d.err = fmt.Errorf("the list of cores: %w", d.err)
			return false
		}
	}
	d.seat(s, s.seatOn(parts))
	return true
}

// numbered returns a level's objects inside o, on the whole machine.
func (s *site) numbered(o topo.Object, level topo.Level) []topo.Object {
	first, end := s.whole.Touching(level, o)
	return s.whole.Objects[level][first:end]
}

func (s *site) missing(o topo.Object, level topo.Level, number, count int) error {
	if count == 0 {
		return fmt.Errorf("%s has no %v; rankrun topo shows what it has", s.host.Name, level)
	}
	inside := ""
	if o != s.whole.Whole() { // a step of a path, which counts inside the step before
		inside = " in that socket"
		if first, end := s.whole.Touching(topo.Core, o); level == topo.Thread && end-first == 1 {
			inside = " in that core"
		}
	}
	return fmt.Errorf("there is no %v %d%s on %s, only %s numbered from 0; rankrun topo shows them", level, number, inside, s.host.Name, words.Count(count, level.String()))
}

// pick returns the granted CPUs of the objects that have these numbers inside o.
func (s *site) pick(o topo.Object, level topo.Level, numbers []int) (parts []idset.Set, err error) {
	objects := s.numbered(o, level)
	for _, number := range numbers {
		if number >= len(objects) {
			return nil, s.missing(o, level, number, len(objects))
		}
		cpus := s.whole.Set(objects[number])
		if parts = append(parts, cpus.Intersect(s.Granted)); len(parts[len(parts)-1]) == 0 {
			return nil, fmt.Errorf("%v %d of %s (CPU %v) is outside the CPUs that the job may use, %v; name one of theirs", level, number, s.host.Name, cpus, s.Granted)
		}
	}
	return parts, nil
}

func (s *site) seatOn(parts []idset.Set) seat {
	var cpus idset.Set
	for _, part := range parts {
		cpus = cpus.Union(part)
	}
	b := &binding{cpus, s.Holding(cpus)[s.unit]}
	return seat{site: s, place: s.Objects[s.unit][b.units[0]].Lo, binding: b}
}

func (d *dealer) byRankfile() error {
	pins := d.Mapping.Pins
	if wanted := len(d.seats) + d.left; wanted > len(pins) {
		return fmt.Errorf("the rankfile %s places %s, and the job has %d; add lines, or ask for fewer ranks", d.Mapping.File, words.Count(len(pins), "rank"), wanted)
	}
	for d.left > 0 {
		pin := pins[len(d.seats)]
		if err := d.pin(pin); err != nil {
			return fmt.Errorf("%s:%d: %w", d.Mapping.File, pin.Line, err)
		}
	}
	return nil
}

func (d *dealer) pin(pin Pin) error {
	var s *share
	switch index, relative := pin.Host.Relative(); {
	case relative && index >= len(d.shares):
		return fmt.Errorf("there is no host %s, for the job has %s, counted from +n0", pin.Host.Name, words.Count(len(d.shares), "host"))
	case relative:
		s = d.shares[index]
	default:
		if s = d.byHost[d.Index(pin.Host)]; s == nil {
			return fmt.Errorf("%s is not among the job's hosts, from %s; name one of those", pin.Host.Name, d.list.Source)
		}
	}
	if s.atLimit() {
		return d.overLimit()
	}
	if s.spare() == 0 && !d.mayExceed(d.pool) {
		return d.tooFewOnHost(s, 1)
	}
	var parts []idset.Set
	for _, path := range pin.Paths {
		more, err := s.follow(path)
		if err != nil {
			return err
		}
		parts = append(parts, more...)
	}
	if !slices.ContainsFunc(parts, func(cpus idset.Set) bool { return len(cpus) > 0 }) { // a * stands for those that are granted
		return fmt.Errorf("the slot has none of the CPUs that the job may use on %s, %v; name one of theirs", s.host.Name, s.Granted)
	}
	d.seat(s, s.seatOn(parts))
	return nil
}

// follow returns the CPUs of one path of a rankfile.
func (s *site) follow(path Path) (parts []idset.Set, err error) {
	levels := [][]topo.Level{{s.unit}, {topo.Socket, s.unit}, {topo.Socket, topo.Core, topo.Thread}}[len(path)-1]
	reached := []topo.Object{s.whole.Whole()}
	for i, step := range path {
		var inner []topo.Object
		parts = nil
		for _, o := range reached {
			objects := s.numbered(o, levels[i])
			if step == nil {
				inner, parts = append(inner, objects...), append(parts, s.whole.Set(objects...).Intersect(s.Granted))
				continue
			}
			more, err := s.pick(o, levels[i], step)
			if err != nil {
				return nil, err
			}
			for _, number := range step {
				inner = append(inner, objects[number])
			}
			parts = append(parts, more...)
		}
		if reached = inner; len(reached) == 0 {
			return nil, s.missing(s.whole.Whole(), levels[i], 0, 0)
		}
	}
	return parts, nil
}
