// Package dial lets a host call its parent in the tree, over TLS 1.3.
//
// All of a job's processes hold one random secret. Each makes the same key pair
// from it, and talks only to a peer that proves to have that pair too. So there
// is no certificate authority, and neither names nor clocks matter.
//
// After the handshake the caller sends a ticket on one line, and is answered
// with its host number. From then on the connection is a link.
package dial

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// KeySize is the length of a job's secret.
const KeySize = ed25519.SeedSize

// NewKey returns the secret of a new job.
func NewKey() []byte {
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // cannot fail
	return key
}

var errStranger = errors.New("what answers there is not this job")

func configure(key []byte) (*tls.Config, error) {
	if len(key) != KeySize {
		return nil, errors.New("the job's key has not come whole")
	}
	private, template := ed25519.NewKeyFromSeed(key), &x509.Certificate{SerialNumber: big.NewInt(1)}
	public := private.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		MinVersion:   tls.VersionTLS13, SessionTicketsDisabled: true, ClientAuth: tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // VerifyConnection takes its place
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errStranger
			}
			return nil
		},
	}, err
}

// A Conn is a connection whose far end has the job's key.
type Conn struct{ *tls.Conn }

// Close does not wait to say goodbye to a peer that may be stopped.
func (c Conn) Close() error { return c.NetConn().Close() }

// Socket names the connection as the kernel knows it.
func (c Conn) Socket() proc.Connection {
	return proc.Connection{Near: c.LocalAddr().(*net.TCPAddr).AddrPort(), Far: c.RemoteAddr().(*net.TCPAddr).AddrPort()}
}

// readLine reads nothing past the line's end.
func readLine(r io.Reader) (string, error) {
	const longest = 512
	line := make([]byte, longest)
	for i := range line {
		if _, err := io.ReadFull(r, line[i:i+1]); err != nil || line[i] == '\n' {
			return string(line[:i]), err
		}
	}
	return "", io.ErrShortBuffer
}
