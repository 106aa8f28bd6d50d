package pmix

import (
	"bytes"
	"errors"
	"fmt"
)

// This file reads requests.

// maxDepth bounds arrays within arrays. Open MPI nests two.
const maxDepth = 16

var (
	errShort = errors.New("a PMIx request is cut short")
	// errUnknownType is not the client's fault, so it fails the request and not the connection.
	errUnknownType = errors.New("a PMIx request holds a type that rankrun cannot read")
)

// A decoder reads a request. It keeps its first error, and later reads return zeros,
// so a handler needs to check err only once, after its last read.
type decoder struct {
	data  []byte
	enc   encoding
	depth int
	err   error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.data = nil
}

func (d *decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.data)) {
		d.fail(errShort)
		return nil
	}
	taken := d.data[:n:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) byte() byte {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

// unsigned reads an integer, which has width bytes in the fixed encoding.
func (d *decoder) unsigned(width int64) (n uint64) {
	if d.enc == fixed {
		for _, b := range d.take(width) {
			n = n<<8 | uint64(b)
		}
		return n
	}
	for shift := 0; shift < 56; shift += 7 {
		b := d.byte()
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
	return n | uint64(d.byte())<<56 // Unlike in Go's varints, the ninth byte has eight bits.
}

// signed extends the sign of a fixed integer, or undoes the zigzag of a varint.
func (d *decoder) signed(width int64) int64 {
	n := d.unsigned(width)
	if d.enc == fixed {
		spare := 64 - 8*width
		return int64(n<<spare) >> spare
	}
	return int64(n>>1) ^ -int64(n&1)
}

// number reads an integer of any type.
func (d *decoder) number(typ dataType) int64 {
	// The width of these C types depends on the platform, so the real type comes first.
	if typ == typePid || d.enc == fixed && (typ == typeSize || typ == typeInt || typ == typeUint) {
		typ = dataType(d.unsigned(2))
		if typ < typeInt8 || typ > typeUint64 || typ == typeUint {
			d.fail(fmt.Errorf("a PMIx request gives a number the type %d", typ))
		}
	}
	switch typ {
	case typeBool, typeByte, typeInt8, typeUint8, typePersist, typePointer, typeScope, typeRange:
		return int64(d.byte())
	case typeInt16:
		return d.signed(2)
	case typeInt, typeInt32, typeStatus:
		return d.signed(4)
	case typeInt64:
		return d.signed(8)
	case typeUint16:
		return int64(d.unsigned(2))
	case typeUint, typeUint32, typeRank:
		return int64(d.unsigned(4))
	case typeSize, typeUint64, typeTime:
		return int64(d.unsigned(8))
	}
	d.fail(errUnknownType)
	return 0
}

// length reads a count of things that each take at least a byte. It refuses a count
// above the bytes that are left, so that a wrong one cannot cause a long loop.
func (d *decoder) length(typ dataType) int64 {
	n := d.number(typ)
	if n < 0 || n > int64(len(d.data)) {
		d.fail(errShort)
		return 0
	}
	return n
}

// cString reads text that ends in a NUL and has no length, as in the handshake.
func (d *decoder) cString() string {
	length := bytes.IndexByte(d.data, 0) + 1
	return string(bytes.TrimSuffix(d.take(int64(length)), []byte{0}))
}

// string reads a length and that many bytes, of which the last is a NUL.
func (d *decoder) string() string {
	text, _, _ := bytes.Cut(d.take(d.length(typeInt32)), []byte{0})
	return string(text)
}

func (d *decoder) bytes() []byte { return d.take(d.length(typeSize)) }

func (d *decoder) name() procName {
	namespace := d.string()
	return procName{namespace: namespace, rank: uint32(d.number(typeRank))}
}

func (d *decoder) info() info {
	key := d.string()
	d.number(typeUint32) // flags
	return info{key, d.value()}
}

func (d *decoder) value() value {
	start := d.data
	v := d.valueOf(dataType(d.unsigned(2)))
	v.raw = start[:len(start)-len(d.data)]
	return v
}

// valueOf reads the data of a value. It skips data that no handler needs.
func (d *decoder) valueOf(typ dataType) value {
	v := value{typ: typ}
	switch typ {
	case typeUndefined:
	case typeString, typeFloat, typeDouble:
		v.text = d.string()
	case typeBytes, typeCompressed:
		d.bytes()
	case typeProc:
		d.name()
	case typeEnvar:
		v.text = d.string() + "=" + d.string()
		d.byte() // separator
	case typeInfo:
		v.infos = d.nested(func() []info { return []info{d.info()} })
	case typeArray:
		v.infos = d.nested(d.array)
	default:
		v.number = d.number(typ)
	}
	return v
}

// nested calls read one level deeper, and fails beyond maxDepth.
func (d *decoder) nested(read func() []info) []info {
	d.depth++
	if d.depth > maxDepth {
		d.fail(fmt.Errorf("a PMIx request nests values more than %d deep", maxDepth))
		return nil
	}
	defer func() { d.depth-- }()
	return read()
}

// array reads an array, and keeps its elements only if they are infos.
func (d *decoder) array() (infos []info) {
	typ := dataType(d.unsigned(2))
	for n := d.length(typeSize); n > 0 && typ != typeUndefined && d.err == nil; n-- {
		infos = append(infos, d.valueOf(typ).infos...)
	}
	return infos
}

// item reads the count that stands before each top-level item, and fails unless it is want.
func (d *decoder) item(want int64) *decoder {
	if got := d.number(typeInt32); got != want {
		d.fail(fmt.Errorf("a PMIx request has %d items where %d belong", got, want))
	}
	return d
}

// repeat reads n things, stopping at an error.
func repeat[T any](d *decoder, n int64, read func() T) (things []T) {
	for ; n > 0 && d.err == nil; n-- {
		things = append(things, read())
	}
	return things
}

// list reads a size and then, unless it is 0, one item of that many things.
func list[T any](d *decoder, read func() T) []T {
	n := d.item(1).length(typeSize)
	if n > 0 {
		d.item(n)
	}
	return repeat(d, n, read)
}

func (d *decoder) infos() []info     { return list(d, d.info) }
func (d *decoder) names() []procName { return list(d, d.name) }

// keys reads a size and that many string items.
func (d *decoder) keys() []string {
	return repeat(d, d.item(1).length(typeSize), func() string { return d.item(1).string() })
}
