package pmix

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The other tests write requests with this package's encoder, so these bytes
// are what ties them to the wire.
func TestValuesOnTheWire(t *testing.T) {
	for _, c := range []struct {
		name, v3, v41 string
		number        int64
		text          string
		write         part // nil for what the server only reads
	}{
		{"uint16", "000d 012c", "0d ac02", 300, "", func(e *encoder) { e.typ(typeUint16).unsigned(300, 2) }},
		{"rank", "0028 fffffffe", "28 feffffff0f", wildcard, "",
			func(e *encoder) { e.typ(typeRank).unsigned(wildcard, 4) }},
		{"status", "0014 ffffffd2", "14 5b", -46, "", func(e *encoder) { e.typ(typeStatus).int32(-46) }},
		{"size", "0004 000f 0000000000000005", "04 05", 5, "", func(e *encoder) { e.typ(typeSize).size(5) }},
		{"string", "0003 00000003 686900", "03 06 686900", 0, "hi",
			func(e *encoder) { e.typ(typeString).string("hi") }},
		{"bytes", "001b 000f 0000000000000001 ff", "1b 01 ff", 0, "",
			func(e *encoder) { e.typ(typeBytes).bytes([]byte{255}) }},
		{"proc", "0016 00000002 6100 00000007", "16 04 6100 07", 0, "",
			func(e *encoder) { e.typ(typeProc).name(procName{"a", 7}) }},
		{"null string", "0003 00000000", "03 00", 0, "", nil},
		{"bool", "0001 01", "01 01", 1, "", nil},
		{"int", "0006 0009 ffffffff", "06 01", -1, "", nil},
		{"int16", "0008 fffe", "08 03", -2, "", nil},
		{"pid", "0005 000e 00000080", "05 0e 8001", 128, "", nil},
		{"nine bytes", "000a 8000000000000000", "0a ffffffffffffffffff", math.MinInt64, "", nil},
		{"array", "0027 000d 000f 0000000000000002 0001 0002", "27 0d 02 01 02", 0, "", nil},
	} {
		for enc, wire := range map[encoding]string{fixed: c.v3, varint: c.v41} {
			wire = strings.ReplaceAll(wire, " ", "")
			data, _ := hex.DecodeString(wire + "ee")
			d := decoder{data: data, enc: enc}
			v := d.value()
			if d.err != nil || v.number != c.number || v.text != c.text || hex.EncodeToString(v.raw) != wire {
				t.Errorf("%s: %s reads as %+v, %v", c.name, wire, v, d.err)
			}
			if c.write != nil && hex.EncodeToString(c.write.encode(enc)) != wire {
				t.Errorf("%s: wrote %x, want %s", c.name, c.write.encode(enc), wire)
			}
		}
	}
}

func TestEncodingsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := &encoder{enc: rapid.SampledFrom([]encoding{fixed, varint}).Draw(t, "encoding")}
		signed, size := rapid.Int32().Draw(t, "signed"), rapid.IntMin(0).Draw(t, "size")
		namespace := strings.ReplaceAll(rapid.String().Draw(t, "namespace"), "\x00", "")
		proc := procName{namespace, rapid.Uint32().Draw(t, "rank")}
		blob := rapid.SliceOf(rapid.Byte()).Draw(t, "blob")
		d := decoder{data: e.int32(int(signed)).size(size).name(proc).bytes(blob).data, enc: e.enc}
		if d.number(typeInt32) != int64(signed) || d.number(typeSize) != int64(size) || d.name() != proc ||
			string(d.bytes()) != string(blob) || len(d.data) > 0 || d.err != nil {
			t.Fatalf("%x reads differently: %v", e.data, d.err)
		}
	})
}
