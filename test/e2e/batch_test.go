package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// The schedulers, by their names in test/lab/cluster. The first three are real.
const (
	sge, slurm, oar            = "sge", "slurm", "oar"
	torque, openPBS, lsf, flux = "torque", "openpbs", "lsf", "flux"
)

// allSchedulers leaves OAR and Flux to the full run. Otherwise each has one test of its own.
func allSchedulers() []string {
	if *full {
		return []string{sge, slurm, torque, openPBS, lsf, oar, flux}
	}
	return []string{sge, slurm, torque, openPBS, lsf}
}

// commands are how a user deals with one scheduler.
type commands struct {
	submit        string // takes options, and prints the job's id
	alive, cancel string // take $id
	twoEach       string // the options for two slots on each of three nodes
}

func commandsOf(scheduler string) commands {
	return map[string]commands{
		sge: {"qsub -terse -j y -o log %s job", "qstat -j $id", "qdel $id", "-pe mpi 6"},
		slurm: {
			"sbatch --parsable -o log %s job", "squeue -hj $id | grep .", "scancel $id", "-N3 --ntasks-per-node=2",
		},
		torque:  {"qsub -o log %s job", "qstat $id", "qdel $id", "-l nodes=3:ppn=2"},
		openPBS: {"qsub -o log %s job", "qstat $id", "qdel $id", "-l select=3:ncpus=2:mpiprocs=2"},
		lsf:     {"bsub -o log %s job", "bjobs $id", "bkill $id", "-n 6 -R 'span[ptile=2]'"},
		flux:    {"flux batch -o log %s job", "flux jobs $id | grep RUN", "flux cancel $id", "-N3 -n6"},
		oar: {
			"oarsub -O log -E log %s ./job | sed -n s/^OAR_JOB_ID=//p", "oarstat -sj $id | grep -vE 'Terminated|Error'",
			"oardel $id", "-l /nodes=3/core=2",
		},
	}[scheduler]
}

// A queue is a lab with a scheduler, and with no ssh server unless its options ask for one.
type queue struct {
	lab
	commands
	head shell
}

var standIn = sync.OnceValues(func() (string, error) { return rig.BuildStandIn(work) })

func newQueue(t *testing.T, scheduler string, options ...string) queue {
	t.Helper()
	switch scheduler {
	case sge:
		need(t, "/usr/lib/gridengine/sge_qmaster")
	case slurm:
		need(t, "/usr/sbin/slurmctld")
	case oar:
		need(t, "/usr/sbin/Almighty")
	default:
		path, err := standIn()
		if err != nil {
			t.Fatal(err)
		}
		options = append(options, "--stand-in", path)
	}
	l := startLab(t, append(options, scheduler)...)
	return queue{l, commandsOf(scheduler), l.user("head")}
}

