package record

import (
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

func bytesOf[T any](slots ...T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&slots[0])), uintptr(len(slots))*unsafe.Sizeof(slots[0]))
}

// expectReadable takes a page of rank 1 of 4 as far as a report would. The job trusts what its agents send.
func expectReadable(t *testing.T, parts map[uintptr][]byte, before Counters) {
	fd, err := unix.MemfdCreate("page", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	page := &Page{InitCount: 1, file: os.NewFile(uintptr(fd), "page")}
	defer page.Close()
	for offset, part := range parts {
		if _, err := page.file.WriteAt(part, int64(offset)); err != nil {
			t.Fatal(err)
		}
	}
	page.Waiters()
	r := page.Read(before, evidence.Scope{All: true}, nil)
	if r.Size != 4 { // a survey takes such a page for another program's
		return
	}
	rank := evidence.Rank{Number: 1, State: evidence.State{Stage: r.Stage, Recorded: true, Posted: r.Posted}, Peers: r.Peers, Recent: r.Recent, Memberships: r.Memberships, Flows: r.Flows}
	for _, w := range r.Waiters {
		rank.Waits = append(rank.Waits, w.Wait)
	}
	s := &evidence.Snapshot{Size: 4, Hosts: []evidence.Host{evidence.Merge("a", []evidence.Rank{rank})}}
	if err := s.Check(); err != nil {
		t.Fatalf("%v: %+v", err, s)
	}
	diagnose.Of(s)
}

// Every three bytes of damage are a wild write into one of the slots that are in use.
func FuzzPage(f *testing.F) {
	f.Add([]byte{}, true)
	f.Add([]byte{0, 40, 200, 0, 44, 9}, false)
	f.Fuzz(func(t *testing.T, damage []byte, still bool) {
		op := func(name string) uint16 {
			return uint16(slices.IndexFunc(wrappers(), func(w wrapper) bool { return w.name == name }))
		}
		barrier := call{op: op("MPI_Barrier"), comm: worldSlot, dest: evidence.Nobody, source: evidence.Nobody, root: evidence.Nobody, number: 1}
		parts := map[uintptr][]byte{
			0:                                  bytesOf(header{format: pageFormat, stage: stageRunning, size: 4, threads: 1, comms: 3, posts: 1, channels: 1}),
			unsafe.Offsetof(layout{}.threads):  bytesOf(thread{inside: 1, calls: [recentCalls]call{barrier}}),
			unsafe.Offsetof(layout{}.comms):    bytesOf(comm{}, comm{id: 1, size: 4, place: 1, count: 1, runCount: 1}, comm{id: 2, size: 2}),
			unsafe.Offsetof(layout{}.posts):    bytesOf(post{call: call{op: op("MPI_Isend"), comm: 2, dest: 1, source: evidence.Nobody}, state: postActive, waiter: 1}),
			unsafe.Offsetof(layout{}.channels): bytesOf(channel{comm: 2, peer: 1, sent: evidence.Tally{Count: 1}}),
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
		expectReadable(t, parts, map[bool]Counters{false: {Steps: 9}}[still])
	})
}

func FuzzStatement(f *testing.F) {
	f.Add(`{"Posted":[{"kind":"receive","comm":"1","peer":0}],"Waits":[{"kind":"all","ops":[0,7]}],"Flows":[{"comm":"1","from":1,"to":1,"Tag":3}],` +
		`"Seats":[{"id":"1","made_by":"MPI_COMM_WORLD","size":4,"Place":1,"Count":1,"Runs":[{"from":1,"call":"MPI_Barrier"}]}]}`)
	f.Add(`{"Seats":[{"id":"1","size":4,"split":9}]}`)
	f.Add(`{"Seats":[{"id":"1","size":4},{"id":"1","size":4}]}`)
	f.Add(`{"Seats":[{"id":"1","size":4,"members":[{"ranks":"0-9","places":[]}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		head := header{format: goFormat, stage: stageRunning, size: 4, multiple: uint32(len(text))}
		expectReadable(t, map[uintptr][]byte{0: bytesOf(head), statementAt: []byte(text)}, Counters{})
	})
}
