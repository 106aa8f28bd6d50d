package proc

import (
	"net"
	"os"
	"testing"
)

func TestBothWaysFindASocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	c := Connection{client.LocalAddr().(*net.TCPAddr).AddrPort(), client.RemoteAddr().(*net.TCPAddr).AddrPort()}
	if s, err := c.findInTables(); err != nil || s != (socket{owner: os.Geteuid()}) {
		t.Errorf("the tables give %+v, %v", s, err)
	}
	if !c.OwnedBy(os.Geteuid()) || c.OwnedBy(os.Geteuid()+1) || !c.IsReachable() {
		t.Error("an open socket must be its user's and no other's, and be answered")
	}
	client.Close()
	if c.OwnedBy(0) || c.OwnedBy(os.Geteuid()) || c.Exists() || c.IsReachable() {
		t.Error("a closed socket must be nobody's")
	}
}
