package timeuse

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file finds the ranks that hold the others up, and why they do.
//
// A rank that is slow all the time is found from the totals. A delay spreads from neighbour to neighbour, so the rank
// that another waits for is often just late itself. The waits are therefore followed on to the busiest rank that they
// lead to, and it is blamed for the difference in busy time. Delays that move between ranks leave no such difference,
// and are found from the instants.

const (
	minGap         = 0.12 // by which the busy share of a slow rank exceeds that of those who wait for it
	minShare       = 0.05 // of all ranks' time, for blame to be worth a word
	minMovingShare = 0.15 // It is higher because no two ranks ever arrive at quite the same time.
)

type blamer struct {
	*job
	graph *graph
	tally tally
	busy  []float64 // for each rank: the share of the span in which it did not wait for others
	lost  []float64 // the part of busy in which it was in MPI, but denied the CPU that it needed to go on
}

func (j *job) blame() []profile.Blame {
	list := []profile.Blame{}
	if j.known < 2 {
		return list
	}
	b := &blamer{job: j, graph: j.newGraph()}
	b.tally = j.followInstants(b.graph)
	b.findBusyShares()

	var steadyShare float64
	culprits, shares := map[profile.Cause][]int32{}, map[profile.Cause]float64{}
	for _, c := range b.chains() {
		c.judge(b, func(culprit int32, cause profile.Cause, share float64) {
			culprits[cause] = append(culprits[cause], culprit)
			shares[cause] += share
		})
	}
	isBlamed := make([]bool, len(j.ranks))
	for _, cause := range []profile.Cause{profile.Work, profile.CPU, profile.IO, profile.Paging} {
		steadyShare += shares[cause]
		if shares[cause] >= minShare {
			list = append(list, j.newBlame(culprits[cause], shares[cause], cause))
			for _, i := range culprits[cause] {
				isBlamed[i] = true
			}
		}
	}
	list = append(list, b.moving(steadyShare, isBlamed)...)
	slices.SortStableFunc(list, func(a, b profile.Blame) int { return cmp.Compare(b.Share, a.Share) })
	return list
}

func (b *blamer) findBusyShares() {
	denied := make([]float32, len(b.ranks))
	for i, r := range b.ranks {
		denied[i] = r.Denied
	}
	slices.Sort(denied)
	usual := denied[(len(denied)-1)/2]
	b.busy, b.lost = make([]float64, len(b.ranks)), make([]float64, len(b.ranks))
	for i, r := range b.ranks {
		if seen := b.tally.seen[i]; seen > 0 {
			b.lost[i] = float64(max(0, r.Denied-usual)) * float64(b.tally.inVain[i]) / float64(seen)
		}
		b.busy[i] = b.outside(r) + float64(r.FileIO*r.Span)/b.seconds + b.lost[i]
	}
}

// A chain is the ranks whose waits lead to one busiest rank, and those that are about as busy as that one.
type chain struct {
	members []int32
	floor   float64 // A member that is at least this busy is one of the slow ones.
}

// chains puts each rank into one chain. A rank that nobody waits for has one of its own, however busy it is.
func (b *blamer) chains() []*chain {
	var order []int32
	for i, r := range b.ranks {
		if r.isKnown() {
			order = append(order, int32(i))
		}
	}
	slices.SortStableFunc(order, func(x, y int32) int { return cmp.Compare(b.busy[y], b.busy[x]) })
	if b.tally.allSeen == 0 { // Only stacks were seen, so any rank may wait for any other.
		return []*chain{{members: order, floor: b.floorOf(order, b.noise(0.5))}}
	}
	var chains []*chain
	owners, isUsual, noise := b.graph.newOwners(), b.usualWaits(), b.noise(b.busy[order[0]])
	// A communicator through which nobody waits connects nobody.
	isAwaited := make([]bool, len(owners))
	for node, edges := range b.graph.waiters {
		isAwaited[node] = slices.ContainsFunc(edges, isUsual)
	}
	for _, i := range order {
		if owners[i] != noOwner {
			continue
		}
		candidates := slices.DeleteFunc(append(slices.Clone(b.graph.commsOf[i]), b.graph.everyone()),
			func(comm int32) bool { return !isAwaited[comm] })
		for _, e := range b.graph.waiters[i] {
			if isUsual(e) {
				candidates = append(candidates, e.rank)
			}
		}
		joins := slices.IndexFunc(candidates, func(node int32) bool {
			return owners[node] != noOwner && b.busy[i] >= chains[owners[node]].floor
		})
		if joins >= 0 {
			owners[i] = owners[candidates[joins]]
		} else {
			owners[i], chains = int32(len(chains)), append(chains, &chain{})
		}
		c := chains[owners[i]]
		for _, node := range b.graph.spread(owners, []int32{i}, isUsual) {
			if int(node) < len(b.ranks) && b.ranks[node].isKnown() {
				c.members = append(c.members, node)
			}
		}
		if joins < 0 {
			c.floor = b.floorOf(c.members, noise)
		}
	}
	return chains
}

// floorOf takes ranks of which the first is the busiest.
func (b *blamer) floorOf(members []int32, noise float64) float64 {
	const nearTheTop = 0.35
	top := b.busy[members[0]]
	gap := top - mean(members[1:], b.busyOf)
	return top - min(max(noise, nearTheTop*gap), (1-nearTheTop)*gap)
}

