package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/profile"
)

func TestTorchVariables(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	head := l.user("head")
	const job = "%s rankrun --torch %s sh -c 'echo %s'"
	const numbers = "$RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE"
	const store = "$MASTER_ADDR ${GLOO_SOCKET_IFNAME-unset}"
	head.run(job, "RANK=7 LOCAL_RANK=7 MASTER_ADDR=node3", "-H node2:2,node1", numbers+" "+store).ok().
		prints("0/3 0/2 0/2 10.77.0.102 unset", "1/3 1/2 0/2 10.77.0.102 unset", "2/3 0/1 1/2 10.77.0.102 unset").
		silent()
	head.run(job, "", "-H node1", store).ok().prints("127.0.0.1 lo")

	// The user's values stand if they work. Only those on the command line may not be replaced.
	head.run(job, "MASTER_ADDR=node1 MASTER_PORT=29500", "-H node1,node2", "$MASTER_ADDR:$MASTER_PORT").
		ok().prints("node1:29500", "node1:29500").silent()
	head.run(job, "MASTER_PORT=22", "-H node1", "ran").prints("ran").fails(0, "MASTER_PORT is 22", "the ranks get")
	head.run(job, "MASTER_ADDR=head", "-H node1,node2", "$MASTER_ADDR").
		prints("10.77.0.101", "10.77.0.101").fails(0, "MASTER_ADDR does not lead to node1")
	head.run(job, "", "-x MASTER_ADDR=localhost -H node1,node2", "ran").
		fails(1, "node2 cannot reach localhost", "leave it out").prints()
	head.run(job, "", "-x MASTER_PORT=22 -H node1", "ran").fails(1, "MASTER_PORT is 22", "leave it out").prints()

	l.confuseNetworks()
	head.run(job, "", "-H node1,node2", store).prints("10.77.0.101 eth0", "10.77.0.101 eth0").fails(0, "docker0")
	l.filter("node1", "input", "iifname eth0 tcp dport 29500 reject with tcp reset")
	head.run(job, "MASTER_PORT=29500", "-H node1,node2", "ran").
		fails(1, `node2 cannot reach 10.77.0.101 \(connection refused\)`, "firewall").prints()
}

// confuseNetworks gives node1 and node2 a bridge with one address. The name of node1 then resolves to a network that
// no other host is on, and that of node2 to loopback.
func (l lab) confuseNetworks() {
	l.t.Helper()
	const bridge = "ip link add %[1]s up type bridge && ip addr add %[2]s dev %[1]s"
	for _, host := range nodes(2, 1) {
		l.root(host).run(bridge, "docker0", "172.17.0.1/16").ok()
	}
	l.root("node1").run(bridge, "private0", "10.78.0.1/24").ok()
	l.setHosts("node1", "10.78.0.1 node1")
	l.setHosts("node2", "127.0.1.1 node2")
}

// torchLab copies the script, which is not executable, to the lab's home.
func torchLab(l lab) shell {
	head := l.user("head")
	head.run("cp %s .", filepath.Join(work, "torch", "ddp.py")).ok()
	return head
}

func needTorch(t *testing.T) {
	onlyInFull(t)
	need(t, "/usr/lib/python3/dist-packages/torch")
}

const (
	withTorch = "PYTHON_EXEC=/usr/bin/python3 rankrun --torch --timeout 200 "
	torchJob  = withTorch + "-H node1:2,node2 "
)

func finishes(ranks int) []string {
	line := func(rank int) string { return fmt.Sprintf("rank %d of %d has finished", rank, ranks) }
	return append(perRank(ranks, line), "step 0")
}

// unshared drops the warning that a rank is denied its CPU, since the lab's hosts share their cores.
const unshared = ` 2>said; status=$?; sed '/WARNING: .* denied/,/shows more/d' said >&2; exit $status`

