package record

import (
	"encoding/binary"
	"maps"
	"slices"
	"testing"
	"unsafe"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// expectReadable takes a page of rank 1 of 4 as far as a report would. The launcher trusts what its agents send.
func expectReadable(t *testing.T, parts map[uintptr][]byte, before Counters) {
	page := pageOf(t, parts)
	page.Waiters()
	r := page.Read(before, evidence.Scope{All: true}, nil)
	if r.Size != 4 { // A survey takes such a page for another program's, and does not use it.
		return
	}
	rank := evidence.Rank{Number: 1, Peers: r.Peers, Recent: r.Recent, Memberships: r.Memberships, Flows: r.Flows}
	rank.State = evidence.State{Stage: r.Stage, Recorded: true, Posted: r.Posted}
	for _, w := range r.Waiters {
		rank.Waits = append(rank.Waits, w.Wait)
	}
	s := &evidence.Snapshot{Size: 4, Hosts: []evidence.Host{evidence.Merge("a", []evidence.Rank{rank})}}
	if err := s.Check(); err != nil {
		t.Fatalf("%v: %+v", err, s)
	}
	diagnose.Of(s)
}

// Every three bytes of damage are a stray write into one of the slots that are in use.
func FuzzPage(f *testing.F) {
	f.Add([]byte{}, true)
	f.Add([]byte{0, 40, 200, 0, 44, 9}, false)
	f.Fuzz(func(t *testing.T, damage []byte, still bool) {
		head := header{format: pageFormat, stage: stageRunning, size: 4}
		head.threadSlots, head.commSlots, head.requestSlots, head.channelSlots = 1, 3, 1, 1
		waiter := thread{inCall: 1, calls: [recentCalls]call{collectiveCall("MPI_Barrier", nobody, -1)}}
		world := comm{id: 1, size: 4, rank: 1, count: 1, runCount: 1}
		send := request{call: sendCall("MPI_Isend", 1, 0), state: requestActive, waiter: 1}
		send.call.comm = 2
		parts := map[uintptr][]byte{
			0:                                      bytesOf(head),
			unsafe.Offsetof(pageLayout{}.threads):  bytesOf(waiter),
			unsafe.Offsetof(pageLayout{}.comms):    bytesOf(comm{}, world, comm{id: 2, size: 2}),
			unsafe.Offsetof(pageLayout{}.requests): bytesOf(send),
			unsafe.Offsetof(pageLayout{}.channels): bytesOf(channel{comm: 2, peer: 1, sent: tally{count: 1}}),
		}
		var cells []*byte
		for _, offset := range slices.Sorted(maps.Keys(parts)) {
			for i := range parts[offset] {
				cells = append(cells, &parts[offset][i])
			}
		}
		for ; len(damage) >= 3; damage = damage[3:] {
			*cells[int(binary.BigEndian.Uint16(damage))%len(cells)] = damage[2]
		}
		var before Counters
		if !still {
			before.Steps = 9
		}
		expectReadable(t, parts, before)
	})
}

func FuzzSelfReport(f *testing.F) {
	for _, report := range selfReports(f) {
		f.Add(report)
	}
	f.Fuzz(func(t *testing.T, report string) { expectReadable(t, goPageParts(report), Counters{}) })
}