// start submits a script, and returns once the shell command ready succeeds.
// The script's shell outlasts warning signals.
func (q queue) start(options, script, ready string) {
	q.t.Helper()
	q.head.run(`rm -f log status pids ready.*; : >out; : >err; cat >job <<'END'
#!/bin/bash
PATH=%s:$PATH; cd; trap : INT TERM USR1 USR2
{
%s
} >out 2>err
echo $? >~/status
END
		chmod +x job; %s >id && await 90 %s || { cat log err >&2; exit 1; }`,
		work, script, fmt.Sprintf(q.submit, options), quote(ready)).exits(0)
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// act runs a command as root, with the job's $id.
func (q queue) act(host, command string) {
	q.t.Helper()
	q.root(host).run("cd home; export id=$(cat id); " + command).exits(0)
}

// finish waits for the job's end, and returns what its script did. The status is 255 if the script was killed.
func (q queue) finish() result {
	q.t.Helper()
	const script = "export id=$(cat id); await 100 %s; cat out; cat err log >&2; " +
		"exit $(cat status 2>/dev/null || echo 255)"
	return q.head.run(script, quote("! { "+q.alive+"; } >/dev/null"))
}

func (q queue) run(options, script string, values ...any) result {
	q.t.Helper()
	if len(values) > 0 {
		script = fmt.Sprintf(script, values...)
	}
	q.start(options, script, "true")
	r := q.finish()
	r.script = options + "\n" + script
	return r
}

// wantHellos checks that a job with no options has its ranks on hosts.
func (q queue) wantHellos(options string, hosts ...string) {
	q.t.Helper()
	script := "true"
	var lines []string
	for _, name := range someLibraries() {
		script += " && rankrun " + build(q.t, name, "hello.c")
		lines = append(lines, greetings(hosts...)...)
	}
	q.run(options, script).ok().prints(lines...).silent()
}

// byHost is a command that prints the number of ranks on each host, for a scheduler that picks hosts in any order.
const byHost = " | awk '{ n[$6]++; sums[$8] } END { for (h in n) print h, n[h]; for (s in sums) print \"sum\", s }'"

// startHungJob starts two ranks on each host that wait for ever, with orphans in sessions of their own.
func (q queue) startHungJob(options string) {
	q.t.Helper()
	fault := build(q.t, rig.DebianOpenMPI, "fault.c")
	q.start(q.twoEach, "BLANK='env -i' rankrun "+options+" stubborn "+fault+" hang",
		"grep -q words out && [ $(wc -l <pids) = 12 ]")
}

func TestDeletedJobLeavesNothing(t *testing.T) {
	each(t, allSchedulers(), func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.startHungJob("--grace 0.5") // the stand-in for LSF waits a tenth as long as LSF does
		q.head.run("export id=$(cat id); " + q.cancel).exits(0)
		q.finish()
		q.root("head").run("await 30 '! pgrep -u lab >/dev/null' || { ps -fu lab; exit 1; }").ok()
		// A scheduler that kills all of a host's processes at once leaves nobody to remove their files.
		q.run(q.twoEach, "rankrun true").ok()
		q.wantNothingLeft()
	})
}

func TestAllocationIsUsed(t *testing.T) {
	each(t, allSchedulers(), func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.run(q.twoEach,
			`export MINE=yes; umask 027; mkdir -p sub; cd sub; `+
				`echo typed | rankrun sh -c 'echo $(hostname) $MINE $(umask) $PWD $(cat)' | `+
				`sed 's/node. \(.*typed\)/first \1/' |
				grep -v "^$(hostname) " | sed 's/^node./other/' | sort | uniq -c | xargs -L1
			echo node3.lab.test:1 >machines; echo node2 >>machines; `+
				`rankrun -machinefile machines hostname | sort | xargs
			rankrun -H head true; echo $?`).
			prints("1 first yes 0027 /srv/home/sub typed", "4 other yes 0027 /srv/home/sub", "node2 node2 node3", "2").
			fails(0, "--host names head, which is not in the .* allocation")
		q.wantNothingLeft()
	})
}

func TestHostsThatCannotSeeRankrun(t *testing.T) {
	each(t, allSchedulers(), func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.run(q.twoEach, "cp $(command -v rankrun) /tmp && /tmp/rankrun -N 1 hostname; rm /tmp/rankrun").
			ok().prints(nodes(3, 1)...).silent()
		q.wantNothingLeft()
	})
}

func TestSchedulerCanBeTurnedOff(t *testing.T) {
	off := map[string]string{
		sge: "-mca plm_rsh_disable_qrsh 1", slurm: "-mca plm ^slurm", torque: "-mca plm ^tm", lsf: "-launcher ssh",
	}
	each(t, []string{sge, slurm, torque, lsf}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler, "ssh")
		const logins = `rankrun %s sh -c 'echo ${SSH_CONNECTION:+ssh}' | grep -c ssh`
		q.run(q.twoEach, logins+";"+logins, "", off[scheduler]).ok().shows(`^0\n4\n$`)
	})
}

