package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// These healthy jobs need more than TestHealthyJobsThatLookHung gives: a library of their own, or a slow network.

func TestLibrarysThreadAndCleanUpAreNoProof(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		tool := build(t, name, "harm/clean_up_library.c", "-shared", "-fPIC")
		here(t).watched("-n 3 "+build(t, name, "harm/clean_up_library.c", "-DPROGRAM", tool), "test -s answers").
			prints("right")
	})
}

func TestIntercommunicatorsFromTwoThreadsDrawNoWarning(t *testing.T) {
	t.Parallel()
	twoBridges := build(t, rig.DebianOpenMPI, "harm/two_bridges.c")
	here(t).watched("--bind-to none -n 2 "+twoBridges, "test -s answers").prints("right")
}

// inBackground starts a job on the lab's first host, and returns a function that waits for its end.
func (l lab) inBackground(job string) (finish func() result) {
	l.t.Helper()
	const script = "(rankrun --timeout 120 --kill-on deadlock %s >out 2>said; " +
		"echo $? >status) </dev/null >/dev/null 2>&1 &"
	l.user("head").run(script, job).ok()
	return func() result {
		l.t.Helper()
		return l.user("head").run("await 130 'test -s status'; cat out; cat said >&2; exit $(cat status)")
	}
}

func TestPauseOfTheNetworkIsNoProof(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	finish := l.inBackground("-H node1,node2 " + build(t, rig.DebianOpenMPI, "harm/eager_exchange.c"))
	l.user("head").run("await 60 '[ $(grep -c ready out) = 2 ]'").ok()
	l.root("node2").run(`nft 'add table ip t; add chain ip t i { type filter hook input priority 0; }; ` +
		`add rule ip t i ip saddr 10.77.0.101 drop' &&
		touch /srv/home/go && sleep 6 && nft delete table ip t`).ok()
	finish().ok().prints("ready", "ready", "right")
}

func TestLongTransferBesideAWildcardIsNoProof(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.root("node2").run("tc qdisc add dev eth0 root tbf rate 20mbit burst 64k latency 1s").ok()
	l.inBackground("-H node1,node2,node3 " + build(t, rig.DebianOpenMPI, "harm/long_transfer.c"))().ok().prints("right")
}

// A send of 128 KiB might be buffered, so this proof rests on the network's being seen to be idle.
func TestSendsAcrossAnIdleNetworkAreProven(t *testing.T) {
	t.Parallel()
	const script = `sed 's/n \*= LARGE/n *= 32768/' %s/hangs/growing.c >growing.c && ` +
		`mpicc.openmpi -I%[1]s/hangs -o growing growing.c &&
		rankrun %s -H node1,node2 ./growing; cat r.json`
	newLab(t).user("head").run(script, work, proving).says("128 KiB").diagnosis().is("deadlock, proven", "0-1")
}
