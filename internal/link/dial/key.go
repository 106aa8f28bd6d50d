package dial

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
)

// This file turns a job's key into the TLS configuration of both ends.

// KeySize is the length of a job's secret.
const KeySize = ed25519.SeedSize

// NewKey returns the secret of a new job.
func NewKey() []byte {
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // It never fails.
	return key
}

var errWrongKey = errors.New("what answers there is not this job")

func tlsConfig(key []byte) (*tls.Config, error) {
	if len(key) != KeySize {
		return nil, errors.New("the job's key has not come whole")
	}
	private := ed25519.NewKeyFromSeed(key)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	public := private.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true, // VerifyConnection checks the peer instead.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongKey
			}
			return nil
		},
	}, err
}
