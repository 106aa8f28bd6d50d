package stack

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A Sampler and its unwinder share one socket. The Sampler sends the settings and then questions, and gets an answer to
// each in turn. A message is a zero byte, a length of four bytes, and CBOR. The socket is the unwinder's stderr as
// well, so anything that begins with another byte is its last words.
const headerSize, longestMessage = 5, 64 << 20

type settings struct {
	Aliases  map[string]string
	NoLines  bool          // debug information is not to be read
	Patience time.Duration // for one call on a file
}

// A question is about one process. If it has Threads, a descriptor of the process's memory comes with its header.
type question struct {
	Pid           int
	Program, Maps string
	Threads       []capture
	Addresses     []uint64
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
	Views  []View // one for each of the question's Threads
	Places map[uint64]evidence.Frame
	Gap    string // why Places may say less than they might
}

func encode(message any) []byte {
	body, err := cbor.Marshal(message)
	if err != nil {
		panic(err) // no message holds a type that CBOR lacks
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
}

// decode reads the rest of a message.
func decode(header [headerSize]byte, rest io.Reader, message any) error {
	size := binary.BigEndian.Uint32(header[1:])
	if size > longestMessage {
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
	return decoder.Unmarshal(body, message)
}

// lastWords is the error of an unwinder that has printed something instead of an answer.
type lastWords string

func (l lastWords) Error() string { return string(l) }

func readAnswer(from *bufio.Reader) (*answer, error) {
	first, err := from.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] != 0 {
		text, _ := io.ReadAll(io.LimitReader(from, 512)) // what came before an error is as good
		return nil, lastWords(text)
	}
	var header [headerSize]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	a := &answer{}
	return a, decode(header, from, a)
}
