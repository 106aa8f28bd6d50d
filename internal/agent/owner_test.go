package agent

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func TestBothWaysFindASocketsOwner(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	c := connection{syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: client.LocalAddr().(*net.TCPAddr).Port}, listener.Addr().(*net.TCPAddr).Port}
	table, _ := os.ReadFile("/proc/net/tcp")
	if owner, err := c.ownerInTable(string(table)); err != nil || owner != os.Geteuid() {
		t.Errorf("the table gives %d, %v", owner, err)
	}
	if !ownedBy(os.Geteuid(), c) || ownedBy(os.Geteuid()+1, c) {
		t.Error("an open socket must be its user's, and no other's")
	}
	if client.Close(); ownedBy(0, c) || ownedBy(os.Geteuid(), c) {
		t.Error("a closed socket must be nobody's")
	}
}
