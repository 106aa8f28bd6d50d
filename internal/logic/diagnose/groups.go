package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// described is how many groups get their waits and recent calls worked out.
const described = 64

type groupKey struct {
	role        Role
	call, doing string
	place       evidence.Frame
}

func (s *study) group() {
	s.fold()
	if s.Verdict == Unknown {
		s.Culprits = s.oddOnesOut()
		s.fold()
	}
	for i := range s.Groups[:min(len(s.Groups), described)] {
		g := &s.Groups[i]
		first := int32(g.Ranks[0].Lo)
		g.WaitsFor, g.Recent, g.Hosts = s.awaitedBy(g.Ranks), s.history(first), s.hostsOf(g.Ranks)
		g.Detail = s.detail(g, first)
	}
}

// fold sorts the ranks into Groups.
func (s *study) fold() {
	members, last := map[groupKey]*idset.Builder{}, rank{}
	var key groupKey
	for n, r := range s.ranks {
		if r.Group != last.Group {
			key, last = keyOf(r), r
		}
		own := key
		if s.Culprits.Has(n) {
			own.role = Culprit
		} else if s.Verdict == Running {
			own.role = Bystander
		}
		if members[own] == nil {
			members[own] = &idset.Builder{}
		}
		members[own].Add(n)
	}
	s.Groups = []Group{}
	for key, ranks := range members {
		p := key.place
		s.Groups = append(s.Groups, Group{
			Ranks: ranks.Set(), Call: key.call, File: p.File, Line: p.Line, Function: p.Function, Module: p.Module, Offset: p.Offset, Role: key.role, Doing: key.doing,
		})
	}
	order := []Role{Culprit, Waiting, Bystander}
	slices.SortFunc(s.Groups, func(a, b Group) int {
		return cmp.Or(slices.Index(order, a.Role)-slices.Index(order, b.Role), b.Ranks.Len()-a.Ranks.Len(), a.Ranks[0].Lo-b.Ranks[0].Lo)
	})
}

func keyOf(r rank) groupKey {
	key := groupKey{role: Bystander, place: r.Location}
	if r.waits() {
		key.role = Waiting
	}
	switch {
	case len(r.Waits) > 0:
		key.call = r.Waits[0].Call
	case r.Stage == evidence.InInit:
		key.call = "MPI_Init"
	case r.Stage == evidence.InFinalize:
		key.call = "MPI_Finalize"
	}
	switch activity := string(r.Activity); {
	case r.Stage == "":
		key.doing = "not seen"
	case r.Activity == evidence.Callback:
		key.doing = "running the program's own function inside " + key.call
	case key.call != "" && activity != "":
		key.doing = activity + ", in " + key.call
	case key.call != "" && r.Doubt == evidence.Polls:
		key.doing = "polling with " + key.call
	case key.call != "":
		key.doing = "in " + key.call
	case r.Stage == evidence.Running:
		key.doing = cmp.Or(activity, "outside MPI")
	case activity != "":
		key.doing = fmt.Sprintf("%s, %s", activity, r.Stage)
	default:
		key.doing = string(r.Stage)
	}
	return key
}

// oddOnesOut returns the ranks that are not where most are.
func (s *study) oddOnesOut() idset.Set {
	if silent := s.silent(); silent != nil && silent.Len() < len(s.ranks) {
		return silent
	}
	for _, g := range s.Groups {
		if 2*g.Ranks.Len() > len(s.ranks) {
			return idset.Range(0, len(s.ranks)-1).Without(g.Ranks)
		}
	}
	return nil
}

// awaitedBy returns the ranks that some are known to wait for.
func (s *study) awaitedBy(ranks idset.Set) idset.Set {
	var awaited idset.Builder
	passed := make([]bool, len(s.graph.needs))
	for n := range ranks.All() {
		if s.behind[int32(n)] != nil {
			continue
		}
		s.graph.out.flood(int32(n), passed, func(e edge) bool {
			if e.use&blames == 0 || s.stuck != nil && s.stuck[n] && !s.stuck[e.to] {
				return false
			}
			if s.isRank(e.to) {
				awaited.Add(int(e.to))
			}
			return !s.isRank(e.to)
		})
		passed[n] = false // another of them may wait for it
	}
	return awaited.Set()
}

func (s *study) hostsOf(ranks idset.Set) (names []string) {
	for _, h := range s.Hosts {
		if len(h.Ranks.Intersect(ranks)) > 0 {
			names = append(names, h.Name)
		}
	}
	return names
}

// HostsUpTo returns the job's hosts, or if there are more, so many of them with the culprits' first.
func (d *Diagnosis) HostsUpTo(most int) []evidence.Host {
	hosts := slices.Clone(d.Evidence.Hosts)
	if len(hosts) <= most {
		return hosts
	}
	slices.SortStableFunc(hosts, func(a, b evidence.Host) int {
		return min(1, len(b.Ranks.Intersect(d.Culprits))) - min(1, len(a.Ranks.Intersect(d.Culprits)))
	})
	return hosts[:most]
}
