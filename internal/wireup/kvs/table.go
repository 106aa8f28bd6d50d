package kvs

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// What a fence carries is records: a key and a value, each behind its length.
// Joining the records of hosts is appending them. The job adds an index once,
// and every host searches the resulting table where it lies, so a host pays
// nothing for the ranks that it never asks about.

func appendRecord(records, key, value []byte) []byte {
	return appendField(appendField(records, key), value)
}

func appendField(data, field []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(field))), field...)
}

func cutNumber(data []byte) (int, []byte) {
	n, size := binary.Uvarint(data)
	return int(n), data[size:]
}

func cutField(data []byte) (field, rest []byte) {
	n, rest := cutNumber(data)
	return rest[:n:n], rest[n:]
}

// A table is records, their offsets in the order of their keys, and their number. It is empty if there are none.
type table []byte

const offsetSize = 4

func newTable(records []byte) table {
	var offsets []uint32
	for rest := records; len(rest) > 0; {
		offsets = append(offsets, uint32(len(records)-len(rest)))
		_, rest = cutField(rest)
		_, rest = cutField(rest)
	}
	if offsets == nil {
		return nil
	}
	t := table(slices.Grow(records, offsetSize*(len(offsets)+1)))
	slices.SortStableFunc(offsets, func(a, b uint32) int { return bytes.Compare(t.key(a), t.key(b)) })
	for _, offset := range append(offsets, uint32(len(offsets))) {
		t = binary.BigEndian.AppendUint32(t, offset)
	}
	return t
}

func (t table) key(offset uint32) []byte {
	key, _ := cutField(t[offset:])
	return key
}

// find returns the value of the last record with a key.
func (t table) find(key []byte) ([]byte, bool) {
	if len(t) == 0 {
		return nil, false
	}
	count := int(binary.BigEndian.Uint32(t[len(t)-offsetSize:]))
	offset := func(i int) uint32 { return binary.BigEndian.Uint32(t[len(t)-offsetSize*(count+1-i):]) }
	after := sort.Search(count, func(i int) bool { return bytes.Compare(t.key(offset(i)), key) > 0 })
	if after == 0 {
		return nil, false
	}
	found, rest := cutField(t[offset(after-1):])
	value, _ := cutField(rest)
	return value, bytes.Equal(found, key)
}

func appendNumbers(data []byte, numbers ...int) []byte {
	for _, n := range numbers {
		data = binary.AppendUvarint(data, uint64(n))
	}
	return data
}

func cardKey(proc jobinfo.Proc) []byte { return appendNumbers(nil, proc.World, proc.Rank) }

// appendCard leaves out the card's CPUs, which mean nothing on another host.
func appendCard(records []byte, card jobinfo.ProcInfo) []byte {
	value := appendNumbers(nil, card.Assignment.App, card.Assignment.LocalRank, card.Assignment.NodeRank, card.HostID)
	return appendRecord(records, cardKey(card.Proc()), append(appendField(value, []byte(card.Hostname)), card.Data...))
}

func (t table) card(proc jobinfo.Proc) (jobinfo.ProcInfo, bool) {
	value, found := t.find(cardKey(proc))
	if !found {
		return jobinfo.ProcInfo{}, false
	}
	card := jobinfo.ProcInfo{World: proc.World, Assignment: jobinfo.Assignment{Rank: proc.Rank}}
	for _, field := range []*int{&card.Assignment.App, &card.Assignment.LocalRank, &card.Assignment.NodeRank, &card.HostID} {
		*field, value = cutNumber(value)
	}
	hostname, data := cutField(value)
	if card.Hostname = string(hostname); len(data) > 0 {
		card.Data = data
	}
	return card, true
}
