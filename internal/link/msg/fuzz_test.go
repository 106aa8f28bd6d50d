package msg

import (
	"bytes"
	"errors"
	"net/netip"
	"reflect"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func FuzzCodec(f *testing.F) {
	codec := NewCodec()
	for _, m := range []Message{
		&Output{Proc: jobinfo.Proc{World: 1, Rank: 2}, Data: []byte("text")},
		&Hello{Topology: topo.Single()},
		&FenceIn{Key: "k", Hosts: idset.Of(1), Records: []byte{1}},
		&Launch{Apps: []jobinfo.App{{Argv: []string{"\xff"}}}},
		&Move{Addresses: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:1")}},
		&Examined{Host: facts.Host{Env: map[string]string{"A": "b"}}},
		&Surveyed{Host: evidence.Merge("a", []evidence.Rank{{}})},
	} {
		f.Add(codec.Append(nil, m))
	}
	f.Add([]byte{kindOutput})
	ordered, _ := cbor.CoreDetEncOptions().EncMode() // the codec writes maps in any order
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := codec.Decode(data)
		if (err == nil) != (m != nil) || err != nil && !errors.Is(err, errMalformed) {
			t.Fatalf("got %#v, %v", m, err)
		}
		if err != nil {
			return
		}
		back, err := codec.Decode(codec.Append(nil, m))
		if err != nil || reflect.TypeOf(back) != reflect.TypeOf(codec.Kind(data)) {
			t.Fatalf("%#v came back as %#v, %v", m, back, err)
		}
		if !reflect.DeepEqual(back, m) { // as with a NaN, or an empty list
			before, _ := ordered.Marshal(m)
			if after, err := ordered.Marshal(back); err != nil || !bytes.Equal(before, after) {
				t.Fatalf("%#v came back as %#v", m, back)
			}
		}
	})
}
