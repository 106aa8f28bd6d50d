package rankenv

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// expect checks variables of env. A value of "" stands for one that is not set.
func expect(t *testing.T, env Env, want Env) {
	t.Helper()
	for name, value := range want {
		if got, set := env[name]; got != value || set != (value != "") {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func TestRanksSeeSlurmsJobAndNotTheAgentsStep(t *testing.T) {
	agent := strings.Fields(`SLURM_TASKS_PER_NODE=1(x3) SLURM_NTASKS=3 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_OVERLAP=1
		SRUN_DEBUG=3 SLURMD_NODENAME=node2 SLURM_NODEID=1 SLURM_CPUS_ON_NODE=2 SITE=yes`)
	script := strings.Fields(`SLURM_JOB_ID=7 SLURM_TASKS_PER_NODE=4,2,1 SLURMD_NODENAME=node1 SLURM_NODEID=0
		SLURM_CPUS_ON_NODE=4`)
	expect(t, Inherited(agent, "/", jobinfo.App{Env: script}), Env{
		"SLURM_JOB_ID": "7", "SLURM_TASKS_PER_NODE": "4,2,1", // the script's
		"SLURMD_NODENAME": "node2", "SLURM_NODEID": "1", "SLURM_CPUS_ON_NODE": "2", "SITE": "yes", // the host's
		"SLURM_NTASKS": "", "SLURM_STEP_ID": "", "SLURM_PROCID": "", "SLURM_OVERLAP": "", "SRUN_DEBUG": "",
	})
}

func TestLayers(t *testing.T) {
	agent := strings.Fields("USER=bob HOME=/home/bob TMPDIR=/local A=host B=host PATH=/bin")
	app := jobinfo.App{
		Env:    strings.Fields("USER=ann HOME=/home/ann TMPDIR=/login A=user C=user CUDA_VISIBLE_DEVICES=3"),
		Set:    []string{"C=set"},
		Prefix: "/mpi",
	}
	expect(t, Inherited(agent, "/work", app), Env{
		"USER": "bob", "HOME": "/home/bob", "TMPDIR": "/local", "CUDA_VISIBLE_DEVICES": "", "PWD": "/work",
		"A": "user", "B": "host", "C": "set", "PATH": "/mpi/bin:/bin", "LD_LIBRARY_PATH": "/mpi/lib",
	})
	app.EnvOnly = true
	expect(t, Inherited(agent, "/work", app), Env{"TMPDIR": "/local", "B": ""})
}

func TestAnOuterJobsVariablesAreDropped(t *testing.T) {
	app := jobinfo.App{Env: strings.Fields(`PMI_FD=8 PMIX_RANK=1 PMIX_MCA_gds=hash OMPI_MCA_ess=pmi
		OMPI_MCA_osc_sm_backing_directory=/dev/shm/rankrun.1.n0.x OMPI_MCA_btl_sm_backing_directory=/mine`)}
	expect(t, Inherited(nil, "/", app), Env{
		"PMI_FD": "", "PMIX_RANK": "", "OMPI_MCA_ess": "", "OMPI_MCA_osc_sm_backing_directory": "",
		"PMIX_MCA_gds": "hash", "OMPI_MCA_btl_sm_backing_directory": "/mine",
	})
}

func TestDefaultsYieldToTheUser(t *testing.T) {
	host := Host{AgentID: "job-0", ShmDir: "/shm"}
	launch := &msg.Launch{
		World:          jobinfo.World{Size: 5, AppSizes: []int{2, 3}},
		Oversubscribed: true,
		Network:        jobinfo.Network{Avoid: []string{"docker0"}, Use: []string{"eth0"}},
	}
	expect(t, ForApp(host, "/", launch, jobinfo.App{}), Env{
		"RANKRUN_JOB": "job-0", "OMPI_FIRST_RANKS": "0 2", "OMPI_MCA_mpi_oversubscribe": "1", "FI_TCP_IFACE": "eth0",
		"OMPI_MCA_btl_tcp_if_exclude": "127.0.0.1/8,docker0", "OMPI_MCA_btl_sm_backing_directory": "/shm",
	})
	app := jobinfo.App{Env: []string{"PYTHONUNBUFFERED=0"}, Chosen: []string{"OMPI_MCA_btl_tcp_if_include"}}
	expect(t, ForApp(host, "/", launch, app), Env{"PYTHONUNBUFFERED": "0", "OMPI_MCA_btl_tcp_if_exclude": ""})
}

func TestRankNumbers(t *testing.T) {
	got := Parse(ForRank(jobinfo.Assignment{Rank: 7, LocalRank: 1, NodeRank: 3})).List()
	want := []string{"OMPI_COMM_WORLD_LOCAL_RANK=1", "OMPI_COMM_WORLD_NODE_RANK=3", "OMPI_COMM_WORLD_RANK=7"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