func (b *blamer) busyOf(i int32) float64 { return b.busy[i] }

// judge calls blame for each slow rank of a chain, if those stand out from the rest by more than chance.
func (c *chain) judge(b *blamer, blame func(culprit int32, cause profile.Cause, share float64)) {
	var slow, waiting []int32
	for _, i := range c.members {
		if b.busy[i] >= c.floor {
			slow = append(slow, i)
		} else {
			waiting = append(waiting, i)
		}
	}
	level := mean(slow, b.busyOf)
	gap := level - mean(waiting, b.busyOf)
	blurOf := func(i int32) float64 { return float64(b.ranks[i].Blur) }
	blur := max(0, mean(waiting, blurOf)-mean(slow, blurOf))
	if slow == nil || waiting == nil || gap < max(minGap, blur+b.noise(level-gap/2)) {
		return
	}
	share := gap * float64(len(waiting)) / float64(b.known)
	usual := b.meanUse(waiting)
	for _, i := range slow {
		use := b.meanUse([]int32{i})
		explained := profile.Use{
			Denied: (b.busy[i]-b.lost[i])*(use.Denied-usual.Denied) + b.lost[i],
			IO:     use.IO - usual.IO, Paging: use.Paging - usual.Paging,
		}
		blame(i, causeOf(explained, gap), share/float64(len(slow)))
	}
}

func (j *job) meanUse(indexes []int32) profile.Use {
	return profile.Use{
		Denied: mean(indexes, func(i int32) float64 { return float64(j.ranks[i].Denied) }),
		IO:     mean(indexes, func(i int32) float64 { return float64(j.ranks[i].IO + j.ranks[i].FileIO) }),
		Paging: mean(indexes, func(i int32) float64 { return float64(j.ranks[i].Paging) }),
	}
}

// causeOf takes how much of a gap in busy time each cause explains. What none of them explains is work.
func causeOf(explained profile.Use, gap float64) profile.Cause {
	const mostOfIt = 0.45
	// A fault on a mapped file can look like either of two causes, so those count together.
	switch blocked := max(0, explained.IO) + max(0, explained.Paging); {
	case max(explained.Denied, blocked) < mostOfIt*gap:
		return profile.Work
	case blocked > explained.Denied && explained.Paging > explained.IO:
		return profile.Paging
	case blocked > explained.Denied:
		return profile.IO
	}
	return profile.CPU
}

// moving returns blame for the waiting that the instants show and the slow ranks do not explain, if there is much.
func (b *blamer) moving(steadyShare float64, isBlamed []bool) []profile.Blame {
	const enoughInstants, rarer = 30, 8
	share := float64(b.tally.allHeld)/float64(max(1, b.tally.allSeen)) - steadyShare
	if share < minMovingShare || b.tally.allSeen < enoughInstants*b.known {
		return nil
	}
	var ranks []int32
	for i, count := range b.tally.heldUp {
		if !isBlamed[i] && count > 0 && int(count)*rarer*b.known >= b.tally.allHeld {
			ranks = append(ranks, int32(i))
		}
	}
	if len(ranks) < 2 {
		return nil
	}
	explained := b.meanUse(ranks)
	explained.Denied *= mean(ranks, b.busyOf)
	if slices.ContainsFunc(ranks, func(i int32) bool { return b.ranks[i].host.IsCrowded }) {
		explained.Denied = 0 // There, ranks that wait deny each other the CPU.
	}
	blame := b.newBlame(ranks, share, causeOf(explained, share))
	blame.Moves, blame.Hosts = true, nil
	return []profile.Blame{blame}
}

func (j *job) newBlame(culprits []int32, share float64, cause profile.Cause) profile.Blame {
	blame := profile.Blame{Ranks: j.numbersOf(culprits), Share: round(share), Cause: cause,
		Hosts: j.wholeHosts(culprits)}
	if cause == profile.CPU {
		blame.Rival = j.commonRival(culprits)
		for _, i := range culprits {
			if r := j.ranks[i]; !r.host.IsCrowded || r.Rival != nil && r.Rival.Kind == profile.OtherProcess {
				blame.DeniedFor = max(blame.DeniedFor, time.Duration(float64(r.DeniedFor)*float64(time.Second)))
			}
		}
	}
	return blame
}

// wholeHosts returns the hosts of some ranks, if those are nearly all the ranks there.
func (j *job) wholeHosts(indexes []int32) (names []string) {
	const nearlyAll = 0.85
	counts := map[*profile.Samples]int{}
	for _, i := range indexes {
		counts[j.ranks[i].host]++
	}
	for _, h := range j.hosts {
		if count := counts[h]; count > 0 && float64(count) < nearlyAll*float64(len(h.Ranks)) {
			return nil
		} else if count > 0 {
			names = append(names, h.Host)
		}
	}
	if len(names) == len(j.hosts) {
		return nil
	}
	return names
}

// commonRival returns the rival of the kind that denies those ranks most, or nil.
func (j *job) commonRival(indexes []int32) (common *profile.Rival) {
	denied := map[profile.RivalKind]float32{}
	for _, i := range indexes {
		if r := j.ranks[i]; r.Rival != nil {
			denied[r.Rival.Kind] += r.Denied
			if common == nil || denied[r.Rival.Kind] > denied[common.Kind] {
				common = r.Rival
			}
		}
	}
	return common
}
