package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// wantCounts checks the ranks of hello on each host, in whatever order Grid Engine has picked the hosts.
func (q queue) wantCounts(options string, counts ...int) {
	q.t.Helper()
	script, total := "set -o pipefail", 0
	for _, count := range counts {
		total += count
	}
	var lines []string
	for _, name := range someLibraries() {
		script += " && rankrun " + build(q.t, name, "hello.c") + byHost
		lines = append(lines, fmt.Sprint("sum ", total*(total-1)/2))
		for _, count := range counts {
			lines = append(lines, fmt.Sprint("node ", count))
		}
	}
	r := q.run(options, "{ "+script+"; } >counts && sed 's/^node[0-9]*:/node/' counts")
	r.ok().prints(lines...).silent()
}

func TestGridEngineShapes(t *testing.T) {
	each(t, []string{"FALSE", "TRUE"}, func(t *testing.T, isFirstTask string) {
		q := newQueue(t, sge)
		q.root("head").run("qconf -mattr pe job_is_first_task %s mpi fill", isFirstTask).exits(0)
		q.wantCounts("-pe mpi 7", 3, 2, 2)
		q.wantCounts("-pe mpi 3", 1, 1, 1)
		q.wantCounts("-pe fill 6", 4, 2)
		q.wantNothingLeft()
	})
}

func TestHostInTwoQueues(t *testing.T) {
	t.Parallel()
	q := newQueue(t, sge, "-s", "2")
	const script = `qconf -sq all.q | sed 's/all\.q/extra.q/' >/run/q && qconf -Aq /run/q && await 60 '! qselect -qs u'`
	q.root("head").run(script).exits(0)
	q.wantCounts("-pe mpi 11", 4, 4, 3)
	q.run("-pe mpi 11", "wc -l <$PE_HOSTFILE; rankrun -n 12 true").
		prints("6").fails(1, "12 ranks do not fit in 11 slots", "qsub -pe mpi 12")
}

func TestGridEngineRefusesTasks(t *testing.T) {
	t.Parallel()
	q := newQueue(t, sge)
	q.root("head").run("qconf -mattr pe control_slaves FALSE mpi").exits(0)
	q.run("-pe mpi 3", "rankrun true").
		fails(1, "cannot start on node.: qrsh exited with status 1", "didn't accept task", "control_slaves TRUE")
	q.wantNothingLeft()
}

// masks prints, for each host, the CPUs of its ranks.
const masks = `rankrun %s sh -c 'echo $(hostname) $(cpus)' | sort | ` +
	`awk '{ cpus[$1] = cpus[$1] " " $3 } END { for (h in cpus) print "cpus" cpus[h] }'`

// onEachHost returns what masks prints for three hosts whose ranks have these CPUs.
func onEachHost(cpus ...string) []string {
	return slices.Repeat([]string{"cpus " + strings.Join(cpus, " ")}, 3)
}

func TestGridEngineBinding(t *testing.T) {
	each(t, []string{"set", "env", "pe"}, func(t *testing.T, mode string) {
		q := newQueue(t, sge, "-s", "2")
		q.head.keepsSharingWarning = true
		cores := decode[machine](q.head.run("rankrun topo --json")).Cores
		own, shared := onEachHost(cores[0], cores[1]), onEachHost(cores[0], cores[0])
		q.run("-pe mpi 3 -binding "+mode+" linear:1", masks, "").ok().prints(onEachHost(cores[0])...)
		r := q.run("-pe mpi 6 -binding "+mode+" linear:1", masks+"; "+masks, "", "--bind-to core")
		if mode == "pe" {
			r.prints(shared...).
				says(`2 ranks on node. share 1 core`, "there is room for 3", "qsub -pe mpi 6 -binding pe linear:2").
				asIn(situations, "shared core, pe")
			q.run("-pe mpi 6 -binding pe linear:2", masks, "").ok().prints(own...)
		} else {
			r.ok().prints(slices.Concat(own, own)...)
			q.run("-pe mpi 6 -binding "+mode+" linear:1", "rankrun plan").ok().asIn(situations, "shared core")
		}
		q.wantNothingLeft()
	})
}

