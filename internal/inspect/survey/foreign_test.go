package survey

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestRanksOfOtherLaunchersAreKnownByTheirVariables(t *testing.T) {
	const srun = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8 "
	const openMPI = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 "
	for _, c := range []struct{ variables, hydra, want string }{
		{openMPI + "PMIX_NAMESPACE=131073", "", "Open MPI's mpirun 131073 (131072): 1 of 4"},
		{srun + openMPI + "PMIX_NAMESPACE=prte-9@1", "", "Open MPI's mpirun prte-9@1 (prte-9@): 1 of 4"},
		{srun + "PMI_RANK=1 PMI_SIZE=2", "head:40", "Hydra hydra-head:40 (head:40): 1 of 2"},
		{srun + "PMI_RANK=1 PMI_SIZE=2", "", "srun 7.0 (): 3 of 8"},
		{"PMIX_RANK=2 PMIX_NAMESPACE=n", "", "a PMIx launcher n (): 2 of 0"},
		{"PMIX_RANK=x PMIX_NAMESPACE=n", "", ""},
		{"PMIX_RANK=2", "", ""},
		{"SLURM_JOB_ID=7 SLURM_PROCID=0", "", ""},
	} {
		env := map[string]string{}
		for setting := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(setting, "=")
			env[name] = value
		}
		got := ""
		if m, ok := memberOf(func(name string) string { return env[name] }, func() string { return c.hydra }); ok {
			got = fmt.Sprintf("%s %s (%s): %d of %d", m.Launcher, m.Key, m.Token, m.rank, m.Size)
		}
		if got != c.want {
			t.Errorf("%s gave %q, not %q", c.variables, got, c.want)
		}
	}
}

func TestHydraAddress(t *testing.T) {
	for arguments, want := range map[string]string{
		"proxy --control-port head:40 --rmk user":       "head:40",
		"proxy --upstream-host head --upstream-port 41": "head:41",
		"proxy --control-port":                          "",
	} {
		if got := hydraAddress(strings.Fields(arguments)); got != want {
			t.Errorf("%s gave %q", arguments, got)
		}
	}
}

func TestEachRankIsItsTopmostProcess(t *testing.T) {
	rank := func(number int) member {
		m := member{rank: number}
		m.Key = "job"
		return m
	}
	// Process 5 is a child of rank 0, whose pid is higher, and process 30 is an orphan of rank 1.
	members := map[int]member{5: rank(0), 10: rank(1), 20: rank(0), 30: rank(1)}
	job := jobOf(topMembers(members, map[int]int{5: 20, 10: 2, 20: 2, 30: 1})["job"], members)
	if job.Ranks.String() != "0-1" || !slices.Equal(job.Pids, []int{20, 10}) {
		t.Errorf("ranks %v are the processes %v", job.Ranks, job.Pids)
	}
}
