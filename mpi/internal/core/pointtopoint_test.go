package core

import "testing"

// A rank that sends to itself finds each message at the head of a ring, where the fast path looks.
func TestFastReceiveTakesOnlyItsOwnMessage(t *testing.T) {
	world, err := Start(Config{Hosts: []int32{0}, InProcess: true})
	if err != nil {
		t.Fatal(err)
	}
	defer world.Close()
	bytes := Type{ID: 1, Size: 1}
	send := func(text string, tag int) {
		if err := world.Send(&Message{Data: []byte(text), Type: bytes, Tag: tag}); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(room, tag int, want string, wantTag int) {
		t.Helper()
		m := &Message{Data: make([]byte, room), Type: bytes, Tag: tag}
		status, err := world.Recv(m)
		if err != nil || status.Tag != wantTag || string(m.Data[:status.Count]) != want {
			t.Errorf("got %q, %+v and %v; want %q with tag %d", m.Data, status, err, want, wantTag)
		}
	}
	send("a", 1)
	expect(1, 1, "a", 1) // This one attaches the ring.

	polls := world.pollCount
	send("bc", 7)
	expect(2, Any, "bc", 7)
	if world.pollCount != polls {
		t.Error("the message has not taken the fast path")
	}

	send("d", 1)
	send("e", 2)
	send("f", 1)
	expect(1, 2, "e", 2)
	expect(1, 1, "d", 1)
	expect(4, 1, "f", 1)

	var earlier Request
	first := &Message{Data: make([]byte, 1), Type: bytes, Tag: 1}
	world.Begin(&earlier, first, false, nil)
	send("g", 1)
	send("h", 1)
	expect(1, 1, "h", 1)
	if !earlier.Test() || string(first.Data) != "g" {
		t.Errorf("the earlier receive has got %q", first.Data)
	}

	other := &Comm{world.newCommunicator(worldID+7, "other", world.members), world.ctx}
	if err := other.Send(&Message{Data: []byte("x"), Type: bytes, Tag: 1}); err != nil {
		t.Fatal(err)
	}
	send("j", 1)
	expect(1, 1, "j", 1)
	if _, err := other.Recv(&Message{Data: make([]byte, 1), Type: bytes, Tag: 1}); err != nil {
		t.Fatal(err)
	}

	send("i", 1)
	if _, err := world.Recv(&Message{Data: make([]byte, 1), Type: Type{ID: 2, Size: 1}, Tag: 1}); err == nil {
		t.Error("a message of another type was taken")
	}

	ofCollective := header{commID: world.id, size: 1, call: newCallID(callAllreduce, 1, 1), tag: 1, typeID: bytes.ID}
	if !world.trySendInline(0, &ofCollective, []byte("y")) {
		t.Fatal("there is no room in the ring")
	}
	send("k", 1)
	expect(1, 1, "k", 1)
}
