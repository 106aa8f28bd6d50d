package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// sevenHosts makes a tree that is two levels deep.
const sevenHosts = "--fanout 2 -H head,node1,node2,node3,node4,node5,node6"

// linksOfTheJob prints the number of ssh and TCP links that the process $job has.
const linksOfTheJob = `echo $(pgrep -cx -P $job ssh) ssh $(ss -Htnp | grep -c "pid=$job,") tcp`

// wantTreeWorks runs wire-up, input and output through relays, and returns what the first host holds meanwhile.
func (l lab) wantTreeWorks(options string) result {
	l.t.Helper()
	head := l.user("head")
	for _, name := range someLibraries() {
		hello := build(l.t, name, "hello.c")
		head.run("rankrun %s %s %s", options, sevenHosts, hello).
			ok().prints(greetings(append([]string{"head"}, nodes(6, 1)...)...)...)
	}
	const script = "seq 300000 >sent; " +
		"rankrun %s %s --stdin all -l cat <sent | grep -F '[6]' | cut -d' ' -f2 | cmp - sent"
	head.run(script, options, sevenHosts).ok()
	defer l.wantNothingLeft()
	return head.run(`rankrun -v %s %s sh -c 'echo >>ready; await 60 "test -e go"' & job=$!
		await 60 '[ $(wc -l <ready) = 7 ]' && %s && touch go && wait $job`, options, sevenHosts, linksOfTheJob).exits(0)
}

func TestHostsStartEachOther(t *testing.T) {
	t.Parallel()
	newLab(t, "-n", "6").wantTreeWorks("").prints("2 ssh 0 tcp").says(`(?s)(linked through node.*){4}`)
}

func TestHostsThatCannotStartEachOtherStillRelay(t *testing.T) {
	t.Parallel()
	l := newLab(t, "-n", "6")
	for _, host := range nodes(6, 1) {
		l.filter(host, "output", "tcp dport 22 reject with tcp reset")
	}
	l.wantTreeWorks("").says(`node. cannot start node., so the first host does`, `(?s)(linked through node.*){4}`)
}

func TestHostsThatCannotCallEachOther(t *testing.T) {
	t.Parallel()
	l := newLab(t, "-n", "6")
	for _, host := range nodes(6, 1) {
		l.filter(host, "input", "tcp dport 20000 drop")
	}
	l.user("head").run("rankrun -v --ports 20000 -mca plm_rsh_no_tree_spawn 1 %s hostname", sevenHosts).
		exits(0).prints(append(nodes(6, 1), "head")...).
		says("cannot call node., so it keeps its link to the first host")
}

func TestFaultsInATree(t *testing.T) {
	const killAll = "pkill -9 -u lab --ns $BASHPID --nslist uts"
	faults := map[string][2]string{ // in a chain, node2 relays for node3
		"dead relay":   {"node2", killAll},
		"dead leaf":    {"node3", killAll},
		"cut relay":    {"node2", "ip link set eth0 down"},
		"cut leaf":     {"node3", "ip link set eth0 down"},
		"killed agent": {"node2", "kill -9 $(cat agent.1)"},
	}
	each(t, slices.Collect(maps.Keys(faults)), func(t *testing.T, fault string) {
		l, host := newLab(t), faults[fault][0]
		const script = `cd home; (await 60 'grep -q words out && [ $(wc -l <pids) = 6 ]'; %s) >/dev/null 2>&1 &`
		l.root(host).run(script, faults[fault][1]).ok()
		l.user("head").run("rankrun --fanout 1 --link-timeout 3s -H node1,node2,node3 stubborn %s hang >out",
			build(t, rig.DebianOpenMPI, "fault.c")).
			fails(1, "lost "+host)
		l.root(host).run("ip link set eth0 up").ok()
		if strings.HasPrefix(fault, "dead") { // A host that had really died would have lost these files.
			l.root(host).run("rm -r /dev/shm/* /tmp/*").ok()
		}
		l.root("head").run("await 10 '! pgrep -u lab -x \"sleep|fault.*\" >/dev/null'").ok()
		l.user("head").run("await 30 '! pgrep -x rankrun >/dev/null'").ok()
		l.wantNoFiles()
	})
}

func TestManyHosts(t *testing.T) {
	onlyInFull(t)
	l := newLab(t, "-n", "32")
	head := l.user("head")
	head.limit *= 3
	for _, name := range []string{rig.DebianOpenMPI, rig.DebianMPICH} {
		for range *repeat {
			hello := build(t, name, "hello.c")
			head.run("seq -f node%%g:4 32 >hosts; rankrun --hostfile hosts %s", hello).
				ok().prints(greetings(nodes(32, 4)...)...)
		}
	}
	l.wantNothingLeft()
}
