package proc

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file tells whether a process has data on its way over a network, in which case it may not be stuck.

// Traffic is this host's TCP sockets, by their inodes. It is nil where the kernel does not tell.
type Traffic map[uint32]Connections

// Connections is what is known of one socket, or of all those of a process.
type Connections struct {
	// Busy says that one is being connected, holds bytes which the other end has not acknowledged, or has carried data
	// recently.
	Busy     bool
	Received uint64 // the bytes that have arrived so far; 0 on a kernel that does not count them
	Complete bool   // the process has nothing else open that may be a network, such as a fabric's device
}

// ReadTraffic asks the kernel which sockets are busy. Data counts as recent if it has moved within window.
func ReadTraffic(window time.Duration) Traffic {
	traffic := Traffic{}
	if err := traffic.add(unix.AF_INET, window); err != nil {
		return nil
	}
	_ = traffic.add(unix.AF_INET6, window) // A kernel without IPv6 has no such sockets.
	return traffic
}

func (t Traffic) add(family byte, window time.Duration) error {
	request := diagRequest(family, unix.NLM_F_DUMP, ^uint32(1<<tcpTimeWait|1<<tcpListen))
	request[requestExtensionsAt] = 1 << (inetDiagInfo - 1)
	fd, err := sendDiagRequest(request)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for reply := make([]byte, 64<<10); ; {
		// There is no need to wait, because the kernel writes each part of the reply as the previous one is read.
		n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(reply[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			switch m.Header.Type {
			case unix.NLMSG_DONE, unix.NLMSG_ERROR:
				if len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) != 0 {
					return errNoSocket
				}
				return nil
			default:
				t.addSocket(m.Data, window)
			}
		}
	}
}

// addSocket takes one socket's struct inet_diag_msg, with its attributes.
func (t Traffic) addSocket(data []byte, window time.Duration) {
	if len(data) < replyAttributesAt {
		return
	}
	order := binary.NativeEndian
	connecting := data[replyStateAt] == tcpSynSent || data[replyStateAt] == tcpSynReceived
	unacknowledged := order.Uint32(data[replyWriteQueueAt:]) > 0
	socket := Connections{Busy: connecting || unacknowledged}
	const lastSentAt, lastReceivedAt, receivedAt = 44, 52, 128
	info := findTCPInfo(data[replyAttributesAt:])
	if len(info) >= lastReceivedAt+4 {
		milliseconds := min(order.Uint32(info[lastSentAt:]), order.Uint32(info[lastReceivedAt:]))
		socket.Busy = socket.Busy || time.Duration(milliseconds)*time.Millisecond < window
	}
	if len(info) >= receivedAt+8 {
		socket.Received = order.Uint64(info[receivedAt:])
	}
	t[order.Uint32(data[replyInodeAt:])] = socket
}

// findTCPInfo returns the struct tcp_info among a socket's attributes, or nil.
func findTCPInfo(attributes []byte) []byte {
	const typeAt = 2
	order := binary.NativeEndian
	for len(attributes) >= unix.NLA_HDRLEN {
		size := int(order.Uint16(attributes))
		if size < unix.NLA_HDRLEN || size > len(attributes) {
			break
		}
		if order.Uint16(attributes[typeAt:]) == inetDiagInfo {
			return attributes[unix.NLA_HDRLEN:size]
		}
		padded := (size + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1)
		attributes = attributes[min(len(attributes), padded):]
	}
	return nil
}

// Of sums up a process's sockets.
func (t Traffic) Of(pid int) (all Connections) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(dir)
	all.Complete = err == nil && t != nil && IsOnThisHost(pid)
	for _, entry := range entries {
		target, _ := os.Readlink(dir + entry.Name()) // One that has just been closed matches no case.
		number, isSocket := strings.CutPrefix(target, "socket:[")
		inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
		switch socket, isTCP := t[uint32(inode)]; {
		case isSocket && isTCP:
			all.Busy = all.Busy || socket.Busy
			all.Received += socket.Received
		case isSocket:
			all.Complete = all.Complete && isTCPOrLocal(dir+entry.Name())
		case strings.HasPrefix(target, "/dev/"):
			all.Complete = all.Complete && isLocalDevice(target)
		}
	}
	return all
}

// isLocalDevice reports whether a path in /dev is known not to lead to another host.
func isLocalDevice(path string) bool {
	return words.HasPrefix(strings.TrimPrefix(path, "/dev/"),
		"null", "zero", "random", "urandom", "tty", "pts/", "shm/", "hugepages/",
		"xpmem", "knem", "nvidia", "dri/", "kfd")
}

func isTCPOrLocal(socket string) bool {
	protocol := make([]byte, 32)
	n, err := unix.Getxattr(socket, "system.sockprotoname", protocol)
	return err == nil && words.HasPrefix(string(protocol[:n]), "TCP", "UNIX", "NETLINK")
}
