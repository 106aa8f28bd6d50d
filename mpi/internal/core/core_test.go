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

// A board is the launcher of two ranks. One that is deaf learns no address, and only after a while, as behind a firewall.
type board struct {
	cards *sync.Map
	both  *sync.WaitGroup
	deaf  chan struct{}
}

func (b board) Put(key, value string) error {
	b.cards.Store(key, value)
	return nil
}

func (b board) Barrier() error {
	b.both.Done()
	b.both.Wait()
	return nil
}

func (b board) Get(key string) (string, error) {
	if b.deaf != nil {
		<-b.deaf
		return "", errors.New("i/o timeout")
	}
	card, _ := b.cards.Load(key)
	return card.(string), nil
}

// twoHosts starts two ranks that use TCP. Rank 0 is deaf, unless that is nil.
func twoHosts(t testing.TB, deaf chan struct{}) (worlds [2]*Comm) {
	b := board{cards: &sync.Map{}, both: &sync.WaitGroup{}}
	b.both.Add(2)
	var errs [2]error
	inBoth(func(rank int) {
		own := b
		if rank == 0 {
			own.deaf = deaf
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
	deaf := make(chan struct{})
	worlds := twoHosts(t, deaf)
	worlds[0].mu.Lock()
	worlds[0].connect(worlds[0].peer(1))
	worlds[0].mu.Unlock()
	wantBarrier(t, worlds)
	close(deaf)
	time.Sleep(100 * time.Millisecond)
	wantBarrier(t, worlds)
}

func TestCallerWithoutTheSecretIsDropped(t *testing.T) {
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
		t.Errorf("a stranger was told %x", answer)
	}
	wantBarrier(t, worlds)
}

func TestSmallMessageKeepsNoLargeStore(t *testing.T) {
	var r Request
	r.keep(60 << 10)
	if r.keep(8); cap(r.store) > 2*line {
		t.Errorf("8 bytes hold %d", cap(r.store))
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
