package record

import (
	"os"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file makes up pages for the other tests.

func bytesOf[T any](slots ...T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&slots[0])), uintptr(len(slots))*unsafe.Sizeof(slots[0]))
}

// pageOf returns a page that has each of parts at its offset.
func pageOf(tb testing.TB, parts map[uintptr][]byte) *Page {
	fd, err := unix.MemfdCreate("page", unix.MFD_CLOEXEC)
	if err != nil {
		tb.Fatal(err)
	}
	file := os.NewFile(uintptr(fd), "page")
	page := &Page{InitCount: 1, file: file}
	tb.Cleanup(page.Close)
	for offset, part := range parts {
		if _, err := file.WriteAt(part, int64(offset)); err != nil {
			tb.Fatal(err)
		}
	}
	return page
}

// runningPage returns the contents of the page of a rank that has only called MPI_Init.
func runningPage(size, rank int) *pageLayout {
	l := new(pageLayout)
	l.head = header{format: pageFormat, stage: stageRunning, steps: 1, size: int32(size), commSlots: worldSlot + 1}
	l.comms[worldSlot] = comm{id: worldSlot, size: int32(size), rank: int32(rank)}
	return l
}

// block adds a thread that is in the call c.
func (l *pageLayout) block(tid int32, c call) {
	l.threads[l.head.threadSlots] = thread{tid: tid, inCall: 1, calls: [recentCalls]call{c}}
	l.head.threadSlots++
}

func (l *pageLayout) addRequest(q request) {
	l.requests[l.head.requestSlots] = q
	l.head.requestSlots++
}

func (l *pageLayout) open(tb testing.TB) *Page {
	return pageOf(tb, map[uintptr][]byte{0: unsafe.Slice((*byte)(unsafe.Pointer(l)), unsafe.Sizeof(*l))})
}

func opNamed(name string) uint16 {
	return uint16(slices.IndexFunc(signatures[:], func(s signature) bool { return s.name == name }))
}

// plainCall returns a call with no communicator and no peers.
func plainCall(name string) call {
	return call{op: opNamed(name), dest: nobody, source: nobody, root: nobody}
}

func sendCall(name string, dest, tag int) call {
	c := plainCall(name)
	c.comm, c.dest, c.sendTag = worldSlot, int32(dest), int32(tag)
	return c
}

func receiveCall(name string, source, tag int) call {
	c := plainCall(name)
	c.comm, c.source, c.recvTag = worldSlot, int32(source), int32(tag)
	return c
}

func collectiveCall(name string, root int32, bytes int64) call {
	c := plainCall(name)
	c.comm, c.root, c.bytes, c.number = worldSlot, root, bytes, 1
	return c
}

// goPageParts returns the page of a rank of the Go package, in a world of four.
func goPageParts(report string) map[uintptr][]byte {
	head := goHeader{format: goFormat, stage: stageRunning, size: 4, reportLength: uint32(len(report))}
	return map[uintptr][]byte{0: bytesOf(head), reportOffset: []byte(report)}
}

// selfReports returns a sound report, and then damaged ones.
func selfReports(tb testing.TB) []string {
	text, err := os.ReadFile("testdata/selfreports.jsonl")
	if err != nil {
		tb.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(text)))
}
