package msg

import (
	"bytes"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// fill draws every exported field, so that a field added later is covered too.
// Its strings are any bytes.
func fill(t *rapid.T, v reflect.Value) {
	addresses := []string{"192.0.2.1", "2001:db8::1", "fe80::1%eth0"}
	address := netip.MustParseAddr(rapid.SampledFrom(addresses).Draw(t, "address"))
	for _, hidden := range []any{
		address, netip.AddrPortFrom(address, 22), netip.PrefixFrom(address, 8),
		map[string]string{"A": "b"}, map[int]string{1: "b"}, facts.Limits{facts.Stack: 1}, 0.5, float32(0.5),
	} {
		if v.Type() == reflect.TypeOf(hidden) {
			v.Set(reflect.ValueOf(hidden))
			return
		}
	}
	if v.Type() == reflect.TypeFor[idset.Set]() {
		v.Set(reflect.ValueOf(idset.Of(rapid.SliceOfN(rapid.IntRange(0, 9), 1, 4).Draw(t, "ids")...)))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Type.Kind() != reflect.Func {
				fill(t, value)
			}
		}
	case reflect.Pointer:
		if rapid.Bool().Draw(t, "set") {
			v.Set(reflect.New(v.Type().Elem()))
			fill(t, v.Elem())
		}
	case reflect.Slice:
		n := rapid.IntRange(0, 2).Draw(t, "length")
		if n == 0 && v.Type() != reflect.TypeFor[[]byte]() { // as one that was left out comes back
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(t, v.Index(i))
		}
	case reflect.String:
		v.SetString(string(rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "string")))
	case reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(rapid.Int64().Draw(t, "int"))
	default:
		v.SetUint(rapid.Uint64().Draw(t, "uint"))
	}
}

func drawMessage(t *rapid.T, kind reflect.Type) Message {
	v := reflect.New(kind)
	fill(t, v.Elem())
	if output, ok := v.Interface().(*Output); ok { // its header is narrower than its fields
		output.Stream &= 1
		output.Proc = jobinfo.Proc{World: int(uint32(output.Proc.World)), Rank: int(uint32(output.Proc.Rank))}
	}
	return v.Interface().(Message)
}

func TestEveryKindRoundTrips(t *testing.T) {
	codec := NewCodec()
	rapid.Check(t, func(t *rapid.T) {
		for _, kind := range kinds() {
			m := drawMessage(t, kind)
			data, kept := bytes.CutPrefix(codec.Append([]byte("head"), m), []byte("head"))
			if back, err := codec.Decode(data); !kept || err != nil || !reflect.DeepEqual(back, m) {
				t.Fatalf("%#v came back as %#v, %v", m, back, err)
			}
			if got := codec.Kind(data); reflect.TypeOf(got) != reflect.TypeOf(m) {
				t.Fatalf("%T is taken for %T", m, got)
			}
		}
	})
}

func TestLaunchCarriesRawBytesAndLongLists(t *testing.T) {
	codec := NewCodec()
	for name, app := range map[string]jobinfo.App{
		"not UTF-8": {
			Argv: []string{"caf\xe9", "", "\xff\xfe"}, Env: []string{"A=\x80"}, Dir: "/\xc3",
		},
		"longer than CBOR's default limit": {Argv: make([]string, 200_000)},
	} {
		m := &Launch{Apps: []jobinfo.App{app}, Recorder: jobinfo.Recorder{Image: []byte{}}}
		if back, err := codec.Decode(codec.Append(nil, m)); err != nil || !reflect.DeepEqual(back, m) {
			t.Errorf("%s: the launch came back changed: %v", name, err)
		}
	}
}

func TestKindsFitInOneByte(t *testing.T) {
	if all := kinds(); len(all) > 256 || all[kindOutput] != reflect.TypeFor[Output]() {
		t.Errorf("there are %d kinds, and the first is %v", len(all), all[kindOutput])
	}
}

func TestBulkFollowsAsItIsAndIsNotCopied(t *testing.T) {
	codec, tail := NewCodec(), []byte("\xff\xa0 is no CBOR")
	for _, m := range []Message{
		&FenceIn{Key: "k", Arrived: 2, Records: tail}, &FenceOut{Key: "k", Context: 2, Table: tail},
		&Launch{Recorder: jobinfo.Recorder{Path: "p", Image: tail}},
	} {
		data := codec.Append(nil, m)
		back, err := codec.Decode(data)
		if err != nil || !reflect.DeepEqual(back, m) || bytes.Index(data, tail) != len(data)-len(tail) {
			t.Fatalf("%+v went as %q, and came back as %+v, %v", m, data, back, err)
		}
		if &(*back.(bulky).bulk())[0] != &data[len(data)-len(tail)] {
			t.Errorf("decoding a %T copies its bulk", m)
		}
	}
}

func TestKindOfWhatIsNoMessage(t *testing.T) {
	for _, data := range [][]byte{nil, {byte(len(kinds()))}} {
		if got := NewCodec().Kind(data); got != nil {
			t.Errorf("%x is taken for %T", data, got)
		}
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	codec := NewCodec()
	hello := codec.Append(nil, &Hello{Hostname: "n0"})
	for name, data := range map[string][]byte{
		"empty":               nil,
		"unknown kind":        {byte(len(kinds())), 0xa0},
		"no body":             hello[:1],
		"cut short":           hello[:len(hello)-1],
		"trailing bytes":      append(slices.Clone(hello), 0),
		"body of wrong type":  {hello[0], 7},
		"list that lies":      {hello[0], 0x9a, 0x7f, 0xff, 0xff, 0x00},
		"short output header": make([]byte, OutputHeader-1),
		"unknown stream":      codec.Append(nil, &Output{Stream: jobinfo.Stderr + 1}),
	} {
		if _, err := codec.Decode(data); !errors.Is(err, errMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDamagedMessagesGiveAMessageOrAnError(t *testing.T) {
	codec := NewCodec()
	rapid.Check(t, func(t *rapid.T) {
		for _, kind := range kinds() {
			data := codec.Append(nil, drawMessage(t, kind))
			at := rapid.IntRange(0, len(data)-1).Draw(t, "at")
			copy(data[at:], rapid.SliceOfN(rapid.Byte(), 1, 8).Draw(t, "damage"))
			if m, err := codec.Decode(data); err == nil && m == nil || err != nil && !errors.Is(err, errMalformed) {
				t.Fatalf("%x gave %v, %v", data, m, err)
			}
		}
	})
}

func TestNames(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{jobinfo.Proc{World: jobinfo.FirstWorld, Rank: 3}.String(), "rank 3"},
		{jobinfo.Proc{World: 2, Rank: 0}.String(), "rank 0 of spawned job 2"},
		{jobinfo.Stdout.String(), "stdout"},
		{jobinfo.Stderr.String(), "stderr"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
