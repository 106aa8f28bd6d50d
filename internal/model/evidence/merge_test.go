package evidence

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func memberOf(id CommID, rank, runs int) Membership {
	s := Membership{Comm: Comm{ID: id, Size: 4}, CommRank: int32(rank), History: Members{Counted: true}}
	for n := range runs {
		s.History.Runs = append(s.History.Runs, Run{From: uint64(n + 1), Call: "MPI_Barrier"})
	}
	return s
}

func countedComms(h Host) (ids []CommID) {
	for _, c := range h.Comms {
		if slices.ContainsFunc(c.Members, func(m Members) bool { return m.Counted }) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func TestFlowsAreNetted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ranks := []Rank{{Number: 0}, {Number: 1}}
		want := map[Channel]Tally{}
		for i := range rapid.IntRange(0, 30).Draw(t, "flows") {
			channel := Channel{Comm: 1, To: rapid.Int32Range(0, 3).Draw(t, "to")}
			tally := Tally{}.Plus(rapid.Int64Range(-1, 1).Draw(t, "count"), Tally{1, 3, 9})
			ranks[i%2].Flows = append(ranks[i%2].Flows, Flow{channel, tally})
			want[channel] = want[channel].Plus(1, tally)
		}
		for _, f := range Merge("a", ranks).Flows {
			if f.Tally != want[f.Channel] || f.Count == 0 {
				t.Fatalf("got %+v, want %+v", f, want[f.Channel])
			}
			want[f.Channel] = Tally{}
		}
		for channel, tally := range want {
			if tally != (Tally{}) {
				t.Fatalf("%+v is missing", channel)
			}
		}
	})
}

func TestOnlyTheBusiestCommunicatorGoesUncounted(t *testing.T) {
	quiet := Flow{Channel{Comm: 1}, Tally{Count: 1}}
	first := Rank{Memberships: []Membership{memberOf(1, 0, 0), memberOf(2, 0, 0)}, Flows: []Flow{quiet}}
	second := Rank{Number: 1, Memberships: []Membership{memberOf(2, 1, 1)}}
	for to := range int32(MaxFlows + 5) {
		second.Flows = append(second.Flows, Flow{Channel{Comm: 2, To: to}, Tally{Count: 1}})
	}
	h := Merge("a", []Rank{first, second})
	if !slices.Equal(h.Flows, []Flow{quiet}) || !slices.Equal(countedComms(h), []CommID{1}) {
		t.Errorf("%d flows are kept, and communicators %v are counted", len(h.Flows), countedComms(h))
	}
}

func TestMembershipsPastTheLimits(t *testing.T) {
	const waitedOn, runs = maxHistories + 1, 8
	first := Rank{}
	for id := range CommID(maxHistories) {
		first.Memberships = append(first.Memberships, memberOf(id+1, 0, runs))
	}
	// The second rank's history on communicator 1 is one too many, and is left out. That on 2 is known already.
	second := Rank{Number: 1, State: State{Posted: []Op{{Comm: waitedOn}}}, Peers: []int32{0}}
	second.Memberships = []Membership{memberOf(1, 1, 1), memberOf(2, 1, runs), memberOf(waitedOn, 1, runs)}
	h := Merge("a", []Rank{first, second})
	if one := h.Comms[0].Members; len(one) != 1 || one[0].Counted || len(h.Gaps) != 1 {
		t.Errorf("the communicator that lacks a member has %+v, and the gaps are %v", one, h.Gaps)
	}
	if two := h.Comms[1].Members[0]; two.Ranks.Len() != 2 || !two.Counted || len(two.Runs) != runs {
		t.Errorf("the communicator that is whole has %+v", two)
	}
	last := h.Comms[len(h.Comms)-1]
	if last.ID != waitedOn || !reflect.DeepEqual(last.Members[0].Runs, second.Memberships[2].History.Runs[runs-1:]) {
		t.Errorf("the last communicator is %+v", last)
	}
}

func TestFlowSurvivesItsBinaryForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flow := rapid.Make[Flow]().Draw(t, "flow")
		data, _ := flow.MarshalBinary()
		var back Flow
		if err := back.UnmarshalBinary(data); err != nil || back != flow {
			t.Fatalf("got %+v, %v", back, err)
		}
		if back.UnmarshalBinary(data[:len(data)-1]) == nil {
			t.Fatal("a flow that is cut short was accepted")
		}
	})
}

func TestPeersAreDisregardedOnlyIfThereAreManyGroups(t *testing.T) {
	for size, wantGroups := range map[int]int{maxExactGroups: maxExactGroups, maxExactGroups + 1: 1} {
		var ranks []Rank
		for n := range size {
			ranks = append(ranks, Rank{Number: n, Recent: []Call{{Op: Op{Kind: Send}, Peer: n}}})
		}
		groups := Merge("a", ranks).Groups
		if len(groups) != wantGroups || groups[0].Exact != (wantGroups > 1) {
			t.Errorf("%d ranks gave %+v", size, groups)
		}
	}
}
