package e2e

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// finding wants a check in JSON with one finding that matches pattern, of that severity and for those hosts.
// It wants no other fault.
func (r result) finding(severity, pattern string, hosts ...string) {
	r.t.Helper()
	var outcome struct {
		Format   int
		Findings []struct {
			Severity, Message, Fix string
			Hosts                  []string
		}
	}
	err := json.Unmarshal([]byte(r.stdout), &outcome)
	r.check(err == nil && outcome.Format == 1, "a check in JSON: %v", err)
	found := 0
	for _, f := range outcome.Findings {
		if !regexp.MustCompile(pattern).MatchString(f.Message) {
			r.check(f.Severity != "fault", "no other fault")
			continue
		}
		found++
		sameHosts := slices.Equal(slices.Sorted(slices.Values(f.Hosts)), hosts)
		r.check(f.Severity == severity && f.Fix != "" && sameHosts, "a %s with a fix, for %v", severity, hosts)
	}
	status := 0
	if severity == "fault" {
		status = 1
	}
	r.check(found == 1, "one finding that matches %q", pattern).exits(status)
}

const checkAll = "rankrun check --json -H head,node1,node2,node3"

// secondNetwork gives the nodes an eth1, on a bridge of head's, so that it can fail while ssh works.
func (l lab) secondNetwork() {
	l.t.Helper()
	const script = `ip link add lan up type bridge; for n in 1 2 3; do
		host=$(for pid in $(pgrep -x sleep); do [ "$(nsenter -u -t $pid hostname)" != node$n ] || echo $pid; done)
		ip link add lan$n up master lan type veth peer eth1 netns $host && ` +
		`nsenter -n -t $host sh -ec "ip addr add 10.78.0.$n/24 dev eth1; ip link set eth1 up" || exit; done`
	l.root("head").run(script).ok()
}

func TestCheckNamesPlantedFaults(t *testing.T) {
	type plant struct {
		host, command            string // the fault
		severity, pattern, hosts string // the finding that is wanted
	}
	rule := func(text string) string {
		return "nft 'add table inet t; add chain inet t c { type filter hook input priority 0; }; add rule inet t c " +
			text + "'"
	}
	plants := map[string]plant{
		"drop": {
			"node3", rule("ip saddr 10.77.0.102 drop"),
			"fault", "node. cannot reach node. on eth0, nor the other way round: no answer", "node2 node3",
		},
		"reject": {
			"node3", rule("ip saddr 10.77.0.102 tcp flags == syn reject with tcp reset"),
			"fault", "node2 cannot reach node3 on eth0: connection refused", "node2 node3",
		},
		"firewall": {
			"node2", rule("tcp dport != 22 tcp flags == syn iifname eth0 reject"),
			"fault", "between node2 and all other hosts", "node2",
		},
		"only link": {
			"node2", "ip link set eth0 down",
			"fault", "Cannot start on node2", "node2",
		},
		"second link": {
			"node2", "ip link set eth1 down",
			"fault", "On node2, the link eth1 .* is down", "node2",
		},
		"cable": {
			"head", "ip link set lan3 down; sleep 2",
			"fault", "eth1 .* no carrier", "node3",
		},
		"MTU": {
			"node2", "ip link set eth0 mtu 9000",
			"fault", "MTU mismatch on eth0 .* 9000 on node2", "node2",
		},
		"switch's MTU": {
			"head", "ip link set lan2 mtu 1000",
			"fault", "large ones are lost", "node2",
		},
		"slow link": {
			"node3", "tc qdisc add dev eth1 root tbf rate 4mbit burst 8k latency 1s",
			"warning", "node3 is slow with all other hosts on eth1", "node3",
		},
		"own name": {
			"node1",
			"{ echo 127.0.1.1 node1; grep -v node1 /etc/hosts; } >/run/hosts; mount --bind /run/hosts /etc/hosts",
			"warning", "resolves to 127.0.1.1", "node1",
		},
		"other's name": {
			"node1", "sed s/102/103/ /etc/hosts >/run/hosts; mount --bind /run/hosts /etc/hosts",
			"warning", "node2 resolves to 10.77.0.103", "node1",
		},
		"full shm": {
			"node2", "mount -o remount,size=64k /dev/shm; ! cat /dev/zero >/dev/shm/x",
			"fault", "/dev/shm is full", "node2",
		},
		"full temp": {
			"node2", "mount -o remount,size=64k /tmp; ! cat /dev/zero >/tmp/x",
			"fault", "temp directory /tmp .* full", "node2",
		},
		"busy core": {
			"node1", "timeout 100 sha1sum /dev/zero >/dev/null 2>&1 &",
			"warning", `sha1sum \(pid \d+, CPU \d+\) is busy`, "node1",
		},
	}
	each(t, slices.Sorted(maps.Keys(plants)), func(t *testing.T, name string) {
		l, p := newLab(t), plants[name]
		l.secondNetwork()
		l.root(p.host).run(p.command).exits(0)
		l.user("head").run(checkAll+" --start-timeout 10s").finding(p.severity, p.pattern, strings.Fields(p.hosts)...)
	})
}

