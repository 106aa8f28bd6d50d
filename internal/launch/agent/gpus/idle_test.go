package gpus

import "testing"

func TestCommonGPU(t *testing.T) {
	type open = map[string]int
	for name, c := range map[string]struct {
		ranks []open
		want  string
	}{
		"one is visible":            {[]open{{"a": 9}, {"a": 1}}, "a"},
		"all are visible":           {[]open{{"a": 12, "b": 3, "c": 3}, {"a": 14, "b": 3, "c": 3}}, "a"},
		"each has its own":          {[]open{{"a": 12, "b": 3}, {"a": 3, "b": 12}}, ""},
		"none computes yet":         {[]open{{"a": 3, "b": 3}, {"a": 3, "b": 3}}, ""},
		"one also touches the next": {[]open{{"a": 30, "b": 3, "c": 3}, {"a": 30, "b": 12, "c": 3}}, ""},
		"one has no GPU":            {[]open{{}, {"a": 12}}, ""},
	} {
		if got := commonGPU([]int{0, 1}, func(pid int) open { return c.ranks[pid] }); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
