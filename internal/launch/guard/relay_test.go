package guard

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

const ownHost = 3

// A loggingStarter notes what it is asked to do.
type loggingStarter struct{ log chan string }

func (s loggingStarter) StartAgent(host int) error {
	s.log <- fmt.Sprint("agent ", host)
	return nil
}
func (s loggingStarter) Handle(order msg.Message) { s.log <- fmt.Sprintf("%T", order) }
func (s loggingStarter) Release(time.Duration)    { s.log <- "release" }

// A fixture is a serving Relay, and the far end of its parent's link.
type fixture struct {
	*testing.T
	parent  *tree.Link
	reports chan msg.Message // all but heartbeats
	starter loggingStarter
}

func withRelay(t *testing.T, isReachable bool, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		fromParent, toGuard := io.Pipe()
		fromGuard, toParent := io.Pipe()
		f := &fixture{T: t, parent: tree.NewLink(fromGuard, toGuard), reports: make(chan msg.Message, 100)}
		f.starter.log = make(chan string, 100)
		peer := tree.Peer{Conn: tree.NewLink(fromParent, toParent), IsReachable: func() bool { return isReachable }}
		go NewRelay(ownHost, peer, func(*tree.Hub) tree.Starter { return f.starter }).Serve()
		go func() {
			for m, err := f.parent.Receive(); err == nil; m, err = f.parent.Receive() {
				if _, isHeartbeat := m.(*msg.Heartbeat); !isHeartbeat {
					f.reports <- m
				}
			}
		}()
		defer peer.Close()
		defer f.parent.Close()
		test(f)
	})
}

// wantStarterCalls checks the starter's calls since the last check.
func (f *fixture) wantStarterCalls(want string) {
	f.Helper()
	synctest.Wait()
	var calls []string
	for len(f.starter.log) > 0 {
		calls = append(calls, <-f.starter.log)
	}
	if got := strings.Join(calls, ", "); got != want {
		f.Errorf("the starter got %q, want %q", got, want)
	}
}

func TestOnlyOrdersForThisHostAreCarriedOut(t *testing.T) {
	withRelay(t, true, func(f *fixture) {
		f.parent.Send(ownHost+1, &msg.Start{})
		f.parent.Send(ownHost+1, &msg.Welcome{})
		f.parent.Send(ownHost, &msg.Welcome{Idle: true})
		f.wantStarterCalls("")
		f.parent.Send(ownHost, &msg.Start{})
		f.parent.Send(ownHost, &msg.Welcome{})
		f.wantStarterCalls("*msg.Start, agent 3")
		f.parent.Close()
		f.wantStarterCalls("release")
	})
}

func TestAnUnreachableParentEndsTheGuardAfterTheLinkTimeout(t *testing.T) {
	withRelay(t, false, func(f *fixture) {
		f.parent.Send(ownHost, &msg.Heartbeat{Direct: true})
		f.parent.Send(ownHost, &msg.Welcome{Idle: true, Silence: 20 * time.Second})
		time.Sleep(15 * time.Second)
		f.wantStarterCalls("")
		time.Sleep(10 * time.Second)
		f.wantStarterCalls("release")
		if m, ok := (<-f.reports).(*msg.AgentStopping); !ok || !strings.Contains(m.Reason, "20 s") {
			f.Errorf("the guard reported %+v", m)
		}
	})
}

func TestASilentParentIsWaitedForIfItMayOnlyBeStopped(t *testing.T) {
	for name, c := range map[string]struct {
		isReachable bool
		last        msg.Message
	}{
		"its kernel answers":       {true, &msg.Heartbeat{Direct: true}},
		"it has announced a pause": {false, &msg.Suspend{}},
	} {
		t.Run(name, func(t *testing.T) {
			withRelay(t, c.isReachable, func(f *fixture) {
				f.parent.Send(ownHost, c.last)
				time.Sleep(time.Hour)
				f.wantStarterCalls("")
			})
		})
	}
}
