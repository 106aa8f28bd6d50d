package dial

import (
	"crypto/tls"
	"io"
	"net"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds an established connection.

// A Conn is a connection whose far end has the job's key.
type Conn struct{ *tls.Conn }

// Close closes the connection without TLS's closing alert, whose write could wait for a peer that is stopped.
func (c Conn) Close() error { return c.NetConn().Close() }

// Socket names the connection as the kernel knows it.
func (c Conn) Socket() proc.Connection {
	return proc.Connection{
		Near: c.LocalAddr().(*net.TCPAddr).AddrPort(),
		Far:  c.RemoteAddr().(*net.TCPAddr).AddrPort(),
	}
}

// readLine reads one byte at a time, because what follows the line belongs to the connection's next user.
func readLine(r io.Reader) (string, error) {
	const maxLine = 512
	line := make([]byte, maxLine)
	for i := range line {
		if _, err := io.ReadFull(r, line[i:i+1]); err != nil || line[i] == '\n' {
			return string(line[:i]), err
		}
	}
	return "", io.ErrShortBuffer
}
