package kvs

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A cluster is a Coordinator and some Stores, whose messages wait in ordered links
// until the test delivers them.
type cluster struct {
	coordinator *Coordinator
	stores      []*Store
	hosts       map[jobinfo.Proc]int
	links       [][]msg.Message // at 2*host towards the launcher, and after it the way back
	received    []msg.Message   // all that the launcher has received
	now         time.Time
}

// newCluster takes, for each world, the host of each rank.
func newCluster(worlds ...[]int) *cluster {
	hosts := slices.Max(slices.Concat(worlds...)) + 1
	c := &cluster{hosts: map[jobinfo.Proc]int{}, links: make([][]msg.Message, 2*hosts)}
	c.coordinator = NewCoordinator(func(m msg.Message, hosts ...int) {
		for _, host := range hosts {
			c.links[2*host+1] = append(c.links[2*host+1], m)
		}
	}, func(proc jobinfo.Proc) (int, bool) {
		host, ok := c.hosts[proc]
		return host, ok
	})
	for host := range hosts {
		store := NewStore(host, fmt.Sprint("n", host), func(m msg.Message) {
			c.links[2*host] = append(c.links[2*host], m)
		})
		for i, hostByRank := range worlds {
			launch := &msg.Launch{World: jobinfo.World{ID: i + 1, Size: len(hostByRank)}, HostID: host}
			for rank, rankHost := range hostByRank {
				c.hosts[jobinfo.Proc{World: i + 1, Rank: rank}] = rankHost
				if rankHost == host {
					launch.Ranks = append(launch.Ranks, jobinfo.Assignment{Rank: rank})
				}
			}
			store.Add(launch)
		}
		c.stores = append(c.stores, store)
	}
	return c
}

func first(rank int) jobinfo.Proc { return jobinfo.Proc{World: jobinfo.FirstWorld, Rank: rank} }

func (c *cluster) of(proc jobinfo.Proc) *Store { return c.stores[c.hosts[proc]] }

// deliveries returns a step for each link that holds a message.
func (c *cluster) deliveries() (steps []func()) {
	for link, queue := range c.links {
		if len(queue) > 0 {
			steps = append(steps, func() {
				c.links[link] = queue[1:]
				if link%2 == 0 {
					c.received = append(c.received, queue[0])
					c.coordinator.Handle(link/2, queue[0], c.now)
				} else {
					c.stores[link/2].Handle(queue[0])
				}
			})
		}
	}
	return steps
}

func (c *cluster) deliverAll() {
	for steps := c.deliveries(); len(steps) > 0; steps = c.deliveries() {
		steps[0]()
	}
}

// shuffle takes deliveries and the ranks' own steps in random order, until there are none.
func (c *cluster) shuffle(t *rapid.T, rankSteps func() []func()) {
	for {
		steps := append(rankSteps(), c.deliveries()...)
		if len(steps) == 0 {
			return
		}
		steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
	}
}

func drawWorld(t *rapid.T) []int {
	return rapid.SliceOfN(rapid.IntRange(0, 2), 1, 5).Draw(t, "hosts")
}

// An instance is one use of a fence, and what the test has seen of it.
type instance struct {
	fence             Fence
	members           []jobinfo.Proc
	entered, released int
	context           uint64
}

