package remote

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func FuzzGuardArgs(f *testing.F) {
	f.Add("job 1 127.0.0.1:1 stdin 1s")
	f.Fuzz(func(t *testing.T, text string) {
		if e, err := ParseGuardArgs(strings.Fields(text)); err == nil {
			if back, err := ParseGuardArgs(e.args()[1:]); err != nil || !reflect.DeepEqual(back, e) || slices.Contains(e.args(), "") {
				t.Fatalf("%+v came back as %+v, %v", e, back, err)
			}
		}
	})
}