func TestFaultsInABatchJob(t *testing.T) {
	const victim = "$(cat agent.5)" // the last host is not the script's
	faults := map[string]string{
		"killed agent": "kill -9 " + victim,
		"killed guard": "kill -9 $(ps -o ppid= -p " + victim + ")",
		"cut link":     "ip link set eth0 down; await 60 'test -e status'; ip link set eth0 up",
	}
	schedulers := []string{sge, slurm, torque}
	if *full {
		schedulers = allSchedulers()
	}
	each(t, schedulers, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		for fault, command := range faults {
			t.Log(fault)
			q.startHungJob("--link-timeout 3s")
			host := strings.TrimSpace(q.root("head").run("nsenter -u -t $(cat home/agent.5) hostname").ok().stdout)
			q.act(host, command+"; await 60 'test -e status && all-gone'")
			q.finish().fails(1, "lost "+host)
			q.wantNothingLeft()
		}
	})
}

func TestCallBackIsBlocked(t *testing.T) {
	each(t, []string{sge, slurm, torque}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		for _, host := range nodes(3, 1) {
			q.filter(host, "input", "tcp dport 20000 drop")
		}
		const script = "rankrun --ports 20001-20005 -N 1 echo ran && rankrun --start-timeout 5s --ports 20000 echo ran"
		q.run(q.twoEach, script).prints("ran", "ran", "ran").exits(1).
			says("rankrun: cannot start on node", "cannot call back: 10.77.0.10.:20000: no answer", "--ports")
		q.wantNothingLeft()
	})
}

// warned runs ranks that print each warning signal that they get. After TERM they take a while to save their work.
const warned = "rankrun --grace 0.1 --link-timeout 2s warnings"

func (q queue) startWarnedJob(options string) {
	q.t.Helper()
	q.start(q.twoEach+" "+options, warned+" & job=$!; echo $job >job.pid; while wait $job; status=$?; "+
		"kill -0 $job 2>/dev/null; do :; done; (exit $status)",
		"[ $(ls ready.* | wc -l) = 6 ]")
}

func eachRank(what ...string) (lines []string) {
	for _, word := range what {
		lines = append(lines, perRank(6, func(rank int) string { return fmt.Sprint(rank, " ", word) })...)
	}
	return lines
}

// signal runs a command that should bring each rank one more line, and leaves time for a duplicate to show.
func (q queue) signal(command string) {
	q.t.Helper()
	q.act("head", "want=$(($(wc -l <out) + 6)); "+command+" && await 30 \"[ \\$(wc -l <out) -ge $want ]\" && sleep 1.5")
}

func TestSignalsToRankrunInABatchJob(t *testing.T) {
	each(t, []string{sge, slurm, openPBS}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.startWarnedJob("")
		q.signal("kill -USR1 $(cat job.pid)")
		q.signal("kill -USR2 $(cat job.pid)")
		q.act("head", "kill -TERM $(cat job.pid)")
		q.finish().fails(143, "rankrun received SIGTERM").prints(eachRank("USR1", "USR2", "TERM", "saved")...)
		q.wantNothingLeft()
	})
}

func TestDeletedJobMayCheckpoint(t *testing.T) {
	each(t, []string{slurm, openPBS}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.startWarnedJob("")
		q.head.run("export id=$(cat id); " + q.cancel).exits(0)
		q.finish().prints(eachRank("TERM", "saved")...).says("ended the job, because .* received SIGTERM")
		q.wantNothingLeft()
	})
}

func TestTaskThatNeverStarts(t *testing.T) {
	daemons := map[string]string{sge: "sge_execd", slurm: "slurmd", torque: "standind"}
	each(t, []string{sge, slurm, torque}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		const script = "hostname >ready.0; await 60 'test -e go'; rankrun --start-timeout 4s echo ran"
		q.start(q.twoEach, script, "test -s ready.0")
		host := strings.TrimSpace(q.head.run("seq -f node%g 3 | grep -vf ready.0 | tail -1").ok().stdout)
		q.act(host, "pid=$(pgrep -x "+daemons[scheduler]+" --ns $$ --nslist uts); kill -STOP $pid; touch go; "+
			"await 60 'test -e status'; ended=$?; kill -CONT $pid; exit $ended")
		q.finish().prints().fails(1, "cannot start on "+host+": no answer through .* in 4 s")
		q.wantNothingLeft()
	})
}
