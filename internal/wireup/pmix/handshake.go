package pmix

import (
	"errors"
	"fmt"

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
	versionText := d.cString()
	world := s.world(namespace)
	if d.err != nil || kind != plainClient || world == nil || !world.Local.Has(rank) {
		return errors.New("not a rank of this job")
	}
	proc := jobinfo.Proc{World: world.ID, Rank: rank}

	// The message of PMIx 2.0 ends before these two.
	encodingName := d.cString()
	bufferType := d.byte()
	enc, knownEncoding := parseEncoding(encodingName)
	switch {
	case !knownEncoding:
		return fmt.Errorf("the MPI library of %v speaks PMIx %.20q in an encoding (%.10q) that rankrun cannot read; "+
			"rankrun serves PMIx 2.1 to 6, as in Open MPI 3.1 and later, so use one of those, or its own mpirun",
			proc, versionText, encodingName)
	case bufferType != undescribedBuffers:
		return fmt.Errorf("the MPI library of %v uses PMIx's encoding for debugging, which rankrun cannot read; "+
			"leave PMIX_BFROP_BUFFER_TYPE as rankrun sets it", proc)
	case s.Connected(proc):
		return fmt.Errorf("%v is connected already", proc)
	}
	s.version = parseVersion(versionText)
	s.proc = proc
	s.enc = enc
	s.connected[proc] = s
	s.send(make([]byte, 8)) // The reply is two bare words: success, and peer index 0.
	return nil
}

func parseEncoding(name string) (encoding, bool) {
	switch name {
	case "v21", "v3": // They differ only in types that MPI libraries do not send.
		return fixed, true
	case "v41":
		return varint, true
	}
	return 0, false
}