func TestSharedCoreWithMPI(t *testing.T) {
	t.Parallel()
	q := newQueue(t, sge, "-s", "2")
	q.head.keepsSharingWarning = true
	q.root("head").run("qconf -mattr pe job_is_first_task TRUE mpi").exits(0)
	for _, name := range someLibraries() {
		mask := build(t, name, "mask.c")
		const script = "rankrun %s | sort | cut -d: -f2 | xargs -d'\\n' -n2 sh -c '[ \"$0\" != \"$1\" ] && echo apart'"
		q.run("-pe mpi 6 -binding set linear:1", script, mask).ok().prints("apart", "apart", "apart")
	}
}

func TestNoFurtherCoreCanBeDrawn(t *testing.T) {
	t.Parallel()
	q := newQueue(t, sge)
	q.head.keepsSharingWarning = true
	// Another job has all of node1's cores but one.
	cores := decode[machine](q.head.run("rankrun topo --json")).Cores
	const script = `qsub -o /dev/null -j y -q all.q@node1 -binding linear:%d -N other -b y 'touch held; ` +
		`sleep 600' && await 60 'test -e held'`
	q.head.run(script, len(cores)-1).exits(0)
	last := cores[len(cores)-1]
	q.run("-pe fill 2 -q all.q@node1 -binding set linear:1", "rankrun cpus").
		prints("0 "+last, "1 "+last).
		fails(0, "2 ranks on node1 share 1 core", "granted 1 core there for 2 slots",
			"qsub -pe fill 2 -binding set linear:2")
}

func TestGridEngineSuspendsAndWarns(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, sge)
	q.startWarnedJob("-notify")
	q.signal("qmod -sj $id")
	const script = "await 30 '[ $(ps -o state= -p $(cat job.pid)) = T ]' && sleep 5 && qmod -usj $id && " +
		"await 30 '[ $(ps -o state= -p $(cat job.pid)) != T ]' && sleep 3 && touch go"
	q.act("head", script)
	q.finish().ok().prints(eachRank("USR1", "saved")...)

	q.head.run("rm go").ok()
	q.startWarnedJob("-notify")
	q.signal("qdel $id")
	// Grid Engine itself sends most processes two.
	q.head.run("sort out | uniq -c | awk '$1 <= 2 { print $2, $3 }'").prints(eachRank("USR2")...)
	q.finish()
	q.root("head").run("await 30 '! pgrep -u lab >/dev/null'").ok()
}

func TestGridEngineTasksStartEachOther(t *testing.T) {
	t.Parallel()
	q := newQueue(t, sge, "-n", "4")
	q.run("-pe mpi 4", "rankrun -v --fanout 1 %s"+byHost, build(t, rig.DebianOpenMPI, "hello.c")).
		prints("node1: 1", "node2: 1", "node3: 1", "node4: 1", "sum 6").
		says(`(?s)linked through node.*linked through node`)
	q.wantNothingLeft()
}

func TestFortyRanksUnderGridEngine(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		q := newQueue(t, sge, "-n", "5", "-s", "8")
		for range *repeat {
			hello := build(t, name, "hello.c")
			q.run("-pe mpi 40", "rankrun %s"+byHost, hello).
				ok().prints("node1: 8", "node2: 8", "node3: 8", "node4: 8", "node5: 8", "sum 780")
		}
		q.wantNothingLeft()
	})
}

func TestSeveralRunsInOneGridEngineJob(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, sge, "-s", "2")
	q.run("-pe mpi 6", "for i in 1 2 3 4; do rankrun -n 1 sh -c 'echo ran; sleep 3' & done; wait").
		ok().prints("ran", "ran", "ran", "ran")
	const second = "other=$(sed -n '2s/ .*//p' $PE_HOSTFILE); rm -f up go; " +
		"rankrun -H $other%s sh -c 'cpus; touch up; await 60 \"test -e go\"' & await 60 'test -e up'; " +
		"rankrun -H $other cpus; touch go; wait"
	cores := decode[machine](q.head.run("rankrun topo --json")).Cores
	q.run("-pe mpi 6 -binding set linear:1", second, "").ok().prints("0 "+cores[0], "0 "+cores[1])
	if len(cores) == 2 {
		q.run("-pe mpi 6 -binding set linear:1", second, ":2").fails(0, "too few free cores for -binding on node")
	}
	q.run("-pe mpi 6", "echo node2 slots=4 >hosts; rankrun --hostfile hosts -n 4 true").
		fails(1, "The allocation has 4 more slots on other hosts")
	q.run("", "rankrun echo ran; rankrun -n 2 true").
		prints("ran").fails(1, "2 ranks do not fit in 1 slot", "qsub -pe PE 2")
	q.wantNothingLeft()
}
