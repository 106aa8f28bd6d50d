package mca

import (
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	got := Parse("# a = b\nbtl = ^openib # old\n\nplm_rsh_args=\"-p 22\"\t# port\nwords\n = 1\ntag=a#b")
	want := []Line{{2, "btl", "^openib"}, {4, "plm_rsh_args", "-p 22"}, {7, "tag", "a#b"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
