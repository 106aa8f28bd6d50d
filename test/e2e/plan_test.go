package e2e

import (
	"strings"
	"testing"
)

// planOn plans for hosts with two sockets of two cores of two threads. The files pbs, ab and rf are there.
func planOn(t *testing.T, env, options string) result {
	return here(t).run(`printf 'a\na\na\nb\nb\nb\n' >pbs; printf 'a\nb\n' >ab; echo 'rank 0=a slot=1' >rf
		%s rankrun plan --json --topology 'package:2 core:2 pu:2' %s`, env, options)
}

func TestPlans(t *testing.T) {
	t.Parallel()
	const lama = "-mca rmaps lama -mca rmaps_lama_map hcsbn -mca rmaps_lama_bind 1h "
	for _, c := range [][3]string{
		{"PBS_NODEFILE=pbs", "-ppn 2 -n 4", "a0-3 a4-7 b0-3 b4-7"},
		{"", "-f pbs -ppn 1", "a0-7 b0-7"},
		{"", "-hosts a -n 5 -bind-to socket", "a0-3 a4-7 a0-3 a4-7 a0-3"},
		{"", "-hosts a -n 2 -bind-to core -map-by core:2", "a0-1 a4-5"},
		{"", "-hosts a -n 3 -bind-to rr", "a0 a1 a2"},
		{"", lama + "--hostfile ab", "a0 a1 a2 a3 b0 b1 b2 b3"},
		{"", lama + "-H a:* -n 6", "a0 a1 a2 a3 a4 a5"},
		{"OMPI_MCA_rmaps_base_mapping_policy=ppr:2:socket", "--hostfile ab -N 1", "a0-7 b0-7"},
		{"OMPI_MCA_hwloc_base_binding_policy=none", "-H a:2 --map-by slot:PE=2", "a0-3 a4-7"},
		{"", "-H a:2 --cpu-set 0,1 --bind-to none", "a0-3 a0-3"},
		{"", "-H a:9 --topology 'a=package:2 core:3' --map-by socket:PE=2", "a0-1 a3-4"},
	} {
		r := planOn(t, c[0], c[1])
		var got []string
		for _, rank := range decode[struct{ Ranks []placed }](r).Ranks {
			got = append(got, rank.Host+rank.CPUs)
		}
		r.check(strings.Join(got, " ") == c[2], "the plan %s", c[2])
	}
}

func TestPlansThatDrawAWord(t *testing.T) {
	t.Parallel()
	planOn(t, "", "-rf rf --map-by core").fails(2, "goes with no other mapping")
	planOn(t, "", "--map-by core -rf rf").fails(2, "goes with no other mapping")
	planOn(t, "", "-N 1 --map-by ppr:2:socket").fails(2, "leave out -N")
	planOn(t, "", "--map-by core --map-by socket").fails(0, `"socket" holds for all its ranks`)
	planOn(t, "PBS_NODEFILE=pbs", "--host b -n 3").fails(1, `write b:\* for all`)
	planOn(t, "", "-H node1 --cpus nod1=0").fails(0, "describes nod1, which the job does not name")
	planOn(t, "", "-mca rmaps lama -mca rmaps_lama_bind 1c --map-by hwthread -n 2").
		fails(0, "ranks 0-1 .* share a core")
	planOn(t, "", "--topology 'core:2 pu:2(indexes=0,2,1,3)'").fails(2, "cannot follow its indexes")
}
