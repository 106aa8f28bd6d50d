package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

const tuned = "printenv OMPI_MCA_pml OMPI_MCA_mtl OMPI_MCA_btl UCX_MEM_MMAP_HOOK_MODE"

// plainLab has hosts without a fabric or a GPU, whatever this machine has.
func plainLab(t *testing.T) lab {
	l := newLab(t)
	for _, host := range []string{"head", "node1", "node2"} {
		l.root(host).run(`mkdir /run/class; cp -a /sys/class/net /run/class; mount --bind /run/class /sys/class
			[ ! -d /sys/bus/pci ] || mount -t tmpfs tmpfs /sys/bus/pci`).ok()
	}
	if l.user("head").run("ls -d /dev/{infiniband,nvidiactl,dxg,kfd,xpmem,knem}").stdout != "" {
		t.Skip("this machine's devices show in the lab")
	}
	return l
}

func TestTuningYieldsToHardwareAndToTheUser(t *testing.T) {
	t.Parallel()
	l := plainLab(t)
	head := l.user("head")
	all := []string{"^ucx", "^ofi,psm,psm2", "^ofi,openib,uct,usnic", "none"}
	const job = "rankrun -v -H node1,node2 %s sh -c '[ $PMI_RANK = 1 ] || " + tuned + " || :'"
	head.run(job, "").exits(0).prints(all...).says("no host has a fabric or a GPU", `OMPI_MCA_pml=\^ucx`)
	head.run(job, "--no-tune").exits(0).prints()
	head.run("RANKRUN_NO_TUNE=1 "+job, "").exits(0).prints()
	head.run(job, "-mca pml cm").exits(0).prints("cm", "none").says("OMPI_MCA_pml is set")
	head.run("mkdir .openmpi; echo 'btl = self,ofi' >.openmpi/mca-params.conf; "+job+"; rm -r .openmpi", "").
		prints("none").says("btl in .*mca-params.conf is set")
	for _, device := range []string{
		"infiniband/mlx5_0", "infiniband/hfi1_0", "infiniband/rdmap0s6", "cxi/cxi0", "drm/renderD128",
	} {
		l.root("node2").run("cd /sys/class; rm -rf infiniband cxi; mkdir -p " + device).ok()
		head.run(job, "").exits(0).prints().says("since node2 has .*" + filepath.Base(device))
	}
	// A job within a rank must not take the outer job's settings to a fabric.
	head.run("rankrun -n 1 rankrun -H node2 sh -c '%s || :'", tuned).ok().prints()
}

func TestRanksUseTheCachedTopology(t *testing.T) {
	each(t, []string{rig.OpenMPI5, rig.MPICH5}, func(t *testing.T, name string) {
		head, hello := plainLab(t).user("head"), build(t, name, "hello.c")
		if head.run(`[ $(nproc) = $(getconf _NPROCESSORS_ONLN) ]`).status != 0 {
			t.Skip("a topology is handed on only to a job that may use all CPUs")
		}
		// hwloc says which way it takes.
		const job = "rankrun -n 1 %s env HWLOC_COMPONENTS_VERBOSE=1 %s 2>&1 | grep -c 'Final list.*linux'"
		head.run("rankrun -v -n 1 %s", hello).exits(0).prints(greetings("head")...).says("handed their host's topology")
		head.run("echo $(( $("+job+") < $("+job+") ))", "", hello, "--no-tune", hello).prints("1")
		head.run("truncate -s 500 .cache/rankrun/topology/*/*.xml; rankrun -n 1 %s", hello).
			ok().prints(greetings("head")...)
	})
}

func TestOlderMPICHSplitsByTheCachedTopologyAsByItsOwn(t *testing.T) {
	t.Parallel()
	head, program := plainLab(t).user("head"), build(t, rig.DebianMPICH, "hardware_split.c")
	if head.run(`[ $(nproc) = $(getconf _NPROCESSORS_ONLN) ]`).status != 0 {
		t.Skip("a topology is handed on only to a job that may use all CPUs")
	}
	const job = "rankrun -q -n 2 --bind-to core %s %s | sort -u"
	sizes, isUntold := strings.CutSuffix(head.run(job, "--no-tune", program).ok().stdout, "not told\n")
	if !isUntold || !strings.HasPrefix(sizes, "1 in a core") {
		t.Fatalf("without tuning, the ranks print %q", sizes)
	}
	head.run(job, "", program).prints(sizes + "told")
	head.run(job, "-x HWLOC_HIDE_ERRORS=1", program).prints(sizes + "not told")
}
