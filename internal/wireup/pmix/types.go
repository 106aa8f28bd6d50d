package pmix

// This file holds the types of PMIx's data, and the two ways to encode them.

// An encoding is one of OpenPMIx's ways to write integers. The client chooses.
type encoding byte

const (
	fixed  encoding = iota + 1 // "v21" and "v3": big-endian, with a type before each int and size_t
	varint                     // "v41": seven bits a byte, signed values zigzagged
)

// A dataType tags a value. The numbers are PMIx's own.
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

// A value is a typed datum. Of number, text and infos, only the one that suits its type is set.
type value struct {
	typ    dataType
	number int64
	text   string
	infos  []info
	raw    []byte // its encoding, type included
}

// isTrue follows PMIx in taking a key with no value for true.
func (v value) isTrue() bool { return v.typ == typeUndefined || v.number != 0 }

// An info is PMIx's pair of a key and a value. Requests carry their options as infos.
type info struct {
	key string
	value
}

// find returns the value of the first info with a key.
func find(infos []info, key string) (value, bool) {
	for _, i := range infos {
		if i.key == key {
			return i.value, true
		}
	}
	return value{}, false
}

// flag reports whether an option is given and true.
func flag(infos []info, key string) bool {
	v, ok := find(infos, key)
	return ok && v.isTrue()
}

// A procName is a process as PMIx writes it.
type procName struct {
	namespace string
	rank      uint32
}
