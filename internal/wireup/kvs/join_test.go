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

// Hosts do not wait for a release before their next fence, so rounds overlap.
func TestEachLinkOfATreeCarriesOneFenceInForARound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.IntRange(1, 8).Draw(t, "hosts")
		parents, joiners := make([]int, hosts), make([]*FenceMerger, hosts)
		for host := range hosts {
			parents[host], joiners[host] = rapid.IntRange(msg.Root, host-1).Draw(t, "parent"), NewFenceMerger()
		}
		worlds := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, hosts-1), 1, 8), 2, 2).Draw(t, "worlds")
		for i, places := range worlds {
			for rank, host := range places {
				for node := host; node != msg.Root; node = parents[node] {
					joiners[node].Assign(&msg.Assignments{World: i + 1, Ranks: []jobinfo.Assignment{{Rank: rank}}})
				}
			}
		}
		choices := []meeting{drawMeeting(t, worlds), drawMeeting(t, worlds), drawMeeting(t, worlds)}
		meetings := rapid.SliceOfN(rapid.SampledFrom(choices), 1, 8).Draw(t, "meetings")

		links := make([][]*msg.FenceIn, 2*hosts) // at 2*host from its agent to its guard, and after it from there to the parent
		due := make([]int, hosts)                // the rounds that each guard has yet to send
		open := map[string][]int{}               // by key: the meetings that are not yet released
		memberHosts := make([]idset.Set, len(meetings))
		for i, m := range meetings {
			key, ins, passed := m.fence.key(), map[int]*msg.FenceIn{}, map[int]bool{}
			open[key] = append(open[key], i)
			for _, proc := range m.members {
				host := worlds[proc.World-1][proc.Rank]
				if ins[host] == nil {
					ins[host] = &msg.FenceIn{Key: key, Members: m.fence.Members, Hosts: idset.Of(host)}
					links[2*host], memberHosts[i] = append(links[2*host], ins[host]), memberHosts[i].Union(idset.Of(host))
				}
				ins[host].Arrived++
				ins[host].Records = appendRecord(ins[host].Records, cardKey(proc), fmt.Append(nil, i))
				for node := host; node != msg.Root && !passed[node]; node = parents[node] {
					passed[node], due[node] = true, due[node]+1
				}
			}
		}

		center := NewCoordinator(func(m msg.Message, to ...int) {
			out := m.(*msg.FenceOut)
			i := takeFirst(open, out.Key)
			if !slices.Equal(to, slices.Collect(memberHosts[i].All())) {
				t.Fatalf("round %d is released on %v, want %v", i, to, memberHosts[i])
			}
			var records []byte
			for _, proc := range meetings[i].members {
				records = appendRecord(records, cardKey(proc), fmt.Append(nil, i))
				if value, found := table(out.Table).find(cardKey(proc)); !found || string(value) != fmt.Sprint(i) {
					t.Fatalf("round %d has %q, %v from %v", i, value, found, proc)
				}
			}
			if want := len(newTable(records)); len(out.Table) != want {
				t.Fatalf("the table of round %d takes %d bytes, want %d", i, len(out.Table), want)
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
			in, sender, node := links[link][0], link/2, link/2
			if links[link] = links[link][1:]; link%2 == 1 {
				node = parents[sender]
			}
			if node == msg.Root {
				center.Handle(sender, in, time.Time{})
			} else if joined := joiners[node].Add(sender, in); joined != nil {
				links[2*node+1], due[node] = append(links[2*node+1], joined), due[node]-1
			}
		}
		if len(open) > 0 || !slices.Equal(due, make([]int, hosts)) {
			t.Fatalf("rounds never released: %v; rounds not sent, by host: %v", open, due)
		}
		if slices.ContainsFunc(joiners, func(j *FenceMerger) bool { return len(j.rounds) > 0 }) {
			t.Fatal("a finished fence still takes memory")
		}
	})
}
