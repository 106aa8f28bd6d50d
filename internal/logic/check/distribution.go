package check

import "slices"

// This file finds the hosts that differ from most others.

// A distribution holds which hosts have which value of something.
type distribution[T comparable] struct {
	values []T // in the order of their first hosts
	hosts  map[T][]string
}

func (d *distribution[T]) add(host string, value T) {
	if d.hosts == nil {
		d.hosts = map[T][]string{}
	}
	if d.hosts[value] == nil {
		d.values = append(d.values, value)
	}
	d.hosts[value] = append(d.hosts[value], host)
}

// split returns the value that most hosts have, or in a tie the first, and the other values.
func (d *distribution[T]) split() (usual T, unusual []T) {
	if len(d.values) == 0 {
		return usual, nil
	}
	usual = slices.MaxFunc(d.values, func(a, b T) int { return len(d.hosts[a]) - len(d.hosts[b]) })
	return usual, slices.DeleteFunc(slices.Clone(d.values), func(value T) bool { return value == usual })
}

// distributions holds a distribution for each of several things, such as the MTU on each subnet.
type distributions[K, T comparable] struct {
	keys []K // in the order in which they were added
	of   map[K]*distribution[T]
}

func (d *distributions[K, T]) add(key K, host string, value T) {
	if d.of == nil {
		d.of = map[K]*distribution[T]{}
	}
	if d.of[key] == nil {
		d.keys = append(d.keys, key)
		d.of[key] = &distribution[T]{}
	}
	d.of[key].add(host, value)
}
