package kvs

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the format of the data that a fence carries.
//
// A record is a key and a value, each preceded by its length as a varint. Records
// need no framing, so merging those of several hosts is concatenating them. The
// launcher then appends an index, which makes them a table. Every host searches that
// table as it is, and so decodes nothing about the ranks that it never asks for.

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

// A table is the records, then their offsets in the order of their keys, then their
// number. Those are big-endian integers of offsetSize bytes. With no records, it is empty.
type table []byte

const offsetSize = 4

// newTable adds the index to records, whose memory it may reuse.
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

// find returns the value of the last record with a key. The index was sorted
// stably, so that is the record just before the first greater key.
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

func procKey(proc jobinfo.Proc) []byte { return appendNumbers(nil, proc.World, proc.Rank) }

// appendProcInfo adds a record for info. It leaves out the CPUs, which mean nothing on another host.
func appendProcInfo(records []byte, info jobinfo.ProcInfo) []byte {
	a := info.Assignment
	value := appendNumbers(nil, a.App, a.LocalRank, a.NodeRank, info.HostID)
	value = appendField(value, []byte(info.Hostname))
	value = append(value, info.Data...)
	return appendRecord(records, procKey(info.Proc()), value)
}

// procInfo decodes the record that appendProcInfo has written for proc.
func (t table) procInfo(proc jobinfo.Proc) (jobinfo.ProcInfo, bool) {
	value, found := t.find(procKey(proc))
	if !found {
		return jobinfo.ProcInfo{}, false
	}
	info := jobinfo.ProcInfo{World: proc.World, Assignment: jobinfo.Assignment{Rank: proc.Rank}}
	a := &info.Assignment
	for _, field := range []*int{&a.App, &a.LocalRank, &a.NodeRank, &info.HostID} {
		*field, value = cutNumber(value)
	}
	hostname, data := cutField(value)
	info.Hostname = string(hostname)
	if len(data) > 0 {
		info.Data = data
	}
	return info, true
}
