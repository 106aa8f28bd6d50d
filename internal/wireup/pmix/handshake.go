package pmix

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file reads the first message of a connection, in which the client says who it is.

// handshake admits a rank of this host that is not connected yet. The user id in the
// message is only a claim, so it is ignored: the agent asks the kernel instead.
func (s *Session) handshake(body []byte) error {
	const (
		plainClient        = 0 // not a tool or another server
		undescribedBuffers = 1 // values carry no type, except where the format needs one
	)
	d := decoder{data: body, enc: fixed}
	d.cString()                  // the security module
	d.take(d.number(typeUint32)) // the credential, which holds the user id
	kind := d.byte()
	namespace := d.cString()
	rank := int(d.number(typeUint32))
	version := d.cString()
	enc, knownEncoding := parseEncoding(d.cString())
	bufferType := d.byte()

	world := s.world(namespace)
	if d.err != nil || kind != plainClient || world == nil || !world.Local.Has(rank) {
		return errors.New("not a rank of this job")
	}
	if !knownEncoding || bufferType != undescribedBuffers {
		return fmt.Errorf("PMIx %.20q uses an encoding that rankrun cannot read", version)
	}
	proc := jobinfo.Proc{World: world.ID, Rank: rank}
	if s.Connected(proc) {
		return fmt.Errorf("%v is connected already", proc)
	}
	major, _, _ := strings.Cut(version, ".")
	s.majorVersion, _ = strconv.Atoi(major) // An odd version is no error, since only one reply depends on it.
	s.proc = proc
	s.enc = enc
	s.connected[proc] = s
	s.send(make([]byte, 8)) // The reply is two bare words: success, and peer index 0.
	return nil
}

func parseEncoding(name string) (encoding, bool) {
	switch name {
	case "v3":
		return fixed, true
	case "v41":
		return varint, true
	}
	return 0, false
}
