package remote

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func FuzzGuardArgs(f *testing.F) {
	f.Add("job build=1f 1/a stdin 20s 192.0.2.1:5 [2001:db8::1]:5")
	f.Fuzz(func(t *testing.T, text string) {
		args, err := ParseGuardArgs(strings.Fields(text))
		if err != nil {
			return
		}
		back, err := ParseGuardArgs(args.args()[1:])
		if err != nil || !reflect.DeepEqual(back, args) || slices.Contains(args.args(), "") {
			t.Fatalf("%+v came back as %+v, %v", args, back, err)
		}
	})
}
