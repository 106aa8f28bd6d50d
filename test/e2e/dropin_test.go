package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestCMakeAndCtest(t *testing.T) {
	each(t, []string{rig.DebianOpenMPI, rig.MPICH5}, func(t *testing.T, name string) {
		need(t, "/usr/bin/cmake")
		bin := filepath.Dir(library(t, name).Launcher)
		here(t).run(`mkdir -p links/bin; ln -s %s/rankrun links/bin/mpiexec; cp %[1]s/{CMakeLists.txt,hello.c} .
			export PATH=$PWD/links/bin:%s:$PATH MPICH_CC=gcc OMPI_MCA_rmaps_base_oversubscribe=1
			cmake -B build . && cmake --build build && ctest -V --test-dir build`, work, bin).ok().
			shows(`Found MPI_C: \S*`+regexp.QuoteMeta(filepath.Dir(bin)),
				`Test command: \S*/links/bin/mpiexec "-n" "2"`, "rank 1 of 2 on .*: sum 1", "100% tests passed")
	})
}

func TestMPI4PyFutures(t *testing.T) {
	each(t, []string{rig.DebianOpenMPI, rig.OpenMPI5, rig.MPICH5}, func(t *testing.T, name string) {
		l := library(t, name)
		here(t).run("rankrun --oversubscribe -n 3 %s -m mpi4py.futures %s/squares.py", need(t, l.Python), work).
			ok().prints("328350")
		// Here the pool spawns its workers.
		here(t).run("rankrun --oversubscribe -n 1 %s %s/squares.py", l.Python, work).ok().prints("328350")
	})
}

func TestMVAPICHAndIntelMPI(t *testing.T) {
	each(t, []string{rig.MVAPICH, rig.IntelMPI}, func(t *testing.T, name string) {
		head, env := newLab(t).user("head"), strings.Join(library(t, name).Env(), " ")
		hello := build(t, name, "hello.c")
		head.run("%s rankrun -H node1:2,node2 %s", env, hello).ok().prints(greetings("node1", "node1", "node2")...)
		fault := build(t, name, "fault.c")
		head.run("%s rankrun -H node1,node2 %s abort 42", env, fault).fails(42, "rank 1 on node2 called MPI_Abort")
		head.run("%s rankrun %s -n 2 %s; cat r.json", env, proving, build(t, name, "hangs/ring.c")).
			says("MPI library: (MVAPICH|Intel)").
			diagnosis().is("deadlock, proven", "0-1").finds(0, "MPI_Recv", "hangs/ring.c")
	})
}

// The variables and host files are those of Kubeflow's MPI operator.
// Its workers have long names, and a user's ssh port may be any.
func TestKubeflowStyleStart(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	names := "job-worker-0.job.default.svc\njob-worker-1.job.default.svc"
	const script = `{ cat /etc/hosts; paste <(printf '10.77.0.10%%d\n' 1 2) <(echo '%s'); } >/run/hosts; ` +
		`mount --bind /run/hosts /etc/hosts`
	l.root("head").run(script, names).ok()
	for _, host := range nodes(2, 1) {
		l.root(host).run("/usr/sbin/sshd -p 2222 -o PidFile=none").ok()
		l.filter(host, "input", "tcp dport 22 reject with tcp reset")
	}
	const args = "'-p 2222 -o ConnectionAttempts=10'"
	for _, c := range []struct{ library, slots, env string }{
		{
			rig.DebianOpenMPI, " slots=3",
			"OMPI_MCA_orte_keep_fqdn_hostnames=true OMPI_MCA_orte_default_hostfile=hostfile OMPI_MCA_plm_rsh_args=" +
				args,
		},
		{
			rig.DebianOpenMPI, "",
			"OMPI_MCA_orte_set_default_slots=3 OMPI_MCA_orte_default_hostfile=hostfile OMPI_MCA_plm_rsh_args=" + args,
		},
		{rig.DebianMPICH, ":3", "HYDRA_HOST_FILE=hostfile HYDRA_LAUNCH_EXTRA_ARGS=" + args},
		{
			rig.IntelMPI, "",
			"I_MPI_PERHOST=3 I_MPI_HYDRA_HOST_FILE=hostfile I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=" + args,
		},
	} {
		hello := build(t, c.library, "hello.c")
		l.user("head").run(
			"echo '%s' | sed 's/$/%s/' >hostfile; ln -sf %s/rankrun mpirun; K_MPI_JOB_ROLE=launcher %s %s ./mpirun %s",
			names, c.slots, work, c.env, strings.Join(library(t, c.library).Env(), " "), hello).
			ok().prints(greetings(nodes(2, 3)...)...)
	}
}
