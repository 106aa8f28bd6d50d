package alloc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func cpus(t *testing.T, text string) idset.Set {
	t.Helper()
	set, err := idset.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// masked returns two sockets of two cores, whose CPUs are 0-1, 2-3, 4-5 and 6-7.
func masked(t *testing.T, mask string) *topo.Machine {
	t.Helper()
	m, err := topo.Parse("package:2 core:2 pu:2")
	if err != nil {
		t.Fatal(err)
	}
	return m.Grant(cpus(t, mask))
}

func TestTaskCPUs(t *testing.T) {
	for _, c := range []struct{ mask, binding, want string }{
		{"2-3", "2", "2-3"},
		{"2", "2", "2"},
		{"0-7", "0 4 ", "0-1,4-5"},
		{"0-1", "2", ""},
		{"0-7", "", ""},
		{"0-7", "99", ""},
		{"0-7", "0 NONE", ""},
	} {
		if got := TaskCPUs(masked(t, c.mask), Binding(vars{"SGE_BINDING": c.binding}.env(t))); got.String() != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestExtraTasks(t *testing.T) {
	engine := detect(t, vars{"PE_HOSTFILE": "<one 1\nthree 2 a.q\nthree 1 b.q\nnine 9"})
	for _, c := range []struct {
		allocation     *Allocation
		host, taskCPUs string
		want           int
	}{
		{engine, "one", "0-1", 0},
		{engine, "one", "0-3", 0},
		{engine, "three", "0-1", 2},
		{engine, "three", "0-3", 1},
		{engine, "three", "0-5", 0},
		{engine, "three", "", 0},
		{engine, "nine", "0-1", 3}, // it has no more cores
		{engine, "other", "0-1", 0},
		{detect(t, sbatch("three", "3", "")), "three", "0-1", 0},
		{nil, "three", "0-1", 0},
	} {
		if got := c.allocation.ExtraTasks(named(c.host), 99, masked(t, "0-7"), cpus(t, c.taskCPUs)); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestConfine(t *testing.T) {
	engine := func(lines string) *Allocation {
		return detect(t, vars{"PE": "mpi", "PE_HOSTFILE": "<" + lines + "\nb 3 q@b UNDEFINED"})
	}
	lsf := func(lines string) *Allocation {
		return detect(t, vars{"LSB_MCPU_HOSTS": "a 2 b 1", "LSB_AFFINITY_HOSTFILE": "<" + lines})
	}
	advice := func(mode string) string {
		return "Grid Engine has granted 1 core there for 2 slots, and no more could be had. " +
			"Ask for a core for each slot:\n  qsub -pe mpi 5 -binding " + mode + " linear:3"
	}
	plain := engine("a 2 q@a UNDEFINED")
	for name, c := range map[string]struct {
		allocation                   *Allocation
		mask, taskCPUs, want, advice string // want is the CPUs, and then the shares
	}{
		"no binding":              {plain, "0-7", "", "0-7", ""},
		"set":                     {plain, "0-1", "0-1", "0-1", advice("set")},
		"set, with an extra task": {plain, "0-1", "0-1,4-5", "0-1,4-5", ""},
		"env":                     {plain, "0-7", "2-3", "2-3", advice("env")},
		"env, with an extra task": {plain, "0-7", "2-5", "2-5", ""},
		"pe":                      {engine("a 2 q@a 1,0"), "0-7", "", "4-5", advice("pe")},
		"pe, with enough":         {engine("a 2 q@a 0,1:1,1"), "0-7", "", "2-3,6-7", ""},
		"pe, in two queues":       {engine("a 1 q@a 0,0\na 1 r@a 1,0"), "0-7", "", "0-1,4-5", ""},
		"pe, within a mask":       {engine("a 2 q@a 0,0:0,1"), "2-7", "", "2-3", advice("pe")},
		"pe, of absent cores":     {engine("a 2 q@a 0,2:2,0"), "0-7", "", "0-7", ""},
		"LSF":                     {lsf("a 4,5\nb 0,1\nother 6\na 2,3 0 1\n"), "2-3", "", "2-5 4-5 2-3", ""},
		"LSF, with one core":      {lsf("\ufeffa 0\r\na 1\r\n"), "0-7", "", "0-1 0 1", ""},
		"LSF, with no binding":    {lsf(""), "0-3", "", "0-3", ""},
		"no allocation":           {nil, "0-3", "", "0-3", ""},
		"a job with no -pe":       {nil, "0-7", "2-3", "2-3", ""},
	} {
		m := masked(t, c.mask)
		host := place.Host{Machine: m}
		c.allocation.Confine(&host, named("a"), cpus(t, c.taskCPUs))
		got := strings.Trim(fmt.Sprint(append([]idset.Set{host.Machine.Granted}, host.Shares...)), "[]")
		if got != c.want || host.Advice != c.advice {
			t.Errorf("%s: got %s and %q, want %s and %q", name, got, host.Advice, c.want, c.advice)
		}
		if m.Granted.String() != c.mask {
			t.Errorf("%s: the machine, which hosts may share, was changed", name)
		}
	}
}
