package proc

import (
	"math"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestCgroupRoom(t *testing.T) {
	for _, c := range []struct {
		groups, files string
		want          int
	}{
		{"0::/a/step", "a/step/pids.max=max a/pids.max=100 a/pids.current=70 pids.max=500 pids.current=90", 30},
		{"3:cpu:/a\n2:pids:/job\n0::/", "pids/job/pids.max=64 pids/job/pids.current=4", 60},
		{"0::/../outside", "pids.max=9 pids.current=9", 0},
		{"0::/job", "job/pids.max=max", math.MaxInt},
		{"", "", math.MaxInt},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for file := range strings.FieldsSeq(c.files) {
			name, text, _ := strings.Cut(file, "=")
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		if got := cgroupRoom(root); got != c.want {
			t.Errorf("%q with %s: got %d, want %d", c.groups, c.files, got, c.want)
		}
	}
}

func TestRanksComeBeforeReservedThreads(t *testing.T) {
	for _, c := range []struct{ room, ranks, want int }{{110, 100, 0}, {88, 2, 10}, {0, 0, 0}} {
		if got := spareThreads(c.room, c.ranks); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestReservedThreadsStay(t *testing.T) {
	const n = 40
	occupyThreads(n)
	if own, all := len(Threads(os.Getpid())), tasksOf(os.Getuid()); own < n || all < n {
		t.Errorf("this process has %d threads and its user %d, after %d were reserved", own, all, n)
	}
}
