package stack

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the messages between a Sampler and its unwinder, and their encoding.

// A Sampler and its unwinder share one socket. The Sampler sends the settings and then questions, and gets an answer to
// each in turn. A message is a zero byte, a length of four bytes, and CBOR. The socket is also the unwinder's stderr,
// so anything that begins with another byte is the output of a crash.
const headerSize, maxMessageSize = 5, 64 << 20

// A message is any of the types that cross the socket.
type message interface{ settings | question | answer }

type settings struct {
	Aliases     map[string]string
	NoLines     bool          // debug information is not to be read
	FileTimeout time.Duration // for one system call on a file
}

// A question is about one process. If it needs the process's memory, a descriptor of that comes with its header.
type question struct {
	Pid           int
	Program, Maps string
	HasOwnMounts  bool
	Kept          map[string]string // lasting paths of files, by their paths in a container
	Threads       []capture
	Addresses     []uint64
	Past          []PastStack

	memory *os.File // the descriptor to send, if the process has given one
}

// A capture is a thread's registers and the top of its stack, at one moment.
type capture struct {
	Request
	PC        uint64
	Registers [registerCount]uint64
	Known     uint64 // a bit for each of Registers
	Top       []byte
	TopAt     uint64
}

type answer struct {
	Views     []View             // one for each of the question's Threads
	Callers   [][]evidence.Frame // one for each of its Past
	Locations map[uint64]evidence.Frame
	Gap       string // why Locations may say less than they might
}

func encode[M message](m *M) []byte {
	body, err := cbor.Marshal(m)
	if err != nil {
		panic(err) // This cannot happen, since CBOR can encode every field of a message.
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
}

// decode reads the rest of a message.
func decode[M message](header [headerSize]byte, rest io.Reader, into *M) error {
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxMessageSize {
		return fmt.Errorf("a message of %d bytes is too long", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(rest, body); err != nil {
		return err
	}
	// The names of files and functions are bytes, and not always UTF-8.
	decoder, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err != nil {
		return err
	}
	return decoder.Unmarshal(body, into)
}

// crashOutput is the error of an unwinder that has printed something instead of an answer.
type crashOutput string

func (l crashOutput) Error() string { return string(l) }

func readAnswer(from *bufio.Reader) (*answer, error) {
	first, err := from.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] != 0 {
		text, _ := io.ReadAll(io.LimitReader(from, 512)) // After an error, the text so far is still of use.
		return nil, crashOutput(text)
	}
	var header [headerSize]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	a := &answer{}
	return a, decode(header, from, a)
}
