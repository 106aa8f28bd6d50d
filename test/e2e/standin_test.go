package e2e

import "testing"

func TestTorque(t *testing.T) {
	t.Parallel()
	q := newQueue(t, torque)
	q.head.run("mkdir .rankrun-start-1 && touch .rankrun-start-1/key && touch -d yesterday .rankrun-start-1").ok()
	q.wantHellos("-l nodes=3:ppn=2", nodes(3, 2)...)
	q.run("-l nodes=2:ppn=1", "rankrun -n 4 true").fails(1, "qsub -l nodes=2:ppn=2")
	q.root("head").run("touch standin/lose-connection").ok()
	q.run("-l nodes=3", "rankrun hostname").ok().prints(nodes(3, 1)...)
	q.run(q.twoEach, "grep node3 $PBS_NODEFILE >mine; export PBS_NODEFILE=$PWD/mine; rankrun hostname").
		ok().prints("node3", "node3")
	// make leaves signal 32, which is libc's own, ignored.
	q.run(q.twoEach, `rankrun -H node2:1 sh -c 'grep SigIgn /proc/$$/status'`).ok().shows("^SigIgn:\t0+[08]0{7}\n$")
	q.run(q.twoEach, "rankrun -v --fanout 1 true").exits(0).says("node.: linked through node")
	q.root("head").run("sort -u log/tasks").prints("pbsdsh node2", "pbsdsh node3")
	q.wantNothingLeft()
}

func TestOpenPBS(t *testing.T) {
	t.Parallel()
	q := newQueue(t, openPBS)
	q.wantHellos("-l select=2:ncpus=2:mpiprocs=2+1:ncpus=1", "node1", "node1", "node1", "node2", "node2")
	q.run("-l select=2:ncpus=4", "rankrun -n 8 true").
		fails(1, "8 ranks do not fit in 2 slots", "qsub -l select=2:ncpus=4:mpiprocs=4")
	q.root("head").run("sort -u log/tasks; : >log/tasks").prints("pbs_tmrsh node2")
	q.run(q.twoEach, "rankrun -launcher pbs -launcher-exec pbsdsh hostname").ok().prints(nodes(3, 2)...)
	q.root("head").run("sort -u log/tasks").prints("pbsdsh node2", "pbsdsh node3")
	q.wantNothingLeft()
}

func TestLSF(t *testing.T) {
	t.Parallel()
	q := newQueue(t, lsf)
	q.wantHellos(q.twoEach, nodes(3, 2)...)
	q.run("-n 2", "rankrun -n 3 true").fails(1, "bsub -n 3")
	q.run("-n 3 -R 'span[ptile=1]' -R 'affinity[core(1)]'", masks, "").ok().prints(onEachHost("0")...)
	q.root("head").run("sort -u log/tasks").prints("blaunch node2", "blaunch node3")
	q.wantNothingLeft()
}

func TestKeyIsHiddenAndStrangersAreDropped(t *testing.T) {
	t.Parallel()
	q := newQueue(t, torque)
	// While node3 cannot connect, the key lies in its file and the listener is open.
	q.filter("node3", "output", "tcp dport 20000 drop")
	q.start(q.twoEach, "rankrun --ports 20000 hostname", "ls .rankrun*/key && [ $(wc -l </srv/log/tasks) = 2 ]")
	q.root("head").run(`key=$(cat home/.rankrun*/key); [ ${#key} = 64 ] && stat -c %a home/.rankrun*{,/key} &&
		! grep -lsF -f home/.rankrun*/key /proc/[0-9]*/cmdline /proc/[0-9]*/environ`).ok().prints("700", "600")
	q.root("node3").run("(await 60 'test -e home/tried'; nft flush ruleset) >/dev/null 2>&1 &").ok()
	q.root("head").run(`set -e; exec 3<>/dev/tcp/node1/20000 4<>/dev/tcp/node1/20000; echo 'GET / HTTP/1.0' >&4; ` +
		`timeout 20 cat <&4 >/dev/null || [ $? != 124 ]
		python3 -c 'import socket, ssl
context = ssl._create_unverified_context()
try:
    call = context.wrap_socket(socket.create_connection(("node1", 20000)))
    call.send(b"1/node3\n2/node3\n")
    print("answer", call.recv(9))
except OSError:
    print("dropped")'
		touch home/tried; await 60 'test -e home/status'`).ok().prints("dropped")
	q.finish().ok().prints(nodes(3, 2)...).silent()
	q.wantNothingLeft()
}
