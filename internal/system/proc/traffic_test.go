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
		if got := ReadTraffic(window).Of(os.Getpid()); got.Busy != wantBusy || got.Complete != wantComplete {
			t.Fatalf("%s: got %+v", when, got)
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
	want("with a new connection", time.Hour, true, true)
	want("with an idle connection", 0, false, true)

	must(conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
	for err == nil {
		_, err = conn.Write(make([]byte, 1<<20))
	}
	want("with bytes that wait to be sent", 0, true, true)

	accepted, err := listener.Accept()
	must(err)
	defer accepted.Close()
	if got := ReadTraffic(0).Of(os.Getpid()); got.Received < 4<<10 {
		t.Errorf("only %d bytes have arrived", got.Received)
	}
}
