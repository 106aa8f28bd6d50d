package evidence

import (
	"cmp"
	"encoding/binary"
	"errors"
)

// This file holds the counts of messages between the members of a communicator.

// Buckets is the number of channels between two members of a communicator. A message's is its tag modulo Buckets.
const Buckets = 8

// A Flow is a host's sends minus its receives, on one Channel. The sum over all hosts is the messages that have not
// been received yet.
type Flow struct {
	Channel
	Tally
}

// A Channel leads from one comm rank to another, for the tags of one bucket.
type Channel struct {
	Comm   CommID `json:"comm"`
	From   int32  `json:"from"`
	To     int32  `json:"to"`
	Bucket int32  `json:"bucket"`
}

// Compare orders channels by communicator, receiver, sender and bucket, so that those to one receiver lie together.
func (c Channel) Compare(other Channel) int {
	return cmp.Or(
		cmp.Compare(c.Comm, other.Comm),
		cmp.Compare(c.To, other.To),
		cmp.Compare(c.From, other.From),
		cmp.Compare(c.Bucket, other.Bucket),
	)
}

// A Tally counts messages, and sums their tags and the tags' squares. The sums may wrap around, which does no harm
// to the difference between a sender's and a receiver's.
type Tally struct {
	Count   int64 `json:"count"`
	Sum     int64 `json:"sum"`
	Squares int64 `json:"squares"`
}

// Plus returns t + times*other.
func (t Tally) Plus(times int64, other Tally) Tally {
	return Tally{t.Count + times*other.Count, t.Sum + times*other.Sum, t.Squares + times*other.Squares}
}

// Tag returns the messages' tag, if they all have the same. They do exactly if the variance of their tags is zero.
func (t Tally) Tag() (tag int, same bool) {
	if t.Count <= 0 {
		return 0, false
	}
	mean := t.Sum / t.Count
	return int(mean), mean >= 0 && mean*t.Count == t.Sum && mean*mean*t.Count == t.Squares
}

// MarshalBinary returns the form in which an agent sends a Flow. It is a quarter as long as one with field names.
func (f Flow) MarshalBinary() ([]byte, error) {
	fields := [...]int64{int64(f.Comm), int64(f.From), int64(f.To), int64(f.Bucket), f.Count, f.Sum, f.Squares}
	data := make([]byte, 0, 32)
	for _, n := range fields {
		data = binary.AppendVarint(data, n)
	}
	return data, nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (f *Flow) UnmarshalBinary(data []byte) error {
	var n [7]int64
	for i := range n {
		value, size := binary.Varint(data)
		if size <= 0 {
			return errors.New("a flow is cut short")
		}
		n[i] = value
		data = data[size:]
	}
	*f = Flow{Channel{CommID(n[0]), int32(n[1]), int32(n[2]), int32(n[3])}, Tally{n[4], n[5], n[6]}}
	return nil
}
