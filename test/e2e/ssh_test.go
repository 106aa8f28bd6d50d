package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestHostFile(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.root("head").run("ip addr add fd77::100/64 dev eth0 nodad").ok()
	l.root("node3").run("ip addr add fd77::103/64 dev eth0 nodad").ok()
	const file = `\xef\xbb\xbf# four ways\r\nhead\tslots=1\r\nlab@node1:2 # two\r\n\r\nnode2\r\nnode2\r\n[fd77::103]:1`
	l.user("head").run(`printf '%s' >hosts; rankrun --hostfile hosts sh -c 'echo $PMI_RANK $(hostname)'`, file).
		ok().prints("0 head", "1 node1", "2 node1", "3 node2", "4 node2", "5 node3")
}

// setHosts adds lines to what one host knows of names. Its /etc is read-only, so a copy is mounted in place.
func (l lab) setHosts(host, lines string) {
	l.t.Helper()
	l.root(host).run(`{ printf '%s\n'; cat /etc/hosts; } >/run/hosts && mount --bind /run/hosts /etc/hosts`, lines).ok()
}

func TestNamesOfHosts(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.setHosts("head", `10.77.0.101 w.1.x\n10.77.0.102 w.2.x`)
	const job = "rankrun -H %s sh -c 'echo $(hostname) $MPI_LOCALNRANKS'"
	l.user("head").run(job, "w.1.x,w.2.x").ok().prints("node1 1", "node2 1")
	l.user("head").run(job, "w.1.x,node1,10.77.0.101").ok().prints("node1 3", "node1 3", "node1 3")
	l.user("head").run(job, "head,localhost,10.77.0.100,127.0.0.1 -launcher-exec false").
		ok().prints("head 4", "head 4", "head 4", "head 4")
}

func TestOwnNameThatResolvesBadly(t *testing.T) {
	t.Parallel()
	l, hello := newLab(t, "--isolate"), build(t, rig.DebianOpenMPI, "hello.c")
	l.setHosts("head", "127.0.1.1 head")
	l.setHosts("node1", "127.0.1.1 node1")
	l.user("head").run("rankrun -H head,node1 %s", hello).ok().prints(greetings("head", "node1")...)
	l.root("head").run("hostname nameless").ok()
	l.user("head").run("rankrun -launcher-exec false -H nameless:2 %s", hello).
		ok().prints(greetings("nameless", "nameless")...)
	l.user("head").run("rankrun -H nameless,node1 %s", hello).ok().prints(greetings("nameless", "node1")...)
}

func (l lab) filter(host, hook, rule string) {
	l.t.Helper()
	const script = "%s 'add table inet t; add chain inet t c { type filter hook %s priority 0; }; add rule inet t c %s'"
	l.root(host).run(script, need(l.t, "/usr/sbin/nft"), hook, rule).ok()
}

func TestSSHFailsInBoundedTime(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	head := l.user("head")
	l.filter("node2", "input", "tcp dport 22 reject with tcp reset")
	head.run("rankrun -H node1,node2 echo ran").
		fails(1, "cannot start on node2, while logging in", "Connection refused").prints()
	l.filter("node3", "input", "tcp dport 22 drop")
	head.run("rankrun --start-timeout 3s -H node3 true").
		fails(1, "cannot start on node3, while logging in", "timed out|no answer")

	// With these options ssh would ask on the terminal whether to trust the host.
	const asks = "-mca plm_rsh_args '-o BatchMode=no -o GlobalKnownHostsFile=/dev/null'"
	onTerminal(head, ":", "rankrun "+asks+" -H node1 true").
		exits(1).shows("cannot start on node1, while logging in", "Host key verification failed")

	head.run("echo 'echo loading modules; sleep 600' >.bashrc; rankrun --start-timeout 3s -H node1 true").
		fails(1, "cannot start on node1, while logging in: no answer through ssh in 3 s", "loading modules")
	head.run("rm .bashrc .ssh/authorized_keys; rankrun -H node1 true").
		fails(1, "cannot start on node1, while logging in", "Permission denied")
	head.run("rankrun -launcher-exec absent -H node1 true").fails(1, "the remote shell absent was not found")
}

