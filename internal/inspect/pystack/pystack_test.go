package pystack

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// Where an image holds its objects.
const (
	atRuntime = 1024 * (iota + 1)
	atThread
	atCFrame
	atFrame
	atCode
	atString
	atTable
	atInterpreter
	imageSize = 16 * 1024
)

// An image is the memory of an interpreter whose thread 7 is in one function.
type image struct {
	layout
	version Version
	data    []byte
	fields  []uint64 // the addresses that were set
}

func newImage(minor int) *image {
	m := &image{version: Version{3, minor}, data: make([]byte, imageSize)}
	m.layout, _ = layoutOf(m.version)
	m.set(atRuntime+m.interpreters, atInterpreter)
	m.set(atRuntime+m.mainThread, 99)
	m.set(atInterpreter+m.nextInterpreter, 0)
	m.set(atInterpreter+m.threads, atThread)
	m.set(atThread+threadNext, 0)
	m.set(atThread+m.pthreadID, 99)
	m.set(atThread+m.nativeID, 7)
	if len(m.topFrame) == 1 {
		m.set(atThread+m.topFrame[0], atFrame)
	} else {
		m.set(atThread+m.topFrame[0], atCFrame)
		m.set(atCFrame+m.topFrame[1], atFrame)
	}
	m.set(atFrame+m.caller, 0)
	m.set(atFrame+m.code, atCode)
	m.set(atFrame+m.instruction, atCode+m.bytecode)
	m.set(atCode+m.file, atString)
	m.set(atCode+m.name, atString)
	m.set(atCode+m.lineTable, atTable)
	m.set(atString+objectSize, 1)
	m.set(atString+stringState, 1<<widthShift|compactBit|asciiBit)
	m.set(atString+m.asciiHeader, 'f')
	m.set(atTable+objectSize, 0)
	return m
}

func (m *image) set(address, value uint64) {
	binary.LittleEndian.PutUint64(m.data[address:], value)
	m.fields = append(m.fields, address)
}

func (m *image) read() ([]Frame, error) {
	return Read(bytes.NewReader(m.data), atRuntime, m.version, 7, true)
}

func TestUnknownVersion(t *testing.T) {
	for _, v := range []Version{{}, {2, 7}, {3, 7}, {3, 15}, {4, 11}} {
		if _, err := Read(nil, 0, v, 1, true); err == nil || !strings.Contains(err.Error(), "3.8 to 3.14") {
			t.Errorf("%v: got %v", v, err)
		}
	}
}

func TestDamage(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*image)
		frames int
		err    string
	}{
		"none":             {func(*image) {}, 1, ""},
		"lost caller":      {func(m *image) { m.set(atFrame+m.caller, 1<<40) }, 1, "EOF"},
		"wild caller":      {func(m *image) { m.set(atFrame+m.caller, 1<<63) }, 1, "not an address"},
		"lost next thread": {func(m *image) { m.set(atThread+threadNext, 1<<40) }, 1, ""},
		"lost threads":     {func(m *image) { m.set(atInterpreter+m.threads, 1<<40) }, 0, "EOF"},
		"long name":        {func(m *image) { m.set(atString+objectSize, 1<<40) }, 0, "too long"},
		"long table":       {func(m *image) { m.set(atTable+objectSize, 1<<40) }, 0, "too long"},
		"free-threaded":    {func(m *image) { m.set(atRuntime+m.freeThreaded, 1) }, 0, "free-threaded"},
		"ring of frames":   {func(m *image) { m.set(atFrame+m.caller, atFrame) }, maxFrames, ""},
		"ring of threads":  {func(m *image) { m.set(atThread+threadNext, atThread) }, 1, ""},
		"ring of shims": {func(m *image) {
			m.set(atFrame+m.caller, atFrame)
			m.set(atFrame+m.owner, firstEntryOwner)
		}, 0, "does not end"},
		"ring of interpreters": {func(m *image) {
			m.set(atInterpreter+m.nextInterpreter, atInterpreter)
			m.set(atInterpreter+m.threads, 0)
		}, 0, "too long"},
	} {
		m := newImage(14)
		c.damage(m)
		frames, err := m.read()
		if !slices.Equal(frames, slices.Repeat([]Frame{{"f", "f", 0}}, c.frames)) ||
			(err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%s: got %v, %v", name, frames, err)
		}
	}
}

// Pure noise would fail at the first pointer, so the garbage goes into a sound image.
func TestGarbage(t *testing.T) {
	value := rapid.OneOf(rapid.Uint64(), rapid.Uint64Range(0, imageSize),
		rapid.Map(rapid.Uint64Range(0, 8), func(n uint64) uint64 { return 1024 * n }))
	noise := rapid.SliceOfN(rapid.Byte(), 0, 64)
	rapid.Check(t, func(t *rapid.T) {
		m := newImage(rapid.IntRange(8, 14).Draw(t, "minor"))
		m.set(atTable+objectSize, uint64(copy(m.data[atTable+bytesData:], noise.Draw(t, "table"))))
		m.set(atString+objectSize, uint64(copy(m.data[atString+m.asciiHeader:], noise.Draw(t, "text"))))
		for _, field := range rapid.SliceOfN(rapid.SampledFrom(m.fields), 0, 4).Draw(t, "fields") {
			m.set(field, value.Draw(t, "value"))
		}
		frames, _ := m.read()
		if len(frames) > maxFrames {
			t.Fatalf("got %d frames", len(frames))
		}
		for _, f := range frames {
			if f.Line < 0 || !utf8.ValidString(f.Function) || !utf8.ValidString(f.File) {
				t.Fatalf("got %#v", f)
			}
		}
	})
}
