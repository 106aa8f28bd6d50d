package pmix

import "encoding/binary"

// This file writes replies.

// An encoder builds a reply. Its methods return it, so that calls chain.
type encoder struct {
	data []byte
	enc  encoding
}

func (e *encoder) raw(data ...byte) *encoder {
	e.data = append(e.data, data...)
	return e
}

// unsigned writes n, which must be below 2^63. It has width bytes in the fixed encoding.
func (e *encoder) unsigned(n uint64, width int) *encoder {
	if e.enc == varint {
		e.data = binary.AppendUvarint(e.data, n)
		return e
	}
	for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
		e.data = append(e.data, byte(n>>shift))
	}
	return e
}

func (e *encoder) int32(n int) *encoder {
	if e.enc == varint {
		e.data = binary.AppendVarint(e.data, int64(n))
		return e
	}
	return e.unsigned(uint64(n), 4)
}

func (e *encoder) typ(typ dataType) *encoder { return e.unsigned(uint64(typ), 2) }

// size writes a size_t.
func (e *encoder) size(n int) *encoder {
	if e.enc == fixed {
		e.typ(typeUint64)
	}
	return e.unsigned(uint64(n), 8)
}

func (e *encoder) string(text string) *encoder {
	e.int32(len(text) + 1)
	e.data = append(append(e.data, text...), 0)
	return e
}

func (e *encoder) bytes(data []byte) *encoder { return e.size(len(data)).raw(data...) }

func (e *encoder) name(n procName) *encoder { return e.string(n.namespace).unsigned(uint64(n.rank), 4) }

// item starts a top-level item of n things.
func (e *encoder) item(n int) *encoder { return e.int32(n) }

// key starts a top-level key-value. The value's data must follow.
func (e *encoder) key(key string, typ dataType) *encoder { return e.item(1).string(key).typ(typ) }

func (e *encoder) putString(key, text string)  { e.key(key, typeString).string(text) }
func (e *encoder) putUint16(key string, n int) { e.key(key, typeUint16).unsigned(uint64(n), 2) }
func (e *encoder) putUint32(key string, n int) { e.key(key, typeUint32).unsigned(uint64(n), 4) }
func (e *encoder) putRank(key string, n int)   { e.key(key, typeRank).unsigned(uint64(n), 4) }
func (e *encoder) putTrue(key string)          { e.key(key, typeBool).raw(1) }

// A field is an element of an array of infos. Its data is a string, or a number of 32 bits.
type field struct {
	key    string
	typ    dataType
	text   string
	number int
}

func stringField(key, text string) field  { return field{key: key, typ: typeString, text: text} }
func uint32Field(key string, n int) field { return field{key: key, typ: typeUint32, number: n} }
func rankField(key string, n int) field   { return field{key: key, typ: typeRank, number: n} }

// putArray writes a key whose value is an array of infos.
func (e *encoder) putArray(key string, fields ...field) {
	e.key(key, typeArray).typ(typeInfo).size(len(fields))
	for _, f := range fields {
		e.string(f.key).unsigned(0, 4).typ(f.typ) // The 0 is the info's flags.
		if f.typ == typeString {
			e.string(f.text)
		} else {
			e.unsigned(uint64(f.number), 4)
		}
	}
}

// putRankBlob writes keys that hold for one rank. write adds them to the encoder that it is given.
func (e *encoder) putRankBlob(rank int, write func(*encoder)) {
	blob := e.inner().item(1).unsigned(uint64(rank), 4)
	write(blob)
	e.key("pmix.pblob", typeBytes).bytes(blob.data)
}

// inner returns an empty encoder for a buffer that will travel inside this one.
func (e *encoder) inner() *encoder { return &encoder{enc: e.enc} }
