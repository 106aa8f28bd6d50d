package agent

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func TestRanksSeeSlurmsJobAndNotTheAgentsStep(t *testing.T) {
	agent := site{env: strings.Fields(`SLURM_TASKS_PER_NODE=1(x3) SLURM_NTASKS=3 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_OVERLAP=1 SRUN_DEBUG=3
		SLURMD_NODENAME=node2 SLURM_NODEID=1 SLURM_CPUS_ON_NODE=2 SITE=yes`)}
	app := jobinfo.App{Env: strings.Fields("SLURM_JOB_ID=7 SLURM_TASKS_PER_NODE=4,2,1 SLURMD_NODENAME=node1 SLURM_NODEID=0 SLURM_CPUS_ON_NODE=4")}
	env := appEnv(agent, &msg.Launch{}, app)
	for name, want := range map[string]string{
		"SLURM_JOB_ID": "7", "SLURM_TASKS_PER_NODE": "4,2,1", // the script's
		"SLURMD_NODENAME": "node2", "SLURM_NODEID": "1", "SLURM_CPUS_ON_NODE": "2", "SITE": "yes", // the host's
		"SLURM_NTASKS": "", "SLURM_STEP_ID": "", "SLURM_PROCID": "", "SLURM_OVERLAP": "", "SRUN_DEBUG": "",
	} {
		if got, set := env[name]; got != want || set != (want != "") {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