func drawInstance(t *rapid.T, worlds [][]int) instance {
	m := instance{fence: Fence{Name: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name")}}
	for i, hostByRank := range worlds {
		ranks := idset.Of(rapid.SliceOfN(rapid.IntRange(0, len(hostByRank)-1), 1-i, 8).Draw(t, "ranks")...)
		if len(ranks) > 0 {
			m.fence.Members = append(m.fence.Members, jobinfo.Group{World: i + 1, Ranks: ranks})
		}
		for rank := range ranks.All() {
			m.members = append(m.members, jobinfo.Proc{World: i + 1, Rank: rank})
		}
	}
	return m
}

// Ranks do not wait for a release before their next fence, so instances overlap.
func TestFencesReleaseAllMembersAndNobodyEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		worlds := [][]int{drawWorld(t), drawWorld(t)}
		c := newCluster(worlds...)
		choices := []instance{drawInstance(t, worlds), drawInstance(t, worlds), drawInstance(t, worlds)}
		instances := rapid.SliceOfN(rapid.SampledFrom(choices), 1, 8).Draw(t, "instances")
		var procs []jobinfo.Proc
		toEnter := map[jobinfo.Proc][]*instance{}
		for i := range instances {
			m := &instances[i]
			m.fence.Collect, m.fence.Context = rapid.Bool().Draw(t, "collect"), rapid.Bool().Draw(t, "context")
			for _, proc := range m.members {
				if toEnter[proc] == nil {
					procs = append(procs, proc)
					c.of(proc).Commit(proc, []byte("local"), []byte(proc.String()))
				}
				toEnter[proc] = append(toEnter[proc], m)
			}
		}
		owners := map[uint64]*instance{}
		released := func(proc jobinfo.Proc, m *instance, context uint64) {
			m.released++
			if m.entered < len(m.members) {
				t.Fatalf("%v left %+v early", proc, m)
			}
			if m.fence.Context {
				differsFromPeers := m.context != 0 && m.context != context
				isReused := owners[context] != nil && owners[context] != m
				if context == 0 || differsFromPeers || isReused {
					t.Fatalf("%v got context %d from %+v", proc, context, m)
				}
				m.context = context
				owners[context] = m
			}
			for _, peer := range m.members {
				info, _ := c.of(proc).Cached(peer)
				if m.fence.Collect && c.of(peer) != c.of(proc) && string(info.Data) != peer.String() {
					t.Fatalf("%v has %+v as the ProcInfo of %v", proc, info, peer)
				}
			}
		}
		c.shuffle(t, func() (steps []func()) {
			for _, proc := range procs {
				if todo := toEnter[proc]; len(todo) > 0 {
					steps = append(steps, func() {
						toEnter[proc] = todo[1:]
						todo[0].entered++
						done := func(context uint64) { released(proc, todo[0], context) }
						if err := c.of(proc).Enter(proc, todo[0].fence, done); err != nil {
							t.Fatal(err)
						}
					})
				}
			}
			return steps
		})
		for _, m := range instances {
			if m.released != len(m.members) {
				t.Fatalf("not every member left %+v once", m)
			}
		}
		hasFences := func(s *Store) bool { return len(s.fences) > 0 }
		if len(c.coordinator.fences) > 0 || slices.ContainsFunc(c.stores, hasFences) {
			t.Fatal("a finished fence still takes memory")
		}
	})
}

func TestBarrierSharesPairs(t *testing.T) {
	const barriers = 3
	rapid.Check(t, func(t *rapid.T) {
		hostByRank := drawWorld(t)
		c := newCluster(hostByRank, []int{0})
		passed, waiting := make([]int, len(hostByRank)), make([]bool, len(hostByRank))
		enter := func(rank int) {
			store := c.of(first(rank))
			waiting[rank] = true
			store.Put(1, fmt.Sprint(rank, passed[rank]), strconv.Itoa(rank))
			if err := store.Barrier(first(rank), func() {
				for peer := range hostByRank {
					if got, _ := store.Get(1, fmt.Sprint(peer, passed[rank])); got != strconv.Itoa(peer) {
						t.Fatalf("after barrier %d, rank %d reads %q from rank %d", passed[rank], rank, got, peer)
					}
				}
				passed[rank]++
				waiting[rank] = false
			}); err != nil {
				t.Fatal(err)
			}
		}
		c.shuffle(t, func() (steps []func()) {
			for rank := range hostByRank {
				if !waiting[rank] && passed[rank] < barriers {
					steps = append(steps, func() { enter(rank) })
				}
			}
			return steps
		})
		if slices.Min(passed) != barriers {
			t.Fatalf("barriers passed, by rank: %v", passed)
		}
		if _, ok := c.stores[0].Get(2, "0 0"); ok {
			t.Fatal("another world sees the pairs")
		}
		pairs := 0
		for _, m := range c.received {
			pairs += countRecords(m.(*msg.FenceIn).Records)
		}
		oneHost := slices.Min(hostByRank) == slices.Max(hostByRank)
		if oneHost && len(c.received) > 0 || !oneHost && pairs != barriers*len(hostByRank) {
			t.Fatalf("%d pairs travelled in %d messages; each should travel once, and only between hosts",
				pairs, len(c.received))
		}
	})
}

func TestEnterRefusesBadMembers(t *testing.T) {
	for name, members := range map[string][]jobinfo.Group{
		"nobody":              nil,
		"without the caller":  {{World: 1, Ranks: idset.Of(1)}},
		"only another world":  {{World: 2, Ranks: idset.Of(0)}},
		"a rank past the end": {{World: 1, Ranks: idset.Range(0, 2)}},
		"an unknown world":    {{World: 1, Ranks: idset.Of(0)}, {World: 3, Ranks: idset.Of(0)}},
		"an empty group":      {{World: 1, Ranks: idset.Of(0)}, {World: 2}},
	} {
		store := newCluster([]int{0, 0}, []int{0}).stores[0]
		err := store.Enter(first(0), Fence{Members: members}, func(uint64) {})
		if err == nil || len(store.fences) > 0 {
			t.Errorf("%s: got %v and %d fences", name, err, len(store.fences))
		}
	}
}

