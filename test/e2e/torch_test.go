package e2e

import (
	"testing"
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
