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

// This file looks up one TCP connection, to learn who owns it and whether its peer still acknowledges.

// A Connection names a TCP socket on this host, which may be any process's.
type Connection struct{ Near, Far netip.AddrPort }

// socket is what the kernel says of a Connection.
type socket struct {
	owner      int
	unanswered int // retransmissions and probes
}

// OwnedBy reports whether the socket belongs to a user. A closed socket belongs to nobody.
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

// find asks over netlink, which is quick. Some kernels and sandboxes lack that, so it then searches /proc/net.
func (c Connection) find() (socket, error) {
	c = Connection{unmap(c.Near), unmap(c.Far)}
	s, err := c.findByNetlink()
	if err != nil {
		return c.findInTables()
	}
	return s, nil
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

var errNoSocket = errors.New("there is no such socket")

// findByNetlink looks up one socket through sock_diag(7).
func (c Connection) findByNetlink() (socket, error) {
	const allStates, noCookie = ^uint32(0), ^uint64(0)
	order := binary.NativeEndian
	family := byte(unix.AF_INET)
	if c.Near.Addr().Is6() {
		family = unix.AF_INET6
	}
	request := diagRequest(family, 0, allStates)
	id := request[requestIDAt:]
	binary.BigEndian.PutUint16(id[idNearPortAt:], c.Near.Port())
	binary.BigEndian.PutUint16(id[idFarPortAt:], c.Far.Port())
	copy(id[idNearAddressAt:], c.Near.Addr().AsSlice())
	copy(id[idFarAddressAt:], c.Far.Addr().AsSlice())
	order.PutUint64(id[idCookieAt:], noCookie)
	fd, err := sendDiagRequest(request)
	if err != nil {
		return socket{}, err
	}
	defer unix.Close(fd)

	reply := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT)
	if err != nil {
		return socket{}, err
	}
	if n < unix.NLMSG_HDRLEN+replyAttributesAt || order.Uint16(reply[headerTypeAt:]) != unix.SOCK_DIAG_BY_FAMILY {
		return socket{}, errNoSocket
	}
	found := reply[unix.NLMSG_HDRLEN:]
	// If nothing matches exactly, the kernel offers a listening socket, whose far port is 0.
	isOther := binary.BigEndian.Uint16(found[replyIDAt+idFarPortAt:]) != c.Far.Port()
	isClosed := order.Uint32(found[replyInodeAt:]) == 0
	if isOther || isClosed {
		return socket{}, errNoSocket
	}
	return socket{owner: int(order.Uint32(found[replyUIDAt:])), unanswered: int(found[replyRetransmitsAt])}, nil
}

// findInTables searches both tables in /proc/net, since an IPv4 connection may be listed under IPv6.
func (c Connection) findInTables() (socket, error) {
	const near, far, retransmits, uid, probes, inode = 1, 2, 6, 7, 8, 9
	for path, size := range map[string]int{"/proc/net/tcp": 4, "/proc/net/tcp6": 16} {
		table, _ := os.ReadFile(path)
		from, to := formatEndpoint(c.Near, size), formatEndpoint(c.Far, size)
		for line := range strings.Lines(string(table)) {
			row := strings.Fields(line)
			if len(row) > inode && row[near] == from && row[far] == to && row[inode] != "0" {
				resent, _ := strconv.ParseInt(row[retransmits], 16, 0)
				probed, _ := strconv.Atoi(row[probes])
				owner, err := strconv.Atoi(row[uid])
				return socket{owner, int(resent) + probed}, err
			}
		}
	}
	return socket{}, errNoSocket
}

// formatEndpoint writes an address and port as a table in /proc/net does whose addresses have size bytes.
func formatEndpoint(a netip.AddrPort, size int) (text string) {
	address := a.Addr().As16()
	for at := len(address) - max(size, a.Addr().BitLen()/8); at < len(address); at += 4 {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(address[at:]))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}