func TestFetch(t *testing.T) {
	commit := func(s *Store, proc jobinfo.Proc) { s.Commit(proc, []byte("local"), []byte("remote")) }
	for _, test := range []struct {
		name    string
		rank    int
		release func(*Store, jobinfo.Proc) // nil if the fetch does not wait
		want    string
	}{
		{"local rank commits", 1, commit, "n0 local"},
		{"remote rank commits", 2, commit, "n1 remote"},
		{"local rank ends", 1, (*Store).Ended, "n0 "},
		{"remote rank finalizes", 2, (*Store).Finalize, "n1 "},
		{"local rank at once", 1, nil, "n0 "},
		{"remote rank at once", 2, nil, "n1 "},
		{"no such rank", 3, nil, "none"},
	} {
		c := newCluster([]int{0, 0, 1})
		proc := first(test.rank)
		var got []string
		c.stores[0].Fetch(proc, test.release != nil, func(info *jobinfo.ProcInfo) {
			if info == nil {
				got = append(got, "none")
			} else {
				got = append(got, info.Hostname+" "+string(info.Data))
			}
		})
		c.deliverAll()
		if test.release != nil {
			c.of(proc).Join(proc) // a fetch may come before its target starts
			c.deliverAll()
			if got != nil {
				t.Errorf("%s: answered early with %q", test.name, got)
			}
			test.release(c.of(proc), proc)
			c.of(proc).Ended(proc)
			c.deliverAll()
		}
		_, cached := c.stores[0].Cached(proc)
		if !slices.Equal(got, []string{test.want}) || cached != (test.rank == 2) {
			t.Errorf("%s: got %q, cached %v; want %q", test.name, got, cached, test.want)
		}
	}
}

func TestEachInitCountIsReportedOnce(t *testing.T) {
	c := newCluster([]int{0, 0})
	store := c.stores[0]
	store.Join(first(1))
	store.Join(first(0))
	store.Commit(first(0), []byte("old"), []byte("old"))
	store.Finalize(first(0))
	if got := store.Stage(first(0)); got != jobinfo.Finalized {
		t.Errorf("the stage after Finalize is %v", got)
	}
	store.Join(first(0))
	local, remote := store.Committed(first(0))
	if local != nil || remote != nil || store.Stage(first(0)) != jobinfo.InMPI || store.InitCount(first(0)) != 2 {
		t.Errorf("the second program starts as %+v", store.ranks[first(0)])
	}
	store.Abort(first(1), 42)
	c.deliverAll()
	want := []msg.Message{
		&msg.Initialized{Proc: first(1), InitCount: 1},
		&msg.Initialized{Proc: first(0), InitCount: 2},
		&msg.Abort{Proc: first(1), Code: 42},
	}
	if !reflect.DeepEqual(c.received, want) {
		t.Errorf("the launcher received %#v", c.received)
	}
}

func TestALaterProgramsWaitForTheWorldIsReportedOnce(t *testing.T) {
	c := newCluster([]int{0, 0})
	store := c.stores[0]
	for range 2 {
		for rank := range 2 {
			store.Join(first(rank))
			if err := store.Barrier(first(rank), func() {}); err != nil {
				t.Fatal(err)
			}
		}
	}
	c.deliverAll()
	want := []msg.Message{
		&msg.Initialized{Proc: first(0), InitCount: 1},
		&msg.Initialized{Proc: first(0), InitCount: 2},
		&msg.Initialized{Proc: first(0), InitCount: 2, Waiting: true},
	}
	if !reflect.DeepEqual(c.received, want) {
		t.Errorf("the launcher received %#v", c.received)
	}
}

