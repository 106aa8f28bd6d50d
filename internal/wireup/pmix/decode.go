package pmix

import (
	"bytes"
	"errors"
	"fmt"
)

// An encoding is one of OpenPMIx's ways to write integers. The client chooses.
type encoding byte

const (
	fixed  encoding = iota + 1 // "v3": big-endian, with a type before each int and size_t
	varint                     // "v41": seven bits a byte, signed values zigzagged
)

// A dataType tags a value.
type dataType uint16

const (
	typeUndefined  dataType = 0
	typeBool       dataType = 1
	typeByte       dataType = 2
	typeString     dataType = 3
	typeSize       dataType = 4
	typePid        dataType = 5
	typeInt        dataType = 6
	typeInt8       dataType = 7
	typeInt16      dataType = 8
	typeInt32      dataType = 9
	typeInt64      dataType = 10
	typeUint       dataType = 11
	typeUint8      dataType = 12
	typeUint16     dataType = 13
	typeUint32     dataType = 14
	typeUint64     dataType = 15
	typeFloat      dataType = 16
	typeDouble     dataType = 17
	typeTime       dataType = 19
	typeStatus     dataType = 20
	typeProc       dataType = 22
	typeInfo       dataType = 24
	typeBytes      dataType = 27
	typePersist    dataType = 30
	typePointer    dataType = 31
	typeScope      dataType = 32
	typeRange      dataType = 33
	typeArray      dataType = 39
	typeRank       dataType = 40
	typeCompressed dataType = 42
	typeEnvar      dataType = 46
)

// maxDepth bounds arrays within arrays. Open MPI nests two.
const maxDepth = 16

var (
	errShort = errors.New("a PMIx request is cut short")
	// errUnknownType is no fault of the client's, so it costs only the request.
	errUnknownType = errors.New("a PMIx request holds a type that rankrun cannot read")
)

// A value is a typed datum. Only the field that suits its type is set.
type value struct {
	typ    dataType
	number int64
	text   string
	infos  []info
	raw    []byte // its encoding, type included
}

// isTrue follows PMIx in taking a key with no value for true.
func (v value) isTrue() bool { return v.typ == typeUndefined || v.number != 0 }

type info struct {
	key string
	value
}

func find(infos []info, key string) (value, bool) {
	for _, i := range infos {
		if i.key == key {
			return i.value, true
		}
	}
	return value{}, false
}

func flag(infos []info, key string) bool {
	v, ok := find(infos, key)
	return ok && v.isTrue()
}

// A name is a process as PMIx writes it.
type name struct {
	namespace string
	rank      uint32
}

// A decoder reads a request. Its first error sticks, and later reads give zeros.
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

func (d *decoder) unsigned(width int64) (n uint64) {
	if d.enc == fixed {
		for _, b := range d.take(width) {
			n = n<<8 | uint64(b)
		}
		return n
	}
	for shift := 0; shift < 56; shift += 7 {
		b := d.byte()
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
	return n | uint64(d.byte())<<56 // the ninth byte has eight bits
}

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
	if typ == typePid || d.enc == fixed && (typ == typeSize || typ == typeInt || typ == typeUint) {
		if typ = dataType(d.unsigned(2)); typ < typeInt8 || typ > typeUint64 || typ == typeUint {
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

// length reads a count of things that each take at least a byte.
func (d *decoder) length(typ dataType) int64 {
	n := d.number(typ)
	if n < 0 || n > int64(len(d.data)) {
		d.fail(errShort)
		return 0
	}
	return n
}

func (d *decoder) string() string {
	text, _, _ := bytes.Cut(d.take(d.length(typeInt32)), []byte{0})
	return string(text)
}

func (d *decoder) bytes() []byte { return d.take(d.length(typeSize)) }

func (d *decoder) name() name { return name{d.string(), uint32(d.number(typeRank))} }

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

func (d *decoder) nested(read func() []info) []info {
	if d.depth++; d.depth > maxDepth {
		d.fail(fmt.Errorf("a PMIx request nests values more than %d deep", maxDepth))
		return nil
	}
	defer func() { d.depth-- }()
	return read()
}

// array passes over an array, and keeps its elements only if they are infos.
func (d *decoder) array() (infos []info) {
	typ := dataType(d.unsigned(2))
	for n := d.length(typeSize); n > 0 && typ != typeUndefined && d.err == nil; n-- {
		infos = append(infos, d.valueOf(typ).infos...)
	}
	return infos
}

// item reads the count that stands before each top-level item.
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

func (d *decoder) infos() []info { return list(d, d.info) }
func (d *decoder) names() []name { return list(d, d.name) }

// keys reads a size and that many string items.
func (d *decoder) keys() []string {
	return repeat(d, d.item(1).length(typeSize), func() string { return d.item(1).string() })
}