func TestHealthyLabHasNoFault(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hello := build(t, rig.DebianOpenMPI, "hello.c")
	l.user("head").run("for i in $(seq 20); do %s %s >out || { cat out; exit 1; }; done", checkAll, hello).exits(0)
	l.user("head").run("rankrun check -H node1,node2,node3:64").
		exits(0).says("looking at 3 hosts", "timing the network").
		shows(`64 ranks would share \d+ cores? .* on node3`, `\n  node1 and node2: 1 rank on`,
			`eth0: 6 of 6 connections work, with a latency of \d+ µs`)
	l.wantNothingLeft()
}

func TestSameBridgeOnTwoHosts(t *testing.T) {
	t.Parallel()
	l := newLab(t, "--isolate")
	for _, host := range nodes(2, 1) {
		const script = "ip link add docker0 up type bridge; ip link add v0 up master docker0 type veth peer v1; " +
			"ip link set v1 up; ip addr add 172.17.0.1/16 dev docker0"
		l.root(host).run(script).ok()
	}
	head := l.user("head")
	head.run(checkAll).finding("warning", "same address, 172.17.0.1, is on docker0", "node1", "node2")
	for _, name := range []string{rig.DebianOpenMPI, rig.OpenMPI5, rig.MPICH5} {
		head.run("rankrun -H node1,node2 %s", build(t, name, "hello.c")).
			prints(greetings("node1", "node2")...).fails(0, "ranks are kept off docker0")
	}
	const devices = "rankrun -H node1,node2 sh -c 'echo ${UCX_NET_DEVICES-unset}'"
	head.run(devices).prints("eth0", "eth0")
	head.run("mkdir site; echo UCX_NET_DEVICES=lo >site/ucx.conf; UCX_CONFIG_DIR=~/site "+devices).
		prints("unset", "unset")
	head.run(checkAll+" --mca btl_tcp_if_exclude lo").
		finding("fault", "your settings let Open MPI use it", "node1", "node2")
	head.run("rankrun --mca btl_tcp_if_exclude lo -H node1,node2 true").fails(0, "your settings let Open MPI use it")
	head.run("rankrun -iface eth0 -H node1,node2 %s", build(t, rig.DebianOpenMPI, "hello.c")).
		ok().prints(greetings("node1", "node2")...)
}

