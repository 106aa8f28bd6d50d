package alloc

import (
	"strings"
	"testing"
)

func TestClassesOfVariables(t *testing.T) {
	for _, c := range []struct {
		class   string
		test    func(string) bool
		in, out string
	}{
		{
			"scheduler", IsSchedulerVariable, "SGE_ROOT PE NCPUS SLURMD_NODENAME LS_SUBCWD",
			"PERL5LIB PATH OMP_NUM_THREADS",
		},
		{
			"host", IsHostVariable, "SGE_BINDING SLURMD_NODENAME PBS_NODENUM LSB_BIND_CPU_LIST",
			"SLURM_JOB_ID SGE_BINDING2",
		},
		{"step", IsStepVariable, "SLURM_PROCID SRUN_DEBUG", "SLURMD_NODENAME PBS_JOBID"},
		{
			"allocation", IsAllocationVariable, "JOB_ID PBS_NODEFILE LSB_HOSTS SLURM_JOBID",
			"JOB_IDS SLURM_CONF SGE_ROOT",
		},
		{"file", IsFileVariable, "PE_HOSTFILE PBS_NODEFILE LSB_DJOB_HOSTFILE", "LSB_HOSTS"},
	} {
		for want, names := range map[bool]string{true: c.in, false: c.out} {
			for name := range strings.FieldsSeq(names) {
				if c.test(name) != want {
					t.Errorf("%s in the class %s: want %v", name, c.class, want)
				}
			}
		}
	}
}

func TestJobID(t *testing.T) {
	gridEngineJob := vars{"JOB_ID": "7", "SGE_ROOT": "/sge"}
	for _, c := range []struct {
		vars vars
		want string
	}{
		{nil, ""},
		{vars{"JOB_ID": "7"}, ""},
		{gridEngineJob, "7"},
		{gridEngineJob.with("SGE_TASK_ID", "undefined"), "7"},
		{gridEngineJob.with("SGE_TASK_ID", "3"), "7.3"},
		{vars{"SLURM_JOBID": "8", "SGE_TASK_ID": "3"}, "8"},
		{vars{"PBS_JOBID": "9.server"}, "9.server"},
		{vars{"PBS_JOBID": "9.server", "FLUX_URI": "local:///a"}, "9.server"},
		{vars{"PBS_JOBID": "9.server", "FLUX_URI": "local:///a", "FLUX_ENCLOSING_ID": "ƒ2"}, "ƒ2"},
		{vars{"OAR_JOB_ID": "5", "OAR_NODEFILE": "/nodes"}, "5"},
		{vars{"OAR_JOB_ID": "5"}, ""},
	} {
		if got := JobID(c.vars.env(t)); got != c.want {
			t.Errorf("%q: got %q, want %q", c.vars, got, c.want)
		}
	}
}

func TestRankOf(t *testing.T) {
	script := vars{"SLURM_JOB_ID": "7", "SLURM_PROCID": "0"}
	if rank, ok := RankOf(script.env(t)); ok {
		t.Errorf("a batch script is taken for %+v", rank)
	}
	task := script.with("SLURM_STEP_ID", "2", "SLURM_STEP_NUM_TASKS", "4")
	rank, ok := RankOf(task.env(t))
	if want := (Rank{Launcher: "srun", Step: "7.2", Number: "0", Size: "4"}); !ok || rank != want {
		t.Errorf("got %+v, %v", rank, ok)
	}
	if !IsLauncher(rank.Launcher) || IsLauncher("") || IsLauncher("mpirun") {
		t.Error("IsLauncher knows other names than that of the rank's launcher")
	}
}

func TestThreadsThatASchedulerSetsForEveryJob(t *testing.T) {
	onlyCommands(t, `printf '    Resource_List.select = 2:ncpus=4+1:ompthreads=4\n'`, "qstat")
	job := vars{"PBS_JOBID": "7", "NCPUS": "4"}.env(t)
	outside := vars{"NCPUS": "4"}.env(t)
	if !IsDefaultThreads(job, 4) || IsDefaultThreads(job, 2) || IsDefaultThreads(outside, 4) {
		t.Error("only the job's own NCPUS is the default")
	}
	onlyCommands(t, `printf '    Resource_List.select = 2:ncpus=1:omp\n\tthreads=4\n'`, "qstat")
	if IsDefaultThreads(job, 4) {
		t.Error("threads that the job has asked for are taken for the default")
	}
}
