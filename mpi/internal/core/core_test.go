package core

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// A pairLauncher is the launcher of two ranks. With a firewall, Get blocks until that is closed, and then fails.
type pairLauncher struct {
	values   *sync.Map
	both     *sync.WaitGroup
	firewall chan struct{}
}

func (l pairLauncher) Put(key, value string) error {
	l.values.Store(key, value)
	return nil
}

func (l pairLauncher) Barrier() error {
	l.both.Done()
	l.both.Wait()
	return nil
}

func (l pairLauncher) Get(key string) (string, error) {
	if l.firewall != nil {
		<-l.firewall
		return "", errors.New("i/o timeout")
	}
	value, _ := l.values.Load(key)
	return value.(string), nil
}

// twoHosts starts two ranks that use TCP. If firewall is not nil, rank 0 cannot connect.
func twoHosts(t testing.TB, firewall chan struct{}) (worlds [2]*Comm) {
	l := pairLauncher{values: &sync.Map{}, both: &sync.WaitGroup{}}
	l.both.Add(2)
	var errs [2]error
	inBoth(func(rank int) {
		own := l
		if rank == 0 {
			own.firewall = firewall
		}
		worlds[rank], errs[rank] = Start(Config{Rank: rank, Hosts: []int32{0, 1}, Launcher: own, InProcess: true})
	})
	if err := errors.Join(errs[:]...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { inBoth(func(rank int) { worlds[rank].Close() }) })
	return worlds
}

func inBoth(do func(rank int)) {
	var both sync.WaitGroup
	both.Go(func() { do(0) })
	do(1)
	both.Wait()
}

func wantBarrier(t *testing.T, worlds [2]*Comm) {
	inBoth(func(rank int) {
		if err := worlds[rank].Barrier(); err != nil {
			t.Errorf("rank %d: %v", rank, err)
		}
	})
}

func TestOneDirectionIsEnough(t *testing.T) {
	firewall := make(chan struct{})
	worlds := twoHosts(t, firewall)
	worlds[0].mu.Lock()
	worlds[0].connect(worlds[0].peer(1))
	worlds[0].mu.Unlock()
	wantBarrier(t, worlds)
	close(firewall)
	time.Sleep(100 * time.Millisecond)
	wantBarrier(t, worlds)
}

func TestDialerWithoutTheSecretIsDropped(t *testing.T) {
	worlds := twoHosts(t, nil)
	address := netip.MustParseAddrPort(worlds[0].listener.Addr().String())
	if _, err := worlds[1].greet(t.Context(), address, []byte("a guess")); err == nil {
		t.Error("a wrong secret was answered")
	}
	conn, err := net.Dial("tcp", address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write(make([]byte, greetingSize)); err != nil {
		t.Fatal(err)
	}
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("a dialer without the secret was sent %x", answer)
	}
	wantBarrier(t, worlds)
}

func TestSmallMessageKeepsNoLargeBuffer(t *testing.T) {
	var r Request
	r.useOwnBuffer(60 << 10)
	r.useOwnBuffer(8)
	if cap(r.buffer) > 2*cacheLine {
		t.Errorf("8 bytes hold %d", cap(r.buffer))
	}
}

func FuzzReadDump(f *testing.F) {
	text := make([]byte, 4096)
	f.Add("\n\n" + string(text[:runtime.Stack(text, true)]))
	f.Add("\n\ngoroutine 1 [sleep]:\nmain.f(...)\n\t/src/main.go:7 +0x1\n")
	f.Fuzz(func(t *testing.T, dump string) {
		for _, frame := range readDump(dump, "/go/src/").stack {
			if !strings.Contains(dump, frame.Function+"(") || strings.HasPrefix(frame.File, "/go/src/") {
				t.Errorf("%+v is not a frame of the program's", frame)
			}
		}
	})
}
