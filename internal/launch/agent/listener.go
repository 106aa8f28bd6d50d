package agent

import (
	"errors"
	"net/netip"
	"os"
	"syscall"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file opens the PMIx port.

// A listener is a listening TCP socket on the loopback address.
type listener struct {
	socket *os.File
	port   int
}

func loopback() [4]byte { return [4]byte{127, 0, 0, 1} }

// listenPMIx listens on a port of the kernel's choice.
func listenPMIx() (listener, error) {
	const backlog = 1 << 16 // The kernel cuts this down to its own limit.
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return listener{}, err
	}
	err = errors.Join(
		syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1), // Connections inherit this.
		syscall.Bind(fd, &syscall.SockaddrInet4{Addr: loopback()}),
		syscall.Listen(fd, backlog),
	)
	address, errName := syscall.Getsockname(fd)
	if err = errors.Join(err, errName); err != nil {
		return listener{}, err
	}
	return listener{socket: proc.Pollable(fd), port: address.(*syscall.SockaddrInet4).Port}, nil
}

// isOwnUser reports whether the kernel says that the client at an address belongs to the agent's user.
func (l listener) isOwnUser(client *syscall.SockaddrInet4) bool {
	clientEnd := proc.Connection{
		Near: netip.AddrPortFrom(netip.AddrFrom4(client.Addr), uint16(client.Port)),
		Far:  netip.AddrPortFrom(netip.AddrFrom4(loopback()), uint16(l.port)),
	}
	return clientEnd.OwnedBy(os.Geteuid())
}

// quickAck acknowledges what a connection has received, at once. After a request that has no reply, as in
// MPI_Finalize, the client's kernel holds back the next request until the acknowledgement, and our kernel would wait
// 40 ms for a reply to send that with.
func quickAck(socket *os.File) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	// A failure costs only time.
	_ = raw.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
	})
}
