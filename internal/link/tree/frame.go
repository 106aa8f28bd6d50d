package tree

import (
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file defines a frame and how it is addressed.

// These stand in a frame for a host's number when it is meant for more than one host.
const (
	Everyone = 1<<31 - 1 // all hosts at the far end of the link
	Several  = 1<<31 - 2 // those of To, which stand on a line before the body
)

// A Frame is an encoded message on its way. Several links may share its body, so that must not be changed.
type Frame struct {
	Host    int // whom it is from, or for
	To      idset.Set
	Body    []byte
	Recycle func() // if set, the last user of Body may call it
}

// IsFor reports whether a frame from the job is meant for host.
func (f Frame) IsFor(host int) bool { return f.Host == host || f.Host == Everyone || f.To.Has(host) }

// Decode returns the frame's message.
func (f Frame) Decode(codec *msg.Codec) (msg.Message, error) {
	m, err := codec.Decode(f.Body)
	if output, ok := m.(*msg.Output); ok {
		output.Recycle = f.Recycle
	}
	return m, err
}

// frameFor returns a frame that is addressed to hosts.
func frameFor(body []byte, hosts []int) Frame {
	if len(hosts) == 1 {
		return Frame{Host: hosts[0], Body: body}
	}
	return Frame{Host: Several, To: idset.Of(hosts...), Body: body}
}