func TestBareRemoteHost(t *testing.T) {
	t.Parallel()
	l, hello := newLab(t, "--isolate"), build(t, rig.DebianOpenMPI, "hello.c")
	// Only head sees its own /tmp.
	const script = `echo 'echo Welcome; echo warning >&2; printf "no newline"; PATH=' >.bashrc
		cp $(command -v rankrun) /tmp && /tmp/rankrun -v -H node1,node2 %s; status=$?; rm /tmp/rankrun; exit $status`
	l.user("head").run(script, hello).
		exits(0).prints(greetings("node1", "node2")...).says("node1: sending rankrun", "node2: sending rankrun")
	l.wantNoFiles()
}

func TestAnotherProgramAtTheSamePath(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.user("node1").run("cp /bin/echo /tmp/rankrun").ok()
	l.root("node1").run("mount -o remount,noexec /tmp").ok()
	l.user("node2").run("cp /bin/echo /tmp/rankrun").ok()
	l.user("head").run("cp $(command -v rankrun) /tmp && /tmp/rankrun -H node1,node2 hostname").
		ok().prints("node1", "node2")
}

func TestOnlySSHFromTheFirstHostIsOpen(t *testing.T) {
	t.Parallel()
	l := newLab(t, "--isolate")
	l.filter("head", "input", "iifname != lo tcp flags == syn drop")
	for _, node := range []string{"node1", "node2", "node3"} {
		l.filter(node, "output", "tcp dport 22 drop")
	}
	hello := build(t, rig.DebianOpenMPI, "hello.c")
	l.user("head").run("rankrun -H node1,node2,node3 %s", hello).ok().prints(greetings("node1", "node2", "node3")...)
}

func TestChoiceOfRemoteShell(t *testing.T) {
	t.Parallel()
	head := newLab(t).user("head")
	head.run(`printf '#!/bin/sh\necho "$@" >used; exec ssh "$@"\n' >myssh; chmod +x myssh`).ok()
	for options, line := range map[string]string{
		"-mca plm_rsh_agent ./myssh -mca plm_rsh_args -x -mca plm_rsh_no_tree_spawn 1": "-x node1 /bin/sh",
		"-bootstrap ssh -bootstrap-exec ./myssh":                                       "node1 /bin/sh",
	} {
		head.run("rm -f used; rankrun %s -H node1 hostname && cat used", options).ok().prints("node1", line)
	}
}

func TestSlowStartShowsProgress(t *testing.T) {
	t.Parallel()
	head := newLab(t).user("head")
	head.run(`echo '[ $(hostname) != node2 ] || sleep 3' >.bashrc`).ok()
	onTerminal(head, ":", "rankrun -H node1,node2 true").
		exits(0).shows(`1 of 2 hosts ready after \d+ s; waiting for node2 \(logging in\)`)
	head.run("rankrun -H node1,node2 true").ok().silent()
}

func TestLateTextFromBashrc(t *testing.T) {
	t.Parallel()
	newLab(t).user("head").run(`echo '(await 60 "test -e ready"; echo "1 new message"; touch said) &' | ` +
		`sed "s|await|$(command -v await)|" >.bashrc
		rankrun -H node1 sh -c 'sleep 0.3; touch ready; await 60 "test -e said"; echo ok'`).ok().prints("ok")
}

func TestHostWithoutTheDirectory(t *testing.T) {
	t.Parallel()
	newLab(t).user("head").run("mkdir /tmp/own; cd /tmp/own; rankrun -H head,node1 pwd").
		exits(0).prints("/tmp/own", "/srv/home").
		says("node1 has no directory /tmp/own, so its ranks start in /srv/home")
}
