package msg

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

// This file encodes a message as one byte for its kind, and then its fields in CBOR.

var errMalformed = errors.New("malformed message")

// kindOutput is the one kind whose body is not CBOR.
const kindOutput = 0

// kinds lists the messages. A message's index here is its first byte on the wire. All processes of a job are the same
// build, so the order may change between releases, except that Output is first.
func kinds() []reflect.Type {
	return append([]reflect.Type{
		reflect.TypeFor[Output](), reflect.TypeFor[Hello](), reflect.TypeFor[Welcome](),
		reflect.TypeFor[Heartbeat](), reflect.TypeFor[Launch](), reflect.TypeFor[NotStarted](),
		reflect.TypeFor[Initialized](), reflect.TypeFor[NotInitialized](), reflect.TypeFor[Abort](),
		reflect.TypeFor[Vanished](), reflect.TypeFor[Exited](), reflect.TypeFor[Signal](),
		reflect.TypeFor[Suspend](), reflect.TypeFor[Stop](), reflect.TypeFor[Done](),
		reflect.TypeFor[Notice](), reflect.TypeFor[Credit](), reflect.TypeFor[Log](),
		reflect.TypeFor[Input](), reflect.TypeFor[InputTaken](), reflect.TypeFor[FenceIn](),
		reflect.TypeFor[FenceOut](), reflect.TypeFor[Fetch](), reflect.TypeFor[Publish](),
		reflect.TypeFor[Lookup](), reflect.TypeFor[Unpublish](), reflect.TypeFor[Spawn](),
		reflect.TypeFor[Reply](), reflect.TypeFor[AgentStopping](), reflect.TypeFor[Assignments](),
		reflect.TypeFor[Start](), reflect.TypeFor[StartProgress](), reflect.TypeFor[NotReached](),
		reflect.TypeFor[Adopted](), reflect.TypeFor[Invite](), reflect.TypeFor[Invited](),
		reflect.TypeFor[Move](), reflect.TypeFor[MoveFailed](), reflect.TypeFor[Silent](),
		reflect.TypeFor[Lost](), reflect.TypeFor[Drop](), reflect.TypeFor[Activity](),
		reflect.TypeFor[Unrecorded](), reflect.TypeFor[Loaded](), reflect.TypeFor[NoProcessesLeft](),
		reflect.TypeFor[GiveUp](), reflect.TypeFor[GaveUp](), reflect.TypeFor[Forget](),
		reflect.TypeFor[Failing](), reflect.TypeFor[Failed](), reflect.TypeFor[MemoryLow](),
		reflect.TypeFor[InterruptDebuggers](), reflect.TypeFor[Denied](),
		reflect.TypeFor[Findings](), reflect.TypeFor[Digests](),
	}, questionKinds()...)
}

// A bulky message ends in bytes that follow its CBOR as they are, so that decoding does not copy them.
type bulky interface{ bulk() *[]byte }

// A Codec turns messages into bytes and back. It is safe for concurrent use.
type Codec struct {
	kinds   []reflect.Type
	decoder cbor.DecMode
}

// NewCodec returns a Codec.
func NewCodec() *Codec {
	// Arguments and variables are bytes, not always UTF-8, and lists are as long as jobs are large.
	decoder, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode()
	if err != nil {
		panic(err) // the options are constants
	}
	return &Codec{kinds(), decoder}
}

// Append adds the encoding of m to data.
func (c *Codec) Append(data []byte, m Message) []byte {
	if output, ok := m.(*Output); ok {
		var header [OutputHeader]byte
		output.PutHeader(header[:])
		return append(append(data, header[:]...), output.Data...)
	}
	typ := reflect.TypeOf(m).Elem()
	for kind, known := range c.kinds {
		if known == typ {
			body, err := cbor.Marshal(m)
			if err != nil {
				panic(err) // no message holds a type that CBOR lacks
			}
			data = append(append(data, byte(kind)), body...)
			if m, ok := m.(bulky); ok {
				data = append(data, *m.bulk()...)
			}
			return data
		}
	}
	panic(fmt.Sprintf("%v is not in the list of kinds", typ))
}

// Decode reads one message, which may keep parts of data.
func (c *Codec) Decode(data []byte) (Message, error) {
	if len(data) == 0 || int(data[0]) >= len(c.kinds) {
		return nil, errMalformed
	}
	if data[0] == kindOutput {
		return decodeOutput(data)
	}
	m := reflect.New(c.kinds[data[0]]).Interface().(Message)
	rest, err := c.decoder.UnmarshalFirst(data[1:], m)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if b, ok := m.(bulky); ok {
		*b.bulk() = rest
	} else if len(rest) > 0 {
		return nil, errMalformed
	}
	return m, nil
}

// Kind returns a nil pointer of the type that data holds, or nil. It decodes nothing.
func (c *Codec) Kind(data []byte) Message {
	if len(data) == 0 || int(data[0]) >= len(c.kinds) {
		return nil
	}
	return reflect.Zero(reflect.PointerTo(c.kinds[data[0]])).Interface().(Message)
}
