package evidence

import (
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// soundSnapshot has two ranks that wait for a message on communicator 1, and have a collective open on 2.
func soundSnapshot() *Snapshot {
	var ranks []Rank
	for n := range 2 {
		state := State{Posted: []Op{{Kind: Receive, Comm: 1}, {Kind: OfAll, Comm: 2}}, Waits: []Wait{{Ops: []int{0}}}}
		memberships := []Membership{memberOf(1, n, 0)}
		ranks = append(ranks, Rank{Number: n, State: state, Peers: []int32{0, Nobody}, Memberships: memberships})
	}
	return &Snapshot{Size: 4, Hosts: []Host{Merge("a", ranks)}}
}

func TestCheckRefusesDamage(t *testing.T) {
	if err := soundSnapshot().Check(); err != nil {
		t.Fatal(err)
	}
	for name, damage := range map[string]func(*Host){
		"a rank past the job's size":  func(h *Host) { h.Ranks = idset.Of(0, 4) },
		"a pid too few":               func(h *Host) { h.Pids = h.Pids[1:] },
		"a peer too few":              func(h *Host) { h.Groups[0].Peers = h.Groups[0].Peers[1:] },
		"a wait for no posted op":     func(h *Host) { h.Groups[0].Waits[0].Ops[0] = 2 },
		"a communicator with no size": func(h *Host) { h.Comms[0].Size = 0 },
		"a comm rank too few":         func(h *Host) { h.Comms[0].Members[0].CommRanks = []int32{1} },
	} {
		s := soundSnapshot()
		damage(&s.Hosts[0])
		if s.Check() == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestExtentCountsRanksAndWaits(t *testing.T) {
	const ranks, waits, awaitedOps = 4, 2, 2
	if got := soundSnapshot().Extent(); got != ranks+waits+awaitedOps {
		t.Errorf("got %d", got)
	}
}

func TestMessagesAreNeededOnlyWhereOneIsOpen(t *testing.T) {
	scope := soundSnapshot().Needs()
	for id, want := range map[CommID][2]bool{1: {true, true}, 2: {true, false}, 3: {false, false}} {
		if collectives, messages := scope.Wants(id); [2]bool{collectives, messages} != want {
			t.Errorf("communicator %d: collectives %v, messages %v", id, collectives, messages)
		}
	}
}

func TestTallyTellsWhetherTagsAreTheSame(t *testing.T) {
	twice8 := Tally{Count: 2, Sum: 16, Squares: 128}
	if tag, same := twice8.Tag(); tag != 8 || !same {
		t.Errorf("got %d, %v", tag, same)
	}
	tags0And16 := Tally{Count: 2, Sum: 16, Squares: 256}
	if _, same := tags0And16.Tag(); same {
		t.Error("tags 0 and 16 were taken for the same")
	}
}

func TestCommIDKeepsAllItsBitsAsText(t *testing.T) {
	const id = CommID(1<<64 - 2)
	text, _ := id.MarshalText()
	var back CommID
	if err := back.UnmarshalText(text); err != nil || back != id {
		t.Errorf("%s gave %x, %v", text, back, err)
	}
	if back.UnmarshalText([]byte("world")) == nil {
		t.Error("a word was accepted as an id")
	}
}
