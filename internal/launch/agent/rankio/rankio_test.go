package rankio

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// loopedOutput returns an Output, and the link from which its messages can be read.
func loopedOutput(t *testing.T, window int) (*Output, *tree.Link) {
	var fds [2]int
	if err := syscall.Pipe2(fds[:], syscall.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	link := tree.NewLink(proc.Pollable(fds[0]), proc.Pollable(fds[1]))
	t.Cleanup(link.Close)
	return NewOutput(link, fds[1], 0, window), link
}

// stdoutOf has o forward a pipe, and returns the rank's end.
func stdoutOf(t *testing.T, o *Output) *os.File {
	pipe, err := proc.PipeFrom()
	if err != nil {
		t.Fatal(err)
	}
	o.Forward(jobinfo.Proc{World: 1}, jobinfo.Stdout, pipe.Ours)
	theirs := os.NewFile(pipe.Theirs, "stdout")
	t.Cleanup(func() { theirs.Close() })
	return theirs
}

// readStream plays the launcher until the end of a stream.
func readStream(t *testing.T, o *Output, link *tree.Link) (data []byte) {
	for {
		m, err := link.Receive()
		if err != nil {
			t.Fatal(err)
		}
		chunk := m.(*msg.Output).Data
		if len(chunk) == 0 {
			return data
		}
		data = append(data, chunk...)
		o.Credit(msg.Cost(len(chunk)))
	}
}

func TestBulkOutputArrivesWholeThroughASmallWindow(t *testing.T) {
	o, link := loopedOutput(t, 256<<10)
	stdout := stdoutOf(t, o)
	want := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	go func() {
		_, _ = stdout.Write(want)
		stdout.Close()
	}()
	if got := readStream(t, o, link); !bytes.Equal(got, want) {
		t.Errorf("got %d bytes that differ from the %d written", len(got), len(want))
	}
	if counted := o.Counters().Bytes; counted != len(want) {
		t.Errorf("%d bytes were counted", counted)
	}
}

func TestFinishEndsAStreamThatIsStillOpen(t *testing.T) {
	o, link := loopedOutput(t, 1<<20)
	_, _ = stdoutOf(t, o).WriteString("last line")
	o.Finish()
	if got := readStream(t, o, link); string(got) != "last line" {
		t.Errorf("got %q", got)
	}
}

func TestDiscardFreesARankThatIsHeldUp(t *testing.T) {
	o, link := loopedOutput(t, 0)
	stdout := stdoutOf(t, o)
	o.Discard()
	if _, err := stdout.Write(make([]byte, 1<<20)); err != nil {
		t.Fatal(err)
	}
	stdout.Close()
	if got := readStream(t, o, link); len(got) > 0 {
		t.Errorf("%d bytes were sent", len(got))
	}
}

func TestWaitsForRoomAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWindow(1)
		start := w.read()
		w.spend(10)
		if w.read().BlockedSince(start) {
			t.Error("a wait is counted though there was room")
		}
		go w.spend(10)
		synctest.Wait()
		if during := w.read(); !during.BlockedSince(start) || !during.BlockedSince(during) {
			t.Error("a wait that is under way is missed")
		}
		w.credit(1000)
	})
}

func TestLibraryTextsWaitForABlockedReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const window, texts = 64 << 10, 1000
		o := NewOutput(tree.NewLink(nil, io.Discard), -1, 0, window)
		text := strings.Repeat("x", 1<<10)
		sent := make(chan struct{}, texts)
		go func() {
			for range texts {
				o.AwaitLogRoom()
				o.Log(text)
				sent <- struct{}{}
			}
		}()
		synctest.Wait()
		if n := len(sent); n*len(text) <= window || n > texts/2 {
			t.Errorf("%d texts were sent with no credit", n)
		}
		o.Credit(texts * msg.Cost(len(text)))
		synctest.Wait()
		if len(sent) != texts {
			t.Errorf("only %d texts were sent in the end", len(sent))
		}
	})
}

func open(t *testing.T, launch *msg.Launch) *Descriptors {
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	d, err := Open(launch, 0, proc.Inherited(PMIFD), null)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.CloseTheirs()
		d.CloseOurs()
		null.Close()
	})
	return d
}

func TestTerminalPassesBytesUnchanged(t *testing.T) {
	d := open(t, &msg.Launch{Terminal: &jobinfo.Terminal{Rows: 24, Columns: 80}, MergeStderr: true})
	if d.Stdin != nil || d.Stderr != nil {
		t.Error("a stream that was not asked for has a pipe")
	}
	_, _ = syscall.Write(int(d.Files[2]), []byte("a\nb"))
	got := make([]byte, 3)
	if _, err := io.ReadFull(d.Stdout, got); err != nil || string(got) != "a\nb" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestInputIsAcknowledgedUntilItsEnd(t *testing.T) {
	d := open(t, &msg.Launch{Input: idset.Of(0)})
	in := NewInput()
	in.Add([]byte("text"))
	in.Add(nil)
	taken := make(chan msg.Message)
	go in.Feed([]*os.File{d.Stdin}, func(m msg.Message) { taken <- m })
	if first, last := <-taken, <-taken; first.(*msg.InputTaken).Closed || !last.(*msg.InputTaken).Closed {
		t.Errorf("got %+v and %+v", first, last)
	}
	got := make([]byte, 16)
	if n, _ := syscall.Read(int(d.Files[0]), got); string(got[:n]) != "text" {
		t.Errorf("the rank reads %q", got)
	}
}

func TestReceiveNamesTheSenderAndStopsWhenTold(t *testing.T) {
	d := open(t, &msg.Launch{})
	_, _ = syscall.Write(int(d.Files[PMIFD]), []byte("request"))
	NewReader(d.PMI).Receive(&Buffers{}, func(data []byte, sender int) bool {
		if string(data) != "request" || sender != os.Getpid() {
			t.Errorf("got %q from %d", data, sender)
		}
		return false
	})
}
