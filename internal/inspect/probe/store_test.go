package probe

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
)

func TestStorePortIsKeptForItsRank(t *testing.T) {
	var store, rival StorePort
	port, token, err := store.Open(0)
	if err != nil {
		t.Fatal(err)
	}
	if route := ReachStore("localhost", []string{"127.0.0.1"}, port, token)[0]; route.Trouble != "" || route.IsNamed {
		t.Errorf("got %+v", route)
	}
	store.HandOver()
	if _, _, err := rival.Open(port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("another job that names the port gets %v", err)
	}
	rank, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		t.Fatal(err)
	}
	rank.Close()
}