func TestAnotherBuildOnOneHost(t *testing.T) {
	t.Parallel()
	l, hello := newLab(t), build(t, rig.DebianOpenMPI, "hello.c")
	const hosts = "-H node1,node2,node3"
	head := l.user("head")
	const script = "for n in 1 2 3; do ssh node$n cp %s /tmp/prog; done; ssh node1 cp %s /tmp/prog"
	head.run(script, hello, build(t, rig.DebianOpenMPI, "hello.c", "-O0")).ok()
	head.run("rankrun check --json %s /tmp/prog", hosts).
		finding("fault", "program /tmp/prog is a different build", "node1")
	head.run("rankrun %s /tmp/prog", hosts).fails(0, "WARNING: The program /tmp/prog is a different build on node1")
	head.run("ssh node1 rm /tmp/prog; rankrun check --json %s /tmp/prog", hosts).
		finding("fault", "cannot be run on node1: there is no file", "node1")

	const libmpi = "$(realpath /usr/lib/*/libmpi.so.40)"
	l.root("node2").run("cp %s /run/lib; echo patched >>/run/lib; mount --bind /run/lib %[1]s", libmpi).ok()
	head.run("rankrun check --json %s %s", hosts, hello).finding("fault", "MPI library .* different build", "node2")
	head.run("rankrun %s %s", hosts, hello).fails(0, "WARNING: The MPI library .* is a different build on node2")

	head.run("echo 'int f;' | gcc -shared -xc - -o libown.so; ssh node1 cp libown.so /tmp; " +
		"echo 'extern int f; int main() { return f; }' | gcc -xc - -o own -L. -lown").ok()
	head.run("rankrun check --json -x LD_LIBRARY_PATH=/tmp %s ./own", hosts).
		finding("fault", "libown.so is not found", "node2", "node3")
}

func TestSchedulerOnlyCase(t *testing.T) {
	t.Parallel()
	q := newQueue(t, sge, "ssh")
	q.root("head").run(`SGE_SINGLE_LINE=1 qconf -sconf | ` +
		`sed '1d; s/^execd_params.*/execd_params ` +
		`H_MEMORYLOCKED=64K,S_MEMORYLOCKED=64K,H_DESCRIPTORS=256,S_DESCRIPTORS=256/' >/tmp/global
		qconf -Mconf /tmp/global`).exits(0)
	const script = "API_TOKEN=hunter2 OMPI_MCA_btl=tcp,self rankrun check -H node1,node2,node3 --save hand.json " +
		"--report hand.html >/dev/null; grep -l hunter2 hand.*"
	q.head.run(script).prints()
	q.head.run(
		`echo 'ulimit -n' >job; await 90 'rm -f log; qsub -sync y -pe mpi 3 -o log job >/dev/null; grep -x 256 log'`).
		exits(0)
	r := q.run(q.twoEach, "rankrun check -q --against hand.json | tr -s ' \\n' ' '")
	r.shows(`^What differs from hand.json[^.]*: warning The limit on locked memory is \d+ KiB on node., `+
		`node. and node., and was [^:]* Fix: [^:]* warning The limit on file descriptors is \d{3} on`,
		`OMPI_MCA_btl is not set`, "API_TOKEN")
	r.asIn(situations, "scheduler only")
	schedulerVariable := regexp.MustCompile(`SGE_|JOB_|NSLOTS|PE_HOSTFILE|TMPDIR|QRSH`)
	r.check(!schedulerVariable.MatchString(r.stdout), "none of the scheduler's own variables")
}

func TestCheckInAllocations(t *testing.T) {
	each(t, []string{slurm, torque}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.run(q.twoEach, "rankrun check -q").ok().shows("3 hosts", "2 ranks on", "6 of 6 connections work")
	})
}

func TestCheckThroughMPI(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	head := l.user("head")
	for _, mpicc := range []string{"mpicc.openmpi", "mpicc.mpich"} {
		head.run("MPICC=%s rankrun check --mpi -H node1:2,node2,node3", mpicc).
			exits(0).shows("MPI: 6 of 6 connections work, with")
	}
	hello := build(t, rig.DebianMPICH, "hello.c")
	head.run("MPICC=mpicc.openmpi rankrun check --json --mpi -H node1 %s", hello).
		finding("warning", "has tried libmpi.so.*loads libmpich", "node1")
	head.run("MPICC=absent rankrun check -q --mpi").fails(1, "--mpi needs the MPI library's compiler")
	// Only the library's own ports are blocked, as a fault of a fabric would spare TCP.
	for _, host := range []string{"node2", "node3"} {
		l.filter(host, "input", "ip saddr { 10.77.0.102, 10.77.0.103 } tcp dport 1024-1100 drop")
	}
	head.run("MPICC=mpicc.openmpi %s --mpi", checkAll).
		finding("fault", "cannot reach node. through MPI", "node2", "node3")
	l.wantNothingLeft()
}

