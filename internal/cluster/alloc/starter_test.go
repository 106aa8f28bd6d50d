package alloc

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
)

func TestStartersCommands(t *testing.T) {
	pbs := vars{"PBS_JOBID": "7.server", "PBS_NODEFILE": "<n1\nn1\nn2\nn1\nn2\n"}
	for _, c := range []struct {
		vars                 vars
		starter, hosts, want string
	}{
		{vars{"PE_HOSTFILE": "<n2 1"}, "qrsh", "n2", "qrsh -inherit -noshell n2"},
		{pbs, "pbsdsh", "n2", "pbsdsh -n 2 --"},
		{pbs, "bin/pbs_tmrsh", "n2", "bin/pbs_tmrsh n2"},
		{vars{"LSB_HOSTS": "n2"}, "blaunch", "n2", "blaunch -no-shell n2"},
		{vars{"OAR_NODEFILE": "<n1\nn2\n"}, "oarsh", "n2", "oarsh -T n2"},
		{sbatch("n[1-3]", "1(x3)", ""), "srun --mpi=pmi2", "n2 n3",
			"srun --job-name=rankrun --nodes=2 --ntasks=2 --ntasks-per-node=1 " +
				// The user's come last, and win.
				"--nodelist=n[2-3] --mpi=none --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --export=ALL --mpi=pmi2"},
	} {
		a := detect(t, c.vars)
		var targets []msg.Target
		for i, name := range strings.Fields(c.hosts) {
			targets = append(targets, a.Target(i, named(name)))
		}
		if got := a.Command(strings.Fields(c.starter), targets); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("got %q, want %s", got, c.want)
		}
	}
}

func TestSrunEnviron(t *testing.T) {
	kept := strings.Fields(`PATH=/bin NTASKS=1 MY_BIND=1 A=SLURM_HINT SLURM_JOB_ID=1 SLURM_CONF=c
		SLURM_JOB_NODELIST=n1 SLURM_MEM_PER_CPU=9`)
	var own []string
	for name := range strings.FieldsSeq(`SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK SRUN_CPUS_PER_TASK
		SLURM_SRUN_COMM_PORT SLURM_CPU_BIND SLURM_MEM_BIND_TYPE SLURM_NTASKS SLURM_NTASKS_PER_NODE SLURM_NPROCS
		SLURM_STDINMODE SLURM_DISTRIBUTION SLURM_EXACT SLURM_EXCLUSIVE SLURM_OVERLAP SLURM_HINT SLURM_HOSTFILE
		SLURM_LABELIO SLURM_UNBUFFEREDIO`) {
		own = append(own, name+"=0")
	}
	got := srunEnviron(append(own, kept...))
	want := slices.Concat(kept, []string{"SLURM_OVERLAP=1", "SLURM_EXTERNAL_LAUNCHER=1"})
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStepGetsAllGPUsOfItsNodes(t *testing.T) {
	for request, want := range map[string]string{
		"SLURM_GPUS=4":                                      "SLURM_GPUS_PER_SOCKET=1",
		"SLURM_GPUS=a100:4 SLURM_CPUS_PER_GPU=2":            "SLURM_GPUS_PER_SOCKET=1",
		"SLURM_GPUS_PER_TASK=1":                             "SLURM_GPUS_PER_SOCKET=1",
		"SLURM_TRES_PER_TASK=cpu=2,gres/gpu=1":              "SLURM_GPUS_PER_SOCKET=1",
		"SLURM_GPUS=4 SLURM_GPUS_PER_NODE=2":                "SLURM_GPUS_PER_NODE=2 SLURM_GPUS_PER_SOCKET=1",
		"SLURM_GPUS_PER_NODE=2":                             "SLURM_GPUS_PER_NODE=2",
		"SLURM_GPUS_PER_TASK=0 SLURM_TRES_PER_TASK=gpu:0":   "",
		"SLURM_TRES_PER_TASK=cpu=2 SLURM_NTASKS_PER_NODE=2": "",
	} {
		env := srunEnviron(strings.Fields(request))
		env = slices.DeleteFunc(env, func(entry string) bool { return !strings.Contains(entry, "GPU") })
		if got := strings.Join(env, " "); got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func TestSlingshotAccess(t *testing.T) {
	cards, script, step := t.TempDir(), vars{}.env(t), vars{"SLINGSHOT_VNIS": "1024"}.env(t)
	if lacksSlingshotAccess(script, cards) || lacksSlingshotAccess(script, cards+"/absent") {
		t.Error("a host without a card lacks access")
	}
	if err := os.Mkdir(cards+"/cxi0", 0o700); err != nil {
		t.Fatal(err)
	}
	if !lacksSlingshotAccess(script, cards) || lacksSlingshotAccess(step, cards) {
		t.Error("access does not follow the virtual network")
	}
}

func TestSrunFailures(t *testing.T) {
	for line, want := range map[string]string{
		"srun: error: node[2-3]: tasks 0-1: Exited with exit code 127": "node2 node3",
		"srun: error: node7: task 4: Killed\n":                         "node7",
		"srun: error: a,n[08-09]: tasks 0,2-3: Terminated":             "a n08 n09",
		"srun: error: Unable to create step for job 5: Invalid job id": "",
		"srun: error: node[2-: task 0: Killed":                         "",
		"node2: task 0: running":                                       "",
		"":                                                             "",
	} {
		if got := srunFailures(line); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q: got %q, want %s", line, got, want)
		}
	}
}
