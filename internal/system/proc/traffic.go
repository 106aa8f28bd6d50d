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

// Traffic is the inodes of this host's TCP sockets that are being connected, that hold bytes which the other end has
// not acknowledged, or that have carried data recently. It is nil where the kernel does not tell.
type Traffic map[uint32]bool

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
				t.addIfBusy(m.Data, window)
			}
		}
	}
}

// addIfBusy takes one socket's struct inet_diag_msg, with its attributes.
func (t Traffic) addIfBusy(data []byte, window time.Duration) {
	if len(data) < replyAttributesAt {
		return
	}
	order := binary.NativeEndian
	connecting := data[replyStateAt] == tcpSynSent || data[replyStateAt] == tcpSynReceived
	unacknowledged := order.Uint32(data[replyWriteQueueAt:]) > 0
	idle, known := idleTime(data[replyAttributesAt:])
	if connecting || unacknowledged || known && idle < window {
		t[order.Uint32(data[replyInodeAt:])] = true
	}
}

// idleTime finds the struct tcp_info among a socket's attributes, and returns the time since data last moved.
func idleTime(attributes []byte) (idle time.Duration, known bool) {
	const typeAt, lastSentAt, lastReceivedAt = 2, 44, 52
	order := binary.NativeEndian
	for len(attributes) >= unix.NLA_HDRLEN {
		size := int(order.Uint16(attributes))
		if size < unix.NLA_HDRLEN || size > len(attributes) {
			break
		}
		info := attributes[unix.NLA_HDRLEN:size]
		if order.Uint16(attributes[typeAt:]) == inetDiagInfo && len(info) >= lastReceivedAt+4 {
			milliseconds := min(order.Uint32(info[lastSentAt:]), order.Uint32(info[lastReceivedAt:]))
			return time.Duration(milliseconds) * time.Millisecond, true
		}
		padded := (size + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1)
		attributes = attributes[min(len(attributes), padded):]
	}
	return 0, false
}

// Of reports whether one of a process's sockets is busy. If none is, complete says whether
// the process has nothing else open that may be a network, such as a fabric's device.
func (t Traffic) Of(pid int) (busy, complete bool) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(dir)
	complete = err == nil && t != nil && IsOnThisHost(pid)
	for _, entry := range entries {
		target, _ := os.Readlink(dir + entry.Name()) // One that has just been closed matches no case.
		number, isSocket := strings.CutPrefix(target, "socket:[")
		inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
		switch {
		case isSocket && t[uint32(inode)]:
			return true, false
		case isSocket:
			complete = complete && isTCPOrLocal(dir+entry.Name())
		case strings.HasPrefix(target, "/dev/"):
			complete = complete && isLocalDevice(target)
		}
	}
	return false, complete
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
