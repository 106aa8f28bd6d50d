package tree

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	// A lost frame then fails its test, and does not hang the run.
	if err := r.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return r, w
}

// noise returns bytes that differ for each size.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8), byte(size >> 16)}).Read(data)
	return data
}

// frames returns the bytes that carry messages for host.
func frames(host int, messages ...msg.Message) []byte {
	var wire bytes.Buffer
	link := NewLink(nil, &wire)
	for _, m := range messages {
		link.Send(host, m)
	}
	link.Flush()
	return wire.Bytes()
}

func expect(t *testing.T, link *Link, host int, want msg.Message) {
	t.Helper()
	f, err := link.Next()
	if err != nil {
		t.Fatalf("got %v; want %.20v for host %d", err, want, host)
	}
	got, err := f.Decode(link.codec)
	if output, ok := got.(*msg.Output); ok && err == nil && output.Recycle != nil {
		defer output.Recycle()
		output.Recycle = nil
	}
	if err != nil || f.Host != host || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.20v for host %d, %v; want %.20v for host %d", got, f.Host, err, want, host)
	}
}

func TestSendKeepsOrderAndNeedsNoReader(t *testing.T) {
	const count = 10_000 // more than a pipe holds
	link := NewLink(pipe(t))
	for i := range count {
		link.Send(i%5, &msg.Credit{Cost: i})
	}
	for i := range count {
		expect(t, link, i%5, &msg.Credit{Cost: i})
	}
}

func TestGreetingComesFirst(t *testing.T) {
	var wire bytes.Buffer
	link := NewLink(nil, &wire)
	link.Greet()
	link.Send(3, &msg.Heartbeat{})
	link.Flush()
	if want := Greeting + "\xff\x00\x00\x00\x0a\x00\x00\x00\x03\x03\xa1\x66Direct\xf4\xfe"; wire.String() != want {
		t.Errorf("got %q, want %q", &wire, want)
	}
}

func TestOutputKeepsItsPlaceAmongMessages(t *testing.T) {
	const host, rounds = 2, 8 // enough to fill the link's pipe
	sizes := slices.Repeat([]int{1, 100, 4096, 5000, 32 << 10, 0}, rounds)
	for name, c := range map[string]struct{ splice, plain bool }{
		"write to a pipe":    {},
		"write to a writer":  {plain: true},
		"splice to a pipe":   {splice: true},
		"splice to a writer": {splice: true, plain: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, w := pipe(t)
			link := NewLink(r, w)
			if c.plain {
				link = NewLink(r, struct{ io.Writer }{w})
			}
			rankOut, rankIn := pipe(t)
			fd, sent := int(rankOut.Fd()), make(chan struct{})
			go func() {
				defer close(sent)
				for i, size := range sizes {
					link.Send(host, &msg.Credit{Cost: i})
					m := &msg.Output{Proc: jobinfo.Proc{World: 1, Rank: i}, Stream: jobinfo.Stderr}
					if !c.splice {
						link.WriteOutput(host, m, append(make([]byte, OutputRoom), noise(size)...))
					} else if _, err := rankIn.Write(noise(size)); err == nil {
						link.SpliceOutput(host, m, fd, size)
					}
				}
			}()
			for i, size := range sizes {
				expect(t, link, host, &msg.Credit{Cost: i})
				from := jobinfo.Proc{World: 1, Rank: i}
				expect(t, link, host, &msg.Output{Proc: from, Stream: jobinfo.Stderr, Data: noise(size)})
			}
			<-sent
		})
	}
}

func TestSpliceLeavesLaterBytesInThePipe(t *testing.T) {
	r, w := pipe(t)
	for _, link := range []*Link{NewLink(r, w), NewLink(r, struct{ io.Writer }{w})} {
		rankOut, rankIn := pipe(t)
		if _, err := rankIn.WriteString("first later"); err != nil {
			t.Fatal(err)
		}
		rankIn.Close()
		link.SpliceOutput(0, &msg.Output{}, int(rankOut.Fd()), len("first"))
		expect(t, link, 0, &msg.Output{Data: []byte("first")})
		if rest, err := io.ReadAll(rankOut); string(rest) != " later" {
			t.Errorf("the pipe kept %q, %v", rest, err)
		}
	}
}

