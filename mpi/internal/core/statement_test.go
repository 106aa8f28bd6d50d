package core

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"
)

func bytesMessage(size, peer, tag int) *Message {
	return &Message{Data: make([]byte, size), Type: Type{ID: uint32(reflect.Uint8), Size: 1}, Peer: peer, Tag: tag}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// rankrun reads this JSON from ranks of any version, so it must not change.
func TestStatementKeepsItsForm(t *testing.T) {
	const want = `{"posted":[` +
		`{"call":"MPI_Irecv","kind":"receive","comm":"1","tag":7,"bytes":8,"number":0,"peer":1}],` +
		`"waits":[{"call":"MPI_Test","kind":"any","ops":[0]}],"polls":true,"recent":[` +
		`{"call":"MPI_Bcast","kind":"collective of root","comm":"1","tag":0,"bytes":4,"number":1,"peer":1},` +
		`{"call":"MPI_Barrier","kind":"collective of all","comm":"1","tag":0,"bytes":-1,"number":2,"peer":-2},` +
		`{"call":"MPI_Irecv","kind":"receive","comm":"1","tag":7,"bytes":8,"number":0,"peer":1}],` +
		`"seats":[{"id":"1","made_by":"MPI_COMM_WORLD","size":2,"place":0,"count":2,"runs":[` +
		`{"from":1,"call":"MPI_Bcast","root":1,"bytes":4},{"from":2,"call":"MPI_Barrier","root":-2,"bytes":-1}]}],` +
		`"flows":[{"comm":"1","from":1,"to":0,"tag":5}],"stack":null,"activity":""}`
	worlds := twoHosts(t, nil)
	inBoth(func(rank int) {
		m := bytesMessage(4, 0, 5)
		if rank == 1 {
			must(t, worlds[rank].Send(m))
		}
		must(t, worlds[rank].Bcast(m.Data, m.Type, 1))
		must(t, worlds[rank].Barrier())
	})
	var receive Request
	worlds[0].Begin(&receive, bytesMessage(8, 1, 7), false, nil)
	receive.Test()

	worlds[0].mu.Lock()
	defer worlds[0].mu.Unlock()
	s := worlds[0].newStatement(true)
	s.Stack, s.Activity = nil, ""
	if got, _ := json.Marshal(s); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRetriesAreNotProgress(t *testing.T) {
	page := &Page{head: &pageHead{}, text: make([]byte, 1<<16)}
	world, err := Start(Config{Hosts: []int32{0}, InProcess: true, Page: page})
	if err != nil {
		t.Fatal(err)
	}
	defer world.Close()
	// updateAfter runs updatePage as if the rank had been still for some time, and returns the page's head.
	updateAfter := func(still time.Duration) pageHead {
		world.mu.Lock()
		defer world.mu.Unlock()
		world.progressAt = time.Now().Add(-still)
		world.updatePage()
		return *page.head
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	receiveInVain := func() {
		if _, err := world.WithContext(ctx).Recv(bytesMessage(1, 0, 0)); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}

	receiveInVain()
	first := updateAfter(0)
	receiveInVain()
	if head := updateAfter(time.Second); head.progress != first.progress || head.length == 0 {
		t.Errorf("a retry has changed the head from %+v to %+v", first, head)
	}
	must(t, world.Send(bytesMessage(1, 0, 0)))
	if head := updateAfter(time.Second); head.progress == first.progress || head.length != 0 {
		t.Errorf("a send has changed the head from %+v to %+v", first, head)
	}
}

func TestDumpShowsTheGoroutineThatWaits(t *testing.T) {
	const mpi = "github.com/rankrun/rankrun/mpi"
	const worker = "goroutine 7 [syscall]:\n" +
		mpi + "/internal/core.(*Engine).await(0x1)\n\t/mod/progress.go:1 +0x1\n" +
		mpi + ".Recv[...](0x1)\n\t/mod/messages.go:2 +0x1\n" +
		"main.work()\n\t/src/main.go:30 +0x1\n" +
		"sync.(*WaitGroup).Go.func1()\n\t/go/src/sync/waitgroup.go:3 +0x1\n"
	for state, want := range map[string]goroutine{
		"chan receive": {[]stackFrame{{"main.work", "/src/main.go", 30}}, "Recv", "waiting for I/O", false},
		"sleep":        {[]stackFrame{{"main.main", "/src/main.go", 9}}, "", "sleeping", false},
	} {
		main := "goroutine 1 [" + state + "]:\nmain.main()\n\t/src/main.go:9 +0x1\n"
		dump := "goroutine 9 [running]:\n\n" + main + "\n" + worker
		if got := readDump(dump, "/go/src/"); !reflect.DeepEqual(got, want) {
			t.Errorf("with main in %s: got %+v, want %+v", state, got, want)
		}
	}
}
