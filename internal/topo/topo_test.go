package topo

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/rankrun/rankrun/internal/idset"
)

func TestCountCores(t *testing.T) {
	for _, c := range []struct {
		name     string
		siblings []string // by CPU
		granted  idset.Set
		want     int
	}{
		{"one core with two threads", []string{"0-1", "0-1"}, idset.Of(0, 1), 1},
		{"no threads", []string{"0", "1"}, idset.Of(0, 1), 2},
		{"siblings numbered apart", []string{"0,2", "1,3", "0,2", "1,3"}, idset.Range(0, 3), 2},
		{"both threads of one core granted", []string{"0,2", "1,3", "0,2", "1,3"}, idset.Of(1, 3), 1},
		{"only second threads granted", []string{"0,2", "1,3", "0,2", "1,3"}, idset.Of(2, 3), 2},
		{"large and small cores", []string{"0-1", "0-1", "2", "3"}, idset.Range(0, 3), 3},
		{"no sysfs", nil, idset.Range(0, 2), 3},
		{"unreadable lists", []string{"?", ""}, idset.Of(0, 1), 2},
		{"nothing granted", []string{"0"}, nil, 0},
	} {
		sys := fstest.MapFS{}
		for cpu, list := range c.siblings {
			sys[fmt.Sprintf("devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)] = &fstest.MapFile{Data: []byte(list + "\n")}
		}
		if got := CountCores(sys, c.granted); got != c.want {
			t.Errorf("%s: got %d cores, want %d", c.name, got, c.want)
		}
	}
}

func TestGrantedAgreesWithProc(t *testing.T) {
	status, _ := os.ReadFile("/proc/self/status")
	match := regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status)
	if match == nil {
		t.Skip("/proc does not show the CPU mask")
	}
	allowed, err := idset.Parse(string(match[1]))
	if err != nil {
		t.Fatal(err)
	}
	// /proc may also list CPUs that are offline.
	got, err := Granted()
	if err != nil || got.Len() != runtime.NumCPU() || got.Intersect(allowed).Len() != got.Len() {
		t.Errorf("Granted = %v, %v; want %d of %v", got, err, runtime.NumCPU(), allowed)
	}
}