func TestRecyclingSparesOutputThatIsKept(t *testing.T) {
	var sent []msg.Message
	classEdges := []int{4<<10 - msg.OutputHeader, 4 << 10, 64 << 10, 1 << 20}
	for _, edge := range classEdges {
		for size := edge - 2; size <= edge+1; size++ {
			sent = append(sent, &msg.Output{Data: noise(size)})
		}
	}
	for keep := range 2 {
		link := NewLink(bytes.NewReader(frames(0, sent...)), nil)
		kept, recycled := map[int][]byte{}, 0
		for i := range sent {
			m, err := link.Receive()
			if err != nil {
				t.Fatal(err)
			}
			if output := m.(*msg.Output); i%2 == keep {
				kept[i] = output.Data
			} else if output.Recycle != nil {
				output.Recycle()
				recycled++
			}
		}
		for i, data := range kept {
			if !bytes.Equal(data, sent[i].(*msg.Output).Data) {
				t.Errorf("the output of %d bytes was overwritten", len(data))
			}
		}
		if recycled == 0 {
			t.Error("no output could be recycled")
		}
	}
}

func TestReceiveRefusesBrokenStreams(t *testing.T) {
	frame := string(frames(0, &msg.Notice{Text: "hello"}))
	for _, c := range []struct{ wire, want string }{
		{"", "EOF"},
		{frame[:3], "unexpected EOF"},
		{frame[:len(frame)-2], "unexpected EOF"},
		{frame[:12] + "stray text" + frame[12:], errStrayBytes.Error()},
		{string(frames(Several, &msg.Heartbeat{})[:frameHeader]) + "9-1\n1234567\xfe",
			`"9-1" is not a number or a rising range; write a list such as 0-3,8`},
		{"\xffstray text", errStrayBytes.Error()},
		{"\xff\x00\x00\x00\x00\x00\x00\x00\x00\xfe", "malformed message"},
		{"\xff\x00\x00\x00\x01\x00\x00\x00\x00\x00\xfe", "malformed message"},
	} {
		if _, err := NewLink(strings.NewReader(c.wire), nil).Receive(); err == nil || err.Error() != c.want {
			t.Errorf("%q gave %v, want %s", c.wire, err, c.want)
		}
	}
}

func TestPartOfAFrameCountsAsHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		defer func() { _ = w.Close() }()
		link := NewLink(r, io.Discard)
		go func() { _, _ = link.Next() }()
		synctest.Wait()
		before := link.Heard()
		if _, err := w.Write([]byte{frameStart}); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		got := []bool{before, link.Heard(), link.Heard()}
		if want := []bool{false, true, false}; !slices.Equal(got, want) {
			t.Errorf("heard before, after and again: %v, want %v", got, want)
		}
	})
}

func TestFramesKeepTheirAddress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfNDistinct(rapid.IntRange(0, 20), 1, 8, rapid.ID).Draw(t, "hosts")
		body := append([]byte("\n\xff\xfe"), noise(rapid.IntRange(0, 40<<10).Draw(t, "size"))...)
		var wire bytes.Buffer
		link := NewLink(&wire, &wire)
		link.Post(frameFor(body, hosts))
		link.Flush()
		f, err := link.Next()
		if err != nil || !bytes.Equal(f.Body, body) {
			t.Fatalf("the body came back changed: %v", err)
		}
		for host := range 21 {
			if f.IsFor(host) != slices.Contains(hosts, host) {
				t.Fatalf("the frame is for host %d: %v", host, f.IsFor(host))
			}
		}
	})
}

func TestTextBetweenFramesIsPassedOver(t *testing.T) {
	want := &msg.Notice{Text: "hello"}
	link := NewLink(strings.NewReader(strings.Repeat("1 new message, é\n", 5000)+string(frames(3, want))), nil)
	expect(t, link, 3, want)
}
