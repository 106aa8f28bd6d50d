package tree

import (
	"bytes"
	"fmt"
	"io"
	"reflect"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// A fixture is a Hub with children in memory. Each step waits until the Hub is at rest.
type fixture struct {
	*testing.T
	*Hub
	delivered chan Frame
	up        map[int]*io.PipeWriter
	down      map[int]*downlink
}

// A downlink keeps what the Hub writes to one child.
type downlink struct {
	bytes.Buffer
	up     *io.PipeWriter
	closed bool
}

// Close makes the child hang up too.
func (d *downlink) Close() error { d.closed = true; return d.up.Close() }

const self = 7

// withHub runs test once the children have been reported as adopted.
func withHub(t *testing.T, children []int, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, delivered: make(chan Frame, 100), up: map[int]*io.PipeWriter{}, down: map[int]*downlink{}}
		f.Hub = NewHub(self, func(frame Frame) { f.delivered <- frame })
		defer f.Close()
		for _, host := range children {
			f.attach(host, nil)
			f.expectUp(from{self, &msg.Adopted{Host: host}})
		}
		test(f)
	})
}

func (f *fixture) attach(host int, isReachable func() bool) {
	r, w := io.Pipe()
	f.up[host], f.down[host] = w, &downlink{up: w}
	explain := func(err error) string { return "because " + err.Error() }
	f.Attach(host, Peer{NewLink(iotest.OneByteReader(r), f.down[host]), isReachable, explain})
	synctest.Wait()
}

// sendUp sends messages up the link of child, in the name of host.
func (f *fixture) sendUp(child, host int, messages ...msg.Message) {
	f.Helper()
	if _, err := f.up[child].Write(frames(host, messages...)); err != nil {
		f.Fatal(err)
	}
	synctest.Wait()
}

type from struct {
	host int
	m    msg.Message
}

func (f from) String() string { return fmt.Sprintf("%T%+v from %d", f.m, f.m, f.host) }

// expectUp checks all that was delivered since the last call.
func (f *fixture) expectUp(want ...from) {
	f.Helper()
	synctest.Wait()
	var got []from
	for len(f.delivered) > 0 {
		frame := <-f.delivered
		m, err := frame.Decode(f.codec)
		if err != nil {
			f.Fatal(err)
		}
		got = append(got, from{frame.Host, m})
	}
	if !reflect.DeepEqual(got, want) {
		f.Errorf("delivered %v, want %v", got, want)
	}
}

// expectDown checks all that each link has carried since the last call.
func (f *fixture) expectDown(what string, m msg.Message, want map[int]Frame) {
	f.Helper()
	synctest.Wait()
	for host, down := range f.down {
		var wire bytes.Buffer
		if frame, ok := want[host]; ok {
			link := NewLink(nil, &wire)
			frame.Body = f.codec.Append(nil, m)
			link.Post(frame)
			link.Flush()
		}
		if !bytes.Equal(down.Bytes(), wire.Bytes()) {
			f.Errorf("%s: the link of %d carried %q, want %q", what, host, down.Bytes(), &wire)
		}
		down.Reset()
	}
}

func TestHubSendsOneFrameOnEachLink(t *testing.T) {
	withHub(t, []int{1, 2}, func(f *fixture) {
		f.sendUp(1, 1, &msg.Adopted{Host: 3})
		f.sendUp(1, 3, &msg.Adopted{Host: 4}, &msg.Heartbeat{}, &msg.Credit{Cost: 1})
		f.sendUp(1, 4, &msg.Credit{Cost: 2})
		f.expectUp(from{1, &msg.Adopted{Host: 3}}, from{3, &msg.Adopted{Host: 4}},
			from{3, &msg.Credit{Cost: 1}}, from{4, &msg.Credit{Cost: 2}})

		m := &msg.Notice{Text: "hello"}
		for _, c := range []struct {
			hosts []int
			want  map[int]Frame
		}{
			{[]int{2}, map[int]Frame{2: {Host: 2}}},
			{[]int{4}, map[int]Frame{1: {Host: 4}}},
			{[]int{4, 2}, map[int]Frame{1: {Host: 4}, 2: {Host: 2}}},
			{[]int{4, 9, 2, 1, 3}, map[int]Frame{1: {Host: Several, To: idset.Of(1, 3, 4)}, 2: {Host: 2}}},
			{[]int{9}, nil}, // there is no such host
			{nil, nil},
		} {
			f.Send(m, c.hosts...)
			f.expectDown(fmt.Sprint("to ", c.hosts), m, c.want)
		}
		f.Broadcast(m)
		f.expectDown("to all", m, map[int]Frame{1: {Host: Everyone}, 2: {Host: Everyone}})
	})
}