func TestLaunchChecksLimitsAndSharedMemory(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	head := l.user("head")
	head.run(`ulimit -Sl 0; rankrun -n 1 sh -c 'test $(ulimit -Sl) = $(ulimit -Hl)'`).ok()
	const script = `mount -t tmpfs none /sys/class && mkdir -p /sys/class/infiniband/mlx5_0/ports/1 && cd $_ && ` +
		`echo '4: ACTIVE' >state && echo '100 Gb/sec (4X EDR)' >rate`
	l.root("head").run(script).ok()
	head.run("ulimit -l 64; rankrun -n 1 true").fails(0, "locked memory is only 64 KiB on head, beside RDMA")
	head.run("rankrun check --json").finding("note", "RDMA path of head is not tested", "head")

	l.root("node1").run("mount -o remount,size=8m /dev/shm").ok()
	head.run(`echo '#include <fcntl.h>
		#include <sys/mman.h>
		int main() { int f = open("/dev/shm", O_TMPFILE | O_RDWR, 0600); ftruncate(f, 1 << 26); `+
		`memset(mmap(0, 1 << 26, 3, MAP_SHARED, f, 0), 1, 1 << 26); }' | gcc -w -D_GNU_SOURCE -xc - -o fill
		ulimit -c 0; rankrun -H node1 ./fill`).fails(135, "SIGBUS", "/dev/shm is full or small")
	l.root("node1").run("! cat /dev/zero >/dev/shm/x").exits(0)
	head.run("rankrun -H node1 echo ran").prints("ran").exits(0).says("/dev/shm is full on node1")
}

func TestHeatMapInABrowser(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.filter("node3", "input", "ip saddr 10.77.0.102 tcp flags == syn reject")
	page := l.user("head").run("%s --report r.html >/dev/null; cat r.html", checkAll).stdout
	const inspect = `echo %s >r.html; ` +
		`echo '<iframe src=r.html></iframe><script>onload = () => { const page = frames[0].document
		for (const cell of page.querySelectorAll(".pairs g")) document.body.append(` + "`" +
		`\nseen: ${cell.getBoundingClientRect().width > 5} ${getComputedStyle(cell.querySelector("rect")).fill}\n` +
		"`" + `) }</script>' >inspect.html
		%s | sort | uniq -c | xargs -L1`
	here(t).run(inspect, quote(page), browse(t)).ok().prints("1 true rgb(179, 38, 30)", "11 true rgb(47, 111, 208)")
}

func TestInfo(t *testing.T) {
	t.Parallel()
	library(t, rig.DebianMPICH)
	r := here(t).run("TOKEN=hunter2 UCX_TLS=tcp OMPI_MCA_my_key=hunter2 SLURM_JOB_ID=7 rankrun info").ok()
	r.shows(`^rankrun `, `Open MPI 4.1`, `Hydra 4.0`, "Slurm, in job 7", "locked memory", "UCX_TLS=tcp",
		`Topology: .*\d core`)
	r.check(!strings.Contains(r.stdout, "hunter2"), "no secret")
}

func TestBadCheckOptions(t *testing.T) {
	t.Parallel()
	for arguments, message := range map[string]string{
		"check --against absent.json": "absent.json",
		"check --against /etc/passwd": "not a saved check",
		"check --save absent/f":       "cannot write",
		"check --topology m.xml":      "real hosts",
		"--save f true":               "put the word check first",
		"info now":                    "takes no argument",
	} {
		here(t).run("rankrun "+arguments).fails(2, message)
	}
}

func TestCheckKeepsToTheInterfacesOfAParameterFile(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.secondNetwork()
	l.root("node2").run("ip link set eth1 down").ok()
	l.user("head").run("mkdir .openmpi; echo 'btl_tcp_if_include = eth0' >.openmpi/mca-params.conf; " + checkAll).
		exits(0)
}
