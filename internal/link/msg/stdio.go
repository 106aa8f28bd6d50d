package msg

import (
	"encoding/binary"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the messages that carry the ranks' output and input. Both have flow control, so that neither holds up
// other messages.

// Output carries bytes that a rank wrote. Empty Data ends the stream.
type Output struct {
	sealed
	Proc   jobinfo.Proc
	Stream jobinfo.Stream
	Data   []byte

	Recycle func() // if set, the receiver may call it once it is done with Data
}

// Cost is the share of the window that an Output of size bytes takes. The fixed
// part bounds the memory of many small messages.
func Cost(size int) int { return size + 128 }

// OutputHeader is the length of an encoded Output less its data.
const OutputHeader = 10

// PutHeader encodes all but Data, so that a sender can keep Data where it is.
func (m *Output) PutHeader(header []byte) {
	header[0], header[1] = kindOutput, byte(m.Stream)
	binary.BigEndian.PutUint32(header[2:], uint32(m.Proc.World))
	binary.BigEndian.PutUint32(header[6:], uint32(m.Proc.Rank))
}

func decodeOutput(data []byte) (Message, error) {
	if len(data) < OutputHeader || jobinfo.Stream(data[1]) > jobinfo.Stderr {
		return nil, errMalformed
	}
	proc := jobinfo.Proc{World: int(binary.BigEndian.Uint32(data[2:])), Rank: int(binary.BigEndian.Uint32(data[6:]))}
	return &Output{Proc: proc, Stream: jobinfo.Stream(data[1]), Data: data[OutputHeader:]}, nil
}

// Credit gives back part of an agent's window.
type Credit struct {
	sealed
	Cost int
}

// Log is text that a rank's MPI library asked the launcher to print. It uses the window as Output does.
type Log struct {
	sealed
	Text string
}

// InputWindow is how many Input messages may await InputTaken.
const InputWindow = 8

// Input carries the job's stdin to those of a host's ranks that read it. Empty Data ends it.
type Input struct {
	sealed
	Data []byte
}

// InputTaken answers Input. Closed says that no rank of the host wants more.
type InputTaken struct {
	sealed
	Closed bool
}
