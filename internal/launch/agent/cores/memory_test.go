package cores

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// Node 1 has CPUs 4-7 and no memory, and node 8 is the memory of a GPU.
func TestMemoryPolicies(t *testing.T) {
	nodes := readNUMANodes(fstest.MapFS{
		"sys/devices/system/node/node0/cpulist": {Data: []byte("0-3\n")},
		"sys/devices/system/node/node2/cpulist": {Data: []byte("8-11\n")},
		"sys/devices/system/node/node8/cpulist": {Data: []byte("\n")},
	}, "0,2,8")
	modes := map[int32]string{unix.MPOL_DEFAULT: "default", unix.MPOL_BIND: "bind", unix.MPOL_INTERLEAVE: "interleave"}
	for _, c := range []struct {
		option    string
		localRank int
		cpus      idset.Set
		want      string
	}{
		{"local", 0, idset.Of(9), "bind 2"},
		{"local", 0, idset.Range(0, 11), "bind 0,2"},
		{"local", 0, idset.Of(5), "default "},
		{"firsttouch", 0, idset.Of(0), "default "},
		{"interleave", 0, idset.Of(0), "interleave 0,2"},
		{"INTERLEAVE:2,8", 0, idset.Of(0), "interleave 2,8"},
		{"8", 3, idset.Of(0), "bind 8"},
		{"bind:0,8", 0, idset.Of(0), "bind 0,8"},
		{"list:0,2:8", 1, idset.Of(0), "bind 8"},
		{"list:0,2:8", 2, idset.Of(0), "bind 0,2"},
		{"map_mem:0,2", 1, idset.Of(0), "bind 2"},
		{"0-2", 0, idset.Of(0), "--mem-bind names NUMA node 1, but the job may take memory only from nodes 0,2,8"},
	} {
		policy, err := jobinfo.ParseMemoryPolicy(c.option)
		if err != nil {
			t.Fatal(err)
		}
		mode, set, err := nodes.resolve(policy, c.localRank, c.cpus)
		got := fmt.Sprint(modes[mode], " ", set)
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), " there;")
		}
		if got != c.want {
			t.Errorf("%s for CPU %v: got %q, want %q", c.option, c.cpus, got, c.want)
		}
	}
}