func TestHealthyTorchJobs(t *testing.T) {
	needTorch(t)
	l := newLab(t)
	head := torchLab(l)
	// The checkpoint follows the last output. It outlasts the first look, and ends before a second one could report.
	head.run(torchJob + "--stall-after 4s ddp.py checkpoint 1" + unshared).ok().prints(finishes(3)...).silent()
	head.run("set -o pipefail; " + torchJob + "--stall-after 4s ddp.py chatty 3000 2>&1 | grep -vc '^step '").
		ok().prints("3")

	// Two jobs that name one port start at once, and each keeps to its own store.
	const both = "export MASTER_PORT=29500; %[1]s & %[1]s && wait $!"
	head.run(both, withTorch+"-H node1:2 --bind-to none ddp.py healthy 20").
		exits(0).prints(append(finishes(2), finishes(2)...)...).says("MASTER_PORT is 29500")

	l.confuseNetworks()
	head.run(torchJob+"ddp.py healthy 20"+unshared).prints(finishes(3)...).fails(0, "docker0")
}

func TestTorchUnderSlurm(t *testing.T) {
	needTorch(t)
	q := newQueue(t, slurm)
	torchLab(q.lab)
	q.run("-N3", withTorch+"ddp.py healthy 20").ok().prints(finishes(3)...).silent()
	q.run("-N3", withTorch+"ddp.py raises 20").exits(1).says("rankrun: rank 2 on node3 ended with .* ValueError")
}

func TestTorchMistakes(t *testing.T) {
	needTorch(t)
	head := torchLab(newLab(t))
	const raised = `rankrun: rank 2 on node2 ended with an uncaught exception: ValueError: a bad sample.*# RAISES`
	for _, c := range []struct {
		name, verdict, culprits string // culprits is "any" if the ranks race
		says                    string
	}{
		{"differs", "unknown", "2", `rank 2 on node2: waiting in gloo.*# DIFFERS.*# OTHERS.*at different places`},
		{"skips", "unknown", "", `ranks 0-2 .* waiting in gloo.*# BACKWARD.*TORCH_DISTRIBUTED_DEBUG`},
		{"sizes", "failed", "any", `collectives do not match.*tensors of different sizes`},
		{"leaves", "failed", "any", `rank 2 had already exited with status 0`},
		{"raises", "failed", "2", raised},
		{"lingers", "failed", "2", raised},
		{"stalls", "straggler", "2", `wait for rank 2, which is sleeping.*# STALLS`},
	} {
		// The stall must be longer than rankrun's wait for the end of a lost peer.
		const script = torchJob + "--stall-after 8s --kill-on stall --grace 0.2 --report r.json ddp.py %s 20 " +
			`>out 2>said; cat r.json; rm r.json; tr -s ' \n' ' ' <said >&2`
		d := head.run(script, c.name).says(c.says).diagnosis()
		d.check(d.Verdict == c.verdict && (c.culprits == "any" || d.Culprits.String() == c.culprits),
			"%s, of %s", c.verdict, c.culprits)
		d.check(!strings.Contains(d.stderr, "MPI_Init"), "no word of MPI_Init")
	}
}

func TestSlowTorchRank(t *testing.T) {
	needTorch(t)
	head := torchLab(newLab(t))
	for _, script := range []string{
		torchJob + "--profile-file p.json ddp.py slow 400 >out && cat p.json",
		torchJob + "ddp.py slow 100000 >out 2>&1 & until grep -qs step out; do sleep 0.2; done; " +
			"rankrun profile --for 8 --json; kill $!; wait",
	} {
		p := head.run("rm -f out; " + script).profile()
		p.check(len(p.WaitedFor) > 0 && p.WaitedFor[0].Ranks.String() == "2", "blame for rank 2")
		// On a busy machine the rank may be denied its CPU too, and then no line is to blame.
		if b := p.WaitedFor[0]; b.Cause == profile.Work {
			line := head.run("sed -n %dp ddp.py", b.Line).stdout
			p.check(strings.Contains(line, "# SLOW"), "the slow line, and not %q", line)
		}
	}
}