func TestHubIgnoresALinkThatSpeaksForAnotherHost(t *testing.T) {
	withHub(t, []int{1, 2}, func(f *fixture) {
		f.sendUp(1, 2, &msg.Done{})
		f.sendUp(1, 9, &msg.Done{}, &msg.Adopted{Host: 2})
		f.sendUp(2, 2, &msg.Credit{})
		f.expectUp(from{2, &msg.Credit{}})
	})
}

func TestHubFollowsAHostThatMoves(t *testing.T) {
	withHub(t, []int{1, 2, 3}, func(f *fixture) {
		m := &msg.Notice{Text: "hello"}
		for _, parent := range []int{1, 2} { // first away from the Hub, and then between its children
			f.sendUp(parent, parent, &msg.Adopted{Host: 3})
			f.sendUp(1, 3, &msg.Credit{Cost: 1})
			f.sendUp(2, 3, &msg.Credit{Cost: 2})
			f.expectUp(from{parent, &msg.Adopted{Host: 3}}, from{3, &msg.Credit{Cost: parent}})
			f.Send(m, 3)
			f.expectDown("after the move", m, map[int]Frame{parent: {Host: 3}})
		}
		if !f.down[3].closed {
			f.Error("the old link is still open")
		}
	})
}

func TestHowALinkEnds(t *testing.T) {
	lost := func(reason string) []from {
		return []from{{self, &msg.Lost{Host: 1}}, {self, &msg.Lost{Host: 1, Reason: "because " + reason}}}
	}
	unknownKind := []byte("\xff\x00\x00\x00\x01\x00\x00\x00\x01\xf0\xfe")
	for name, c := range map[string]struct {
		end  func(*fixture)
		want []from
	}{
		"dropped":       {func(f *fixture) { f.Drop(1); f.Drop(1); f.Drop(9) }, nil},
		"closed":        {func(f *fixture) { _ = f.up[1].Close() }, lost("EOF")},
		"of no meaning": {func(f *fixture) { _, _ = f.up[1].Write(unknownKind) }, lost("malformed message")},
	} {
		t.Run(name, func(t *testing.T) {
			withHub(t, []int{1, 2}, func(f *fixture) {
				c.end(f)
				f.expectUp(c.want...)
				if !f.down[1].closed || f.down[2].closed {
					f.Errorf("the link is closed: %v, and the other one: %v", f.down[1].closed, f.down[2].closed)
				}
				f.Broadcast(&msg.Stop{})
				f.expectDown("afterwards", &msg.Stop{}, map[int]Frame{2: {Host: Everyone}})
			})
		})
	}
}

func TestAClosedHubDropsLateComersToo(t *testing.T) {
	withHub(t, []int{1}, func(f *fixture) {
		f.Close()
		f.attach(2, nil)
		f.expectUp()
		if !f.down[1].closed || !f.down[2].closed {
			f.Errorf("the early link is closed: %v, and the late one: %v", f.down[1].closed, f.down[2].closed)
		}
	})
}

func TestANodesOwnAgentIsNotAdopted(t *testing.T) {
	withHub(t, nil, func(f *fixture) {
		f.attach(self, nil)
		f.sendUp(self, self, &msg.Done{})
		f.expectUp(from{self, &msg.Done{}})
	})
}

func TestHeartbeatReachesAChildAndReportsItsSilence(t *testing.T) {
	for _, direct := range []bool{false, true} {
		withHub(t, nil, func(f *fixture) {
			heartbeat := &msg.Heartbeat{Direct: direct}
			quiet := &msg.Silent{Host: 1, For: 2 * HeartbeatInterval}
			if direct {
				f.attach(1, func() bool { return true })
				f.expectDown("at once", heartbeat, map[int]Frame{1: {Host: 1}})
			} else {
				f.attach(1, nil)
				quiet.Unreachable = quiet.For
			}
			f.Heartbeat()
			f.expectDown("at a heartbeat", heartbeat, map[int]Frame{1: {Host: 1}})
			f.expectUp(from{self, &msg.Adopted{Host: 1}})
			f.Heartbeat()
			f.expectUp(from{self, quiet})
			f.sendUp(1, 1, &msg.Heartbeat{})
			f.Heartbeat()
			f.expectUp()
		})
	}
}
