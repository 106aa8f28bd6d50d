package proc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Connection names a TCP socket on this host, which may be any process's.
type Connection struct{ Near, Far netip.AddrPort }

// socket is what the kernel says of a Connection.
type socket struct {
	owner      int
	unanswered int // retransmissions and probes
}

// OwnedBy reports whether the socket is a user's. One that was closed is nobody's.
func (c Connection) OwnedBy(uid int) bool {
	s, err := c.find()
	return err == nil && s.owner == uid
}

// Exists reports whether the socket is open.
func (c Connection) Exists() bool {
	_, err := c.find()
	return err == nil
}

// IsReachable reports whether the far host's kernel acknowledges what is sent. It
// does so even while the process there is stopped.
func (c Connection) IsReachable() bool {
	s, err := c.find()
	return err == nil && s.unanswered == 0
}

func (c Connection) find() (socket, error) {
	c = Connection{unmap(c.Near), unmap(c.Far)}
	s, err := c.byNetlink()
	if err != nil { // some kernels and sandboxes lack it
		return c.inTables()
	}
	return s, nil
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

var errNoSocket = errors.New("there is no such socket")

// diagRequest begins a question to sock_diag(7) about the TCP sockets whose states are among some bits.
func diagRequest(family byte, flags uint16, states uint32) []byte {
	const size = 72
	order, request := binary.NativeEndian, make([]byte, size)
	order.PutUint32(request, size)
	order.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	order.PutUint16(request[6:], unix.NLM_F_REQUEST|flags)
	request[16], request[17] = family, unix.IPPROTO_TCP
	order.PutUint32(request[20:], states)
	return request
}

// byNetlink looks up one socket through sock_diag(7).
func (c Connection) byNetlink() (socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socket{}, err
	}
	defer unix.Close(fd)

	const anything = ^uint32(0)
	order, family := binary.NativeEndian, byte(unix.AF_INET)
	if c.Near.Addr().Is6() {
		family = unix.AF_INET6
	}
	request := diagRequest(family, 0, anything)
	binary.BigEndian.PutUint16(request[24:], c.Near.Port())
	binary.BigEndian.PutUint16(request[26:], c.Far.Port())
	copy(request[28:], c.Near.Addr().AsSlice())
	copy(request[44:], c.Far.Addr().AsSlice())
	order.PutUint32(request[64:], anything) // the cookie's two halves
	order.PutUint32(request[68:], anything)
	if _, err := unix.Write(fd, request); err != nil {
		return socket{}, err
	}

	const unansweredAt, uidAt, inodeAt = 19, 80, 84
	reply := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // the kernel has answered by now
	if err != nil {
		return socket{}, err
	}
	// With no exact match the kernel offers a listening socket, whose far port is 0. A closed one has no inode.
	if n < inodeAt+4 || order.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY ||
		binary.BigEndian.Uint16(reply[22:]) != c.Far.Port() || order.Uint32(reply[inodeAt:]) == 0 {
		return socket{}, errNoSocket
	}
	return socket{int(order.Uint32(reply[uidAt:])), int(reply[unansweredAt])}, nil
}

// inTables finds the socket in /proc/net, where one of IPv4 may be listed under IPv6.
func (c Connection) inTables() (socket, error) {
	const near, far, retransmits, uid, probes, inode = 1, 2, 6, 7, 8, 9
	for path, size := range map[string]int{"/proc/net/tcp": 4, "/proc/net/tcp6": 16} {
		table, _ := os.ReadFile(path)
		from, to := endpoint(c.Near, size), endpoint(c.Far, size)
		for line := range strings.Lines(string(table)) {
			if row := strings.Fields(line); len(row) > inode && row[near] == from && row[far] == to && row[inode] != "0" {
				resent, _ := strconv.ParseInt(row[retransmits], 16, 0)
				probed, _ := strconv.Atoi(row[probes])
				owner, err := strconv.Atoi(row[uid])
				return socket{owner, int(resent) + probed}, err
			}
		}
	}
	return socket{}, errNoSocket
}

func endpoint(a netip.AddrPort, size int) (text string) {
	address := a.Addr().As16()
	for at := len(address) - max(size, a.Addr().BitLen()/8); at < len(address); at += 4 {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(address[at:]))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}
