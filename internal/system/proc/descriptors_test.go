package proc

import (
	"net"
	"os"
	"testing"
	"time"
)

func TestFindLockHolder(t *testing.T) {
	const table = `1: POSIX  ADVISORY  WRITE 10 08:01:7 0 EOF
2: FLOCK  ADVISORY  WRITE 20 08:01:8 0 EOF
2: -> FLOCK  ADVISORY  WRITE 21 08:01:8 0 EOF
2:  -> FLOCK  ADVISORY  WRITE 22 08:01:8 0 EOF
3: OFDLCK ADVISORY  WRITE -1 08:01:9 0 EOF
3: -> POSIX  ADVISORY  WRITE 30 08:01:9 0 EOF
`
	for waiter, want := range map[int]int{21: 20, 22: 20, 30: 0, 10: 0} {
		if got := findLockHolder(table, waiter); got != want {
			t.Errorf("%d waits for %d, not %d", waiter, got, want)
		}
	}
}

func TestPeerOfASocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	file, err := conn.(*net.TCPConn).File()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	name := Descriptor(os.Getpid(), int(file.Fd()))
	if peer, ok := PeerOf(os.Getpid(), name); !ok || peer.String() != listener.Addr().String() {
		t.Errorf("%s leads to %v", name, peer)
	}
	if !HasOpen(os.Getpid(), name) || HasOpen(os.Getpid(), "pipe:[0]") {
		t.Error("HasOpen is wrong")
	}
}

func TestStartTimeIsInThePast(t *testing.T) {
	if age := time.Since(StartTime(os.Getpid())); age < -time.Second || age > 24*time.Hour {
		t.Errorf("this process is %v old", age)
	}
}
