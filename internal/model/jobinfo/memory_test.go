package jobinfo

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
)

func TestWrongMemoryPoliciesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "is not a policy", "locale": "is not a policy", "local:0": "is not a policy", "-1": "is not a policy",
		"bind": "not a list", "list:0::1": "not a " +
			"list", "1024": "below 1024", "0:1": "not a list",
	} {
		if _, err := ParseMemoryPolicy(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestListsOfNUMANodesAreReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, text := MemoryPolicy{Mode: BoundMemory}, "list"
		for _, nodes := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, MaxNUMANodes-1), 1, 5), 1, 5).Draw(t,
			"nodes") {
			want.Nodes = append(want.Nodes, idset.Of(nodes...))
			text += ":" + idset.Of(nodes...).String()
		}
		if got, err := ParseMemoryPolicy(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gave %v, %v", text, got, err)
		}
	})
}
