package kvs

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// Hosts do not wait for a release before their next fence, so instances overlap.
func TestEachLinkOfATreeCarriesOneFenceInPerInstance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.IntRange(1, 8).Draw(t, "hosts")
		parents := make([]int, hosts)
		mergers := make([]*FenceMerger, hosts)
		for host := range hosts {
			parents[host] = rapid.IntRange(msg.Root, host-1).Draw(t, "parent")
			mergers[host] = NewFenceMerger()
		}
		worlds := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, hosts-1), 1, 8), 2, 2).Draw(t, "worlds")
		for i, hostByRank := range worlds {
			for rank, host := range hostByRank {
				for node := host; node != msg.Root; node = parents[node] {
					mergers[node].Assign(&msg.Assignments{World: i + 1, Ranks: []jobinfo.Assignment{{Rank: rank}}})
				}
			}
		}
		choices := []instance{drawInstance(t, worlds), drawInstance(t, worlds), drawInstance(t, worlds)}
		instances := rapid.SliceOfN(rapid.SampledFrom(choices), 1, 8).Draw(t, "instances")

		// links[2*host] leads from a host's agent to its guard, and the next from there to the parent.
		links := make([][]*msg.FenceIn, 2*hosts)
		due := make([]int, hosts)  // the instances that each guard has yet to send
		open := map[string][]int{} // by key: the instances that are not yet released
		memberHosts := make([]idset.Set, len(instances))
		for i, m := range instances {
			key := m.fence.key()
			ins := map[int]*msg.FenceIn{}
			passed := map[int]bool{}
			open[key] = append(open[key], i)
			for _, proc := range m.members {
				host := worlds[proc.World-1][proc.Rank]
				if ins[host] == nil {
					ins[host] = &msg.FenceIn{Key: key, Members: m.fence.Members, Hosts: idset.Of(host)}
					links[2*host] = append(links[2*host], ins[host])
					memberHosts[i] = memberHosts[i].Union(idset.Of(host))
				}
				ins[host].Arrived++
				ins[host].Records = appendRecord(ins[host].Records, procKey(proc), fmt.Append(nil, i))
				for node := host; node != msg.Root && !passed[node]; node = parents[node] {
					passed[node] = true
					due[node]++
				}
			}
		}

		coordinator := NewCoordinator(func(m msg.Message, to ...int) {
			out := m.(*msg.FenceOut)
			i := takeFirst(open, out.Key)
			if !slices.Equal(to, slices.Collect(memberHosts[i].All())) {
				t.Fatalf("instance %d is released on %v, want %v", i, to, memberHosts[i])
			}
			var records []byte
			for _, proc := range instances[i].members {
				records = appendRecord(records, procKey(proc), fmt.Append(nil, i))
				if value, found := table(out.Table).find(procKey(proc)); !found || string(value) != fmt.Sprint(i) {
					t.Fatalf("instance %d has %q, %v from %v", i, value, found, proc)
				}
			}
			if want := len(newTable(records)); len(out.Table) != want {
				t.Fatalf("the table of instance %d takes %d bytes, want %d", i, len(out.Table), want)
			}
		}, nil)
		for {
			var busy []int
			for link, queue := range links {
				if len(queue) > 0 {
					busy = append(busy, link)
				}
			}
			if busy == nil {
				break
			}
			link := rapid.SampledFrom(busy).Draw(t, "link")
			in := links[link][0]
			links[link] = links[link][1:]
			sender, node := link/2, link/2
			if link%2 == 1 {
				node = parents[sender]
			}
			if node == msg.Root {
				coordinator.Handle(sender, in, time.Time{})
			} else if merged := mergers[node].Add(sender, in); merged != nil {
				links[2*node+1] = append(links[2*node+1], merged)
				due[node]--
			}
		}
		if len(open) > 0 || !slices.Equal(due, make([]int, hosts)) {
			t.Fatalf("instances never released: %v; instances not sent, by host: %v", open, due)
		}
		if slices.ContainsFunc(mergers, func(j *FenceMerger) bool { return len(j.fences) > 0 }) {
			t.Fatal("a finished fence still takes memory")
		}
	})
}
