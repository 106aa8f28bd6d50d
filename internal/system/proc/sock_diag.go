package proc

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// This file holds the layout of the messages of sock_diag(7), by which the kernel is asked about TCP sockets.

// These are the offsets in a struct inet_diag_sockid. Its ports are big-endian.
const (
	idNearPortAt    = 0
	idFarPortAt     = 2
	idNearAddressAt = 4
	idFarAddressAt  = 20
	idCookieAt      = 40
)

// These are the offsets in a request, which is a netlink header and a struct inet_diag_req_v2.
const (
	headerTypeAt  = 4
	headerFlagsAt = 6

	requestFamilyAt     = unix.NLMSG_HDRLEN
	requestProtocolAt   = unix.NLMSG_HDRLEN + 1
	requestExtensionsAt = unix.NLMSG_HDRLEN + 2
	requestStatesAt     = unix.NLMSG_HDRLEN + 4
	requestIDAt         = unix.NLMSG_HDRLEN + 8
	requestSize         = unix.NLMSG_HDRLEN + 56
)

// These are the offsets in a struct inet_diag_msg, which follows the netlink header of a reply.
const (
	replyStateAt       = 1
	replyRetransmitsAt = 3
	replyIDAt          = 4
	replyWriteQueueAt  = 60
	replyUIDAt         = 64
	replyInodeAt       = 68
	replyAttributesAt  = 72
)

// These are states of a TCP socket.
const (
	tcpSynSent     = 2
	tcpSynReceived = 3
	tcpTimeWait    = 6
	tcpListen      = 10
)

// inetDiagInfo is the attribute that holds a struct tcp_info.
const inetDiagInfo = 2

// diagRequest returns a request about the TCP sockets that are in one of some states, given as a bit for each.
func diagRequest(family byte, flags uint16, states uint32) []byte {
	order := binary.NativeEndian
	request := make([]byte, requestSize)
	order.PutUint32(request, requestSize)
	order.PutUint16(request[headerTypeAt:], unix.SOCK_DIAG_BY_FAMILY)
	order.PutUint16(request[headerFlagsAt:], unix.NLM_F_REQUEST|flags)
	request[requestFamilyAt] = family
	request[requestProtocolAt] = unix.IPPROTO_TCP
	order.PutUint32(request[requestStatesAt:], states)
	return request
}

// sendDiagRequest returns a socket from which the reply can be read at once. The caller must close it.
func sendDiagRequest(request []byte) (fd int, err error) {
	fd, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	if _, err := unix.Write(fd, request); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}