func TestNames(t *testing.T) {
	// A step acts for the rank on host 0 or 1.
	type step func(c *cluster, done func(*msg.Reply))
	publish := func(rank int, keys ...string) step {
		return func(c *cluster, done func(*msg.Reply)) {
			var names []jobinfo.PublishedName
			for _, key := range keys {
				names = append(names, jobinfo.PublishedName{
					Key: key, Value: fmt.Append(nil, rank), Owner: first(rank), Once: key == "once",
				})
			}
			c.stores[rank].Publish(&msg.Publish{Names: names}, done)
		}
	}
	lookup := func(wait time.Duration, keys ...string) step {
		return func(c *cluster, done func(*msg.Reply)) {
			c.stores[1].Lookup(&msg.Lookup{Keys: keys, Wait: wait}, done)
		}
	}
	unpublish := func(keys ...string) step {
		return func(c *cluster, done func(*msg.Reply)) {
			c.stores[0].Unpublish(&msg.Unpublish{Owner: first(0), Keys: keys}, done)
		}
	}
	pass := func(d time.Duration) step {
		return func(c *cluster, _ func(*msg.Reply)) {
			c.now = c.now.Add(d)
			c.coordinator.AnswerLookups(c.now)
		}
	}
	results := map[msg.Result]string{
		msg.OK: "ok", msg.NotFound: "missing", msg.Duplicate: "duplicate", msg.TimedOut: "late",
	}
	for _, test := range []struct {
		name  string
		steps []step
		want  string // the replies that each step brings
	}{
		{"found on another host", []step{publish(0, "a"), lookup(0, "a"), lookup(0, "a")}, "[[ok] [ok a=0] [ok a=0]]"},
		{"missing", []step{lookup(0, "a")}, "[[missing]]"},
		{"a duplicate spoils its whole request", []step{publish(0, "a"), publish(1, "b", "a"), lookup(0, "a", "b")},
			"[[ok] [duplicate] [ok a=0]]"},
		{"waits for all keys", []step{lookup(9, "a", "b"), publish(0, "a"), publish(1, "b"), pass(9)},
			"[[] [ok] [ok ok a=0 b=1] []]"},
		{"times out", []step{lookup(9, "a"), pass(8), pass(1), publish(0, "a")}, "[[] [] [late] [ok]]"},
		{"times out with a part", []step{publish(0, "a"), lookup(9, "a", "b"), pass(9)}, "[[ok] [] [ok a=0]]"},
		{"read once", []step{lookup(9, "once"), lookup(9, "once"), publish(0, "once"), pass(9)},
			"[[] [] [ok ok once=0] [late]]"},
		{"unpublished by key", []step{publish(0, "a", "b"), unpublish("a"), unpublish("a"), lookup(0, "a", "b")},
			"[[ok] [ok] [missing] [ok b=0]]"},
		{"unpublished by owner", []step{publish(0, "a"), publish(1, "b"), unpublish(), lookup(0, "a", "b")},
			"[[ok] [ok] [ok] [ok b=1]]"},
	} {
		c := newCluster([]int{0, 1})
		var got [][]string
		for _, step := range test.steps {
			got = append(got, nil)
			step(c, func(reply *msg.Reply) {
				text := results[reply.Result]
				for _, name := range reply.Names {
					text += " " + name.Key + "=" + string(name.Value)
				}
				got[len(got)-1] = append(got[len(got)-1], text)
			})
			c.deliverAll()
		}
		if fmt.Sprint(got) != test.want {
			t.Errorf("%s: got %v, want %s", test.name, got, test.want)
		}
	}
}

func TestANewProgramForgetsTheProcInfosOfTheLast(t *testing.T) {
	c := newCluster([]int{0, 0, 1}, []int{1})
	store := c.stores[0]
	peer, child := first(2), jobinfo.Proc{World: 2}
	check := func(when string, proc jobinfo.Proc, want bool) {
		if _, got := store.Cached(proc); got != want {
			t.Errorf("%s, the ProcInfo of %v is cached: %v", when, proc, got)
		}
	}
	store.Join(first(0))
	for _, proc := range []jobinfo.Proc{peer, child} {
		store.Fetch(proc, false, func(*jobinfo.ProcInfo) {})
	}
	c.deliverAll()
	store.Join(first(1))
	check("after a slower rank joins", peer, true)
	store.Finalize(first(0))
	store.Join(first(0))
	check("in the second program", peer, false)
	check("in the second program", child, true)
}

// Locality strings of two hosts would compare as if the ranks shared a core.
func TestBindingsStayOnTheirHost(t *testing.T) {
	store := NewStore(0, "n0", func(msg.Message) {})
	store.Add(&msg.Launch{
		World: jobinfo.World{ID: jobinfo.FirstWorld, Size: 1},
		Ranks: []jobinfo.Assignment{{CPUs: idset.Of(1), Locality: "CR1"}},
	})
	local, remote := store.ProcInfo(first(0)).Assignment, store.remoteProcInfo(first(0)).Assignment
	if local.Locality != "CR1" || remote.Locality != "" || remote.CPUs != nil {
		t.Errorf("neighbours see %+v, and other hosts %+v", local, remote)
	}
}

func TestForgottenWorldLeavesNothing(t *testing.T) {
	c := newCluster([]int{0}, []int{0, 1})
	child := jobinfo.Proc{World: 2, Rank: 1}
	c.stores[0].Fetch(child, false, func(*jobinfo.ProcInfo) {})
	if err := c.of(child).Barrier(child, func() {}); err != nil { // The other rank never enters.
		t.Fatal(err)
	}
	c.deliverAll()
	for host, s := range c.stores {
		s.Handle(&msg.Forget{World: 2})
		if len(s.worlds) != 1 || len(s.ranks) != 1-host || len(s.fetched) != 0 || len(s.fences) != 0 {
			t.Errorf("host %d keeps %+v", host, s)
		}
	}
}
