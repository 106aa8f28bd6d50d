package place

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func outcome(plan *Plan, err error) string {
	if err != nil {
		return err.Error()
	}
	return strings.Join(append([]string{fmt.Sprint(plan.Hosts, plan.CPUs)}, plan.Warnings...), "\n")
}

// placeOn places an app on one host with slots to spare.
func placeOn(t *testing.T, m *topo.Machine, mapBy, bindTo string, app App) (*Plan, error) {
	r := request(list(t, hostlist.File, "a:99"), "", app)
	if err := errors.Join(r.MapBy(mapBy), r.BindTo(bindTo)); err != nil {
		return nil, err
	}
	return Place(r, cluster(Host{Name: "a", Machine: m}))
}

func TestSharesAreEven(t *testing.T) {
	for _, c := range []struct {
		machine, mapBy string
		ranks          int
		want           string
	}{
		{"package:2 core:4 pu:2", "", 2, "[0-7 8-15]"},
		{"package:2 core:4 pu:1", "", 3, "[0-1 2-3 4-7]"},
		{"package:2 numa:2 core:3", "", 4, "[0-2 3-5 6-8 9-11]"},
		{"package:4 core:2", "", 2, "[0-3 4-7]"},
		{"core:7", "", 3, "[0-1 2-4 5-6]"},
		{"core:2 pu:2", ":HWTCPUS", 4, "[0 1 2 3]"},
	} {
		got := outcome(placeOn(t, machine(t, c.machine), c.mapBy, "", App{Count: c.ranks}))
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		mapBy, bindTo string
		app           App
		quota         int
		crowded       bool
		want          string
	}{
		{"", "", App{Count: 4, Threads: 2}, 0, false, ""},
		{"", "socket", App{Count: 4}, 0, false, ""},
		{"", "", App{Count: 5}, 0, false, "5 ranks on a share 4 cores (CPU 0-7)\n" +
			"For full speed, run at most 4 there, or give the job more cores. " +
			"If each is meant to have a hardware thread, add --use-hwthread-cpus."},
		{"", "", App{Count: 3}, 2, true, "3 ranks on a share a CPU quota of 2 cores\n" +
			"For full speed, run at most 2 there, or give the job more cores."},
		{"pe-list=1,1:ordered", "", App{Count: 2}, 0, false,
			"ranks 0-1 on a are bound so that they share a core (CPU 2-3), though the host has one for each\n" +
				"Change the mapping, or the cores that you name; rankrun plan shows the outcome."},
		{"slot:PE=2", "core:overload-allowed", App{Count: 3}, 0, false,
			"3 ranks of 2 cores each on a share 4 cores (CPU 0-7)\n" +
				"For full speed, run at most 2 there, or give each fewer."},
		{"", "core", App{Count: 2, Threads: 4}, 0, false,
			"OMP_NUM_THREADS is 4, but rank 0 on a has only 2 CPUs (0-1), so its threads take turns\n" +
				"Lower OMP_NUM_THREADS to 2, or run at most 1 rank there with --map-by slot:PE=4."},
		{"", "none", App{Count: 1, Threads: 9}, 0, false,
			"OMP_NUM_THREADS is 9, but rank 0 on a has only 8 CPUs (0-7), so its threads take turns\n" +
				"Lower OMP_NUM_THREADS to 8."},
	} {
		m := machine(t, "package:2 core:2 pu:2")
		m.Quota = c.quota
		plan, err := placeOn(t, m, c.mapBy, c.bindTo, c.app)
		if err != nil || strings.Join(plan.Warnings, "\n") != c.want || plan.Crowded[0] != c.crowded {
			t.Errorf("%+v: got %+v, %v", c, plan, err)
		}
	}
}

func TestBindingRefusalsGiveTheLimitAndAWayOut(t *testing.T) {
	for _, c := range []struct {
		mapBy, bindTo string
		ranks         int
		limit, way    string
	}{
		{"", "core", 5, "there is room for 4",
			"Ask for at most 4, or let ranks share with --bind-to core:overload-allowed"},
		{"slot:PE=2", "", 3, "there is room for 2", "or lower PE"},
		{"socket:PE=3", "", 1, "PE=3 is wider than any socket of a, which has at most 2 cores",
			"Lower PE to 2, or write --map-by slot:PE=3"},
		{"slot:PE=5", "", 1, "PE=5 is wider than the 4 cores that the job has on a", "Lower PE to 4."},
		{"ppr:3:socket", "core", 6, "no room for 3 ranks on each socket of a", "Ask for at most 2 on each socket"},
		{"ppr:1:socket", "", 3, "2 sockets at 1 for each", "at most 2 ranks"},
		{"pe-list=0,1", "", 3, "each of the 2 cores in the list", "Ask for at most 2"},
		{"l3cache", "", 1, "a has no L3 cache", "2 sockets, 4 cores"},
		{"", "user:8", 1, "names CPUs 8", "only 0-7"},
		{"slot:PE=2", "socket", 1, "PE and pe-list bind ranks to cores", "leave out --bind-to"},
		{"sockets", "", 1, `"sockets"`, "choose slot, node"},
		{"ppr:2", "", 1, "a count and an object", "ppr:2:socket"},
		{"slot:PE=0", "", 1, `"0" is not a count`, "from 1"},
	} {
		_, err := placeOn(t, machine(t, "package:2 core:2 pu:2"), c.mapBy, c.bindTo, App{Count: c.ranks})
		if err == nil || !strings.Contains(err.Error(), c.limit) || !strings.Contains(err.Error(), c.way) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAvoidingOtherJobs(t *testing.T) {
	const warning = "\non a, ranks share CPU %d with those of a job that runs already\n"
	for _, c := range []struct {
		mapBy, bindTo string
		claimed, slow idset.Set
		want          string
	}{
		{"", "core", nil, nil, "[0 1]"},
		{"", "core", idset.Of(0), nil, "[2 1]"},
		{"socket", "core", idset.Of(3), nil, "[0 4]"},
		{"", "core", idset.Of(0), idset.Of(2), "[3 1]"},
		{"slot:PE=2", "", idset.Of(1), nil, "[0,2 3-4]"},
		{"", "core", idset.Range(0, 4), nil, "[5 1]" + fmt.Sprintf(warning, 1) + "No free core is left."},
		{"pe-list=0,1:ordered", "", idset.Of(0), nil, "[0 1]" + fmt.Sprintf(warning, 0) + "Name other cores"},
	} {
		m := machine(t, "package:2 core:3")
		m.Slow = c.slow
		plan, err := placeOn(t, m, c.mapBy, c.bindTo, App{Count: 2})
		if err != nil {
			t.Fatal(err)
		}
		plan.Avoid([]Host{{Name: "a", Machine: m}}, func(int) idset.Set { return c.claimed })
		got := outcome(plan, nil)
		if !strings.HasPrefix(got, "[0 0] "+c.want) || len(plan.Warnings) != strings.Count(c.want, "share") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
