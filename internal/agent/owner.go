package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A connection is a TCP connection to a port on 127.0.0.1.
type connection struct {
	from syscall.SockaddrInet4
	port int
}

// ownedBy asks the kernel whether the socket at the far end is a user's. A
// socket that was closed shows as root's, so it counts as nobody's.
func ownedBy(uid int, c connection) bool {
	owner, err := c.ownerByNetlink()
	if err != nil { // some kernels and sandboxes lack it
		table, _ := os.ReadFile("/proc/net/tcp")
		owner, err = c.ownerInTable(string(table))
	}
	return err == nil && owner == uid
}

var errNoOwner = errors.New("the socket has no owner")

// ownerByNetlink looks up one socket through sock_diag(7).
func (c connection) ownerByNetlink() (int, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)

	const requestSize, anything = 72, ^uint32(0)
	order := binary.NativeEndian
	request := make([]byte, requestSize)
	order.PutUint32(request, requestSize)
	order.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	order.PutUint16(request[6:], unix.NLM_F_REQUEST)
	request[16], request[17] = unix.AF_INET, unix.IPPROTO_TCP
	order.PutUint32(request[20:], anything) // states
	binary.BigEndian.PutUint16(request[24:], uint16(c.from.Port))
	binary.BigEndian.PutUint16(request[26:], uint16(c.port))
	copy(request[28:], c.from.Addr[:])
	copy(request[44:], []byte{127, 0, 0, 1})
	order.PutUint32(request[64:], anything) // the cookie's two halves
	order.PutUint32(request[68:], anything)
	if _, err := unix.Write(fd, request); err != nil {
		return 0, err
	}

	const uidAt, inodeAt = 80, 84
	reply := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // the kernel has answered by now
	if err != nil {
		return 0, err
	}
	// With no exact match the kernel offers a listening socket, whose far port is 0.
	if n < inodeAt+4 || order.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY ||
		int(binary.BigEndian.Uint16(reply[22:])) != c.port || order.Uint32(reply[inodeAt:]) == 0 {
		return 0, errNoOwner
	}
	return int(order.Uint32(reply[uidAt:])), nil
}

// ownerInTable finds the socket in the text of /proc/net/tcp.
func (c connection) ownerInTable(table string) (int, error) {
	const local, remote, uid, inode = 1, 2, 7, 9
	endpoint := func(address [4]byte, port int) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(address[:]), port)
	}
	from, to := endpoint(c.from.Addr, c.from.Port), endpoint([4]byte{127, 0, 0, 1}, c.port)
	for line := range strings.Lines(table) {
		if row := strings.Fields(line); len(row) > inode && row[local] == from && row[remote] == to && row[inode] != "0" {
			return strconv.Atoi(row[uid])
		}
	}
	return 0, errNoOwner
}
