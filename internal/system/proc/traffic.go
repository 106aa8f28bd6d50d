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

// Traffic is the inodes of this host's TCP sockets that are being connected, that hold bytes which the other end has
// not acknowledged, or that have carried data lately. It is nil where the kernel does not tell.
type Traffic map[uint32]bool

// ReadTraffic asks the kernel through sock_diag(7).
func ReadTraffic(lately time.Duration) Traffic {
	traffic := Traffic{}
	if err := traffic.add(unix.AF_INET, lately); err != nil {
		return nil
	}
	_ = traffic.add(unix.AF_INET6, lately) // the kernel may have no IPv6
	return traffic
}

// The states of a TCP socket, and the attribute that holds its tcp_info.
const synSent, synReceived, timeWait, listening, infoAttribute = 2, 3, 6, 10, 2

func (t Traffic) add(family byte, lately time.Duration) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := diagRequest(family, unix.NLM_F_DUMP, ^uint32(1<<timeWait|1<<listening))
	const extensionsAt = 18
	request[extensionsAt] = 1 << (infoAttribute - 1)
	if _, err := unix.Write(fd, request); err != nil {
		return err
	}
	for reply := make([]byte, 64<<10); ; {
		n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // the kernel writes each part when the last is read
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
				t.note(m.Data, lately)
			}
		}
	}
}

// note takes an inet_diag_msg and its attributes.
func (t Traffic) note(data []byte, lately time.Duration) {
	const stateAt, unacknowledgedAt, inodeAt, attributesAt = 1, 60, 68, 72
	const attributeHeader, lastSentAt, lastReceivedAt = 4, 44, 52
	if len(data) < attributesAt {
		return
	}
	order := binary.NativeEndian
	busy := data[stateAt] == synSent || data[stateAt] == synReceived || order.Uint32(data[unacknowledgedAt:]) > 0
	for rest := data[attributesAt:]; len(rest) >= attributeHeader; {
		size := int(order.Uint16(rest))
		if size < attributeHeader || size > len(rest) {
			break
		}
		if info := rest[attributeHeader:size]; order.Uint16(rest[2:]) == infoAttribute && len(info) >= lastReceivedAt+4 {
			quiet := min(order.Uint32(info[lastSentAt:]), order.Uint32(info[lastReceivedAt:]))
			busy = busy || time.Duration(quiet)*time.Millisecond < lately
		}
		rest = rest[min(len(rest), (size+3)&^3):]
	}
	if busy {
		t[order.Uint32(data[inodeAt:])] = true
	}
}

// Of reports whether one of a process's sockets is busy. If none is, complete says whether
// the process has nothing else open that may be a network, such as a fabric's device.
func (t Traffic) Of(pid int) (busy, complete bool) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, err := os.ReadDir(dir)
	complete = err == nil && t != nil && IsOnThisHost(pid)
	for _, entry := range entries {
		target, _ := os.Readlink(dir + entry.Name()) // it may have been closed
		number, isSocket := strings.CutPrefix(target, "socket:[")
		inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
		switch {
		case isSocket && t[uint32(inode)]:
			return true, false
		case isSocket:
			complete = complete && isTCPOrLocal(dir+entry.Name())
		case strings.HasPrefix(target, "/dev/"):
			complete = complete && words.HasPrefix(strings.TrimPrefix(target, "/dev/"),
				"null", "zero", "random", "urandom", "tty", "pts/", "shm/", "hugepages/", "xpmem", "knem", "nvidia", "dri/", "kfd")
		}
	}
	return false, complete
}

func isTCPOrLocal(socket string) bool {
	protocol := make([]byte, 32)
	n, err := unix.Getxattr(socket, "system.sockprotoname", protocol)
	return err == nil && words.HasPrefix(string(protocol[:n]), "TCP", "UNIX", "NETLINK")
}
