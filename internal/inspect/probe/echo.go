package probe

import (
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

// This file is the server with which other hosts test their network paths to this one.

// An echoServer sends back what the hosts of one check send it. A client first sends the check's token, and gets the
// host's number. After that, each request is a length and that many bytes.
type echoServer struct {
	listener net.Listener
	token    string
	host     int
}

const (
	minRequest, maxRequest = 8, 256 << 10 // bytes
	lengthSize             = 4            // of the length before a request
	// echoTimeout is long enough for a connection whose first two SYNs are lost.
	echoTimeout = 3500 * time.Millisecond
)

// Listen starts an echo server, which stops after lifetime. It takes any free port, as MPI libraries do, so that it
// meets the same firewall rules.
func Listen(token string, host int, lifetime time.Duration) (port int, err error) {
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		return 0, err
	}
	time.AfterFunc(lifetime, func() { _ = listener.Close() })
	go (&echoServer{listener, token, host}).accept()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (e *echoServer) accept() {
	const maxConcurrent = 128
	slots := make(chan struct{}, maxConcurrent)
	for {
		slots <- struct{}{}
		conn, err := e.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		go func() {
			if err != nil { // Descriptors may have run out for a moment, so the slot is kept for a pause.
				time.Sleep(time.Second)
			} else {
				e.serve(conn)
			}
			<-slots
		}()
	}
}

func (e *echoServer) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(4 * echoTimeout)) // If this fails, so does the read.
	token := make([]byte, len(e.token))
	_, err := io.ReadFull(conn, token)
	if err != nil || subtle.ConstantTimeCompare(token, []byte(e.token)) != 1 {
		return
	}
	var buffer []byte
	var size uint32
	err = binary.Write(conn, binary.BigEndian, uint32(e.host))
	for err == nil {
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > maxRequest {
			return
		}
		buffer = slices.Grow(buffer[:0], int(size))[:size]
		if _, err = io.ReadFull(conn, buffer); err == nil {
			_, err = conn.Write(buffer)
		}
	}
}
