package proc

import (
	"net"
	"os"
	"testing"
	"time"
)

func TestTraffic(t *testing.T) {
	want := func(when string, window time.Duration, wantBusy, wantComplete bool) {
		t.Helper()
		if busy, complete := ReadTraffic(window).Of(os.Getpid()); busy != wantBusy || complete != wantComplete {
			t.Fatalf("%s: busy is %v, and complete is %v", when, busy, complete)
		}
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(err)
	defer listener.Close()
	want("with a listener", time.Hour, false, true)

	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(err)
	want("with a socket whose bytes cannot be followed", time.Hour, false, false)
	must(udp.Close())

	conn, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer conn.Close()
	want("with a new connection", time.Hour, true, false)
	want("with an idle connection", 0, false, true)

	must(conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
	for err == nil {
		_, err = conn.Write(make([]byte, 1<<20))
	}
	want("with bytes that wait to be sent", 0, true, false)
}
