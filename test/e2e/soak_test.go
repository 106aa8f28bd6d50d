package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	soakJobs = flag.Int("soak", len(mishaps()), "how many jobs TestSoak runs")
	soakSeed = flag.Uint64("seed", 1, "the seed of TestSoak, and the first of TestGeneratedPrograms")
)

// A mishap is a fault that is injected into a job. Its scripts run as root on the victim's host, in the job's
// directory. There $victim is a rank, $rank its pid, $agent its agent's and $job the launcher's. If the job is to
// survive, with status 0, it is then asked to end.
type mishap struct {
	name          string
	status        int
	says          string // a pattern for stderr
	before, after string // scripts that run before the job's start and after its end
	inject        string // the script that causes the fault
	options       string
	sink          string // where stdout goes, instead of the file "out"
	early         bool   // the fault comes at any moment of the start
	atLauncher    bool   // the scripts run on the first host
	remote        bool   // the victim is not on the first host
	loss          loss
}

// A loss is whose last lines a mishap may cost.
type loss int

const (
	lossNone   loss = iota
	lossVictim      // those of the victim's host, and of the hosts that it relays for
	lossAny
)

func mishaps() []mishap {
	signal := func(name string, status int, early bool) mishap {
		title := name + " to rankrun"
		if early {
			title += ", early"
		}
		return mishap{name: title, status: status, inject: "kill -" + name + " $job", atLauncher: true, early: early}
	}
	const (
		fill = "mount -t tmpfs -o size=%s tmpfs %s"
		cut  = "ip link set eth0 down"
		mend = "ip link set eth0 up; ip neigh flush all"
	)
	return []mishap{
		{name: "nothing", inject: "true"},
		{name: "rank killed", status: 137, says: "rank $victim on .* SIGKILL", inject: "kill -KILL $rank"},
		{name: "rank terminated", status: 143, says: "rank $victim on .* SIGTERM", inject: "kill -TERM $rank"},
		{name: "rank exits", status: 7, says: "rank $victim on .* status 7", inject: "echo exit 7 >order.$victim"},
		{
			name: "rank aborts", status: 42, says: "rank $victim on .* (code|status) 42",
			inject: "echo abort 42 >order.$victim",
		},
		{name: "rank paused", inject: "kill -STOP $rank; sleep 0.5; kill -CONT $rank"},
		{name: "agent killed", status: 1, says: "lost", inject: "kill -KILL $agent", loss: lossVictim},
		signal("INT", 130, false), signal("TERM", 143, false), signal("HUP", 129, false), signal("TERM", 143, true),
		{name: "KILL to rankrun", status: 137, inject: "kill -KILL $job", atLauncher: true, loss: lossAny},
		{
			name: "KILL to rankrun, early", status: 137, inject: "kill -KILL $job", atLauncher: true, early: true,
			loss: lossAny,
		},
		{
			name: "warned and suspended", inject: "kill -USR1 $job; kill -TSTP $job; sleep 0.5; kill -CONT $job",
			atLauncher: true,
		},
		{
			name: "link cut", status: 1, says: "lost", options: "--link-timeout 3s", inject: cut, after: mend,
			remote: true, loss: lossVictim,
		},
		{name: "link flaps", inject: cut + "; sleep 0.3; " + mend, remote: true},
		{name: "pipe closed", status: 141, says: "has gone", sink: "| { head -c 3000 >out; }", loss: lossAny},
		{
			name: "output disk full", status: 1, says: "no space left",
			before:     "mkdir small; " + fmt.Sprintf(fill, "8k", "small"),
			sink:       ">small/out",
			after:      "cp small/out .; umount small",
			atLauncher: true, loss: lossAny,
		},
		{
			name: "temp directory full", before: fmt.Sprintf(fill, "4k", "/tmp") + "; ! cat /dev/zero >/tmp/full",
			inject: "true", after: `[ $(ls -A /tmp | wc -l) = 1 ] && umount /tmp`,
		},
	}
}

// A trial is one job of the soak.
type trial struct {
	mishap
	library, arguments string
	hosts              []string // by rank
	victim             int
	relayed            bool
	delay              float64
}

// drawTrial goes through all mishaps before it repeats one.
func drawTrial(number int) trial {
	random := rand.New(rand.NewPCG(*soakSeed, uint64(number)))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	c := trial{
		mishap: mishaps()[number%len(mishaps())], library: pick(fourLibraries()...), delay: 0.4 * random.Float64(),
	}
	names := []string{"head", "node1", "node2", "node3"}
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	hostCount := 1 + random.IntN(4)
	if c.remote {
		hostCount = max(hostCount, 2)
	}
	for _, name := range names[:hostCount] {
		c.hosts = append(c.hosts, slices.Repeat([]string{name}, 1+random.IntN(2))...)
	}
	for c.victim = random.IntN(len(c.hosts)); c.remote && c.hosts[c.victim] == "head"; {
		c.victim = random.IntN(len(c.hosts))
	}
	fanout := pick("1", "2", "16")
	c.relayed = fanout != "16"
	c.options += fmt.Sprintf(" -q --grace 0.3 --fanout %s %s -H %s",
		fanout, pick("", "-l", "--no-record", "--no-tune"), strings.Join(c.hosts, ","))
	if c.status != 0 && random.IntN(2) == 0 {
		c.options += " stubborn"
	}
	c.arguments = pick("1", "60", "3000") + " " + pick("1", "5", "40")
	return c
}

// TestSoak wants no hang, the right status and message, no lost line, and no process or file left.
// Repeat one job with -run TestSoak//NUMBER.
func TestSoak(t *testing.T) {
	labs := []string{"0", "1", "2", "3"}[:min(4, 1+*soakJobs/50)]
	each(t, labs, func(t *testing.T, name string) {
		l := newLab(t)
		for number := slices.Index(labs, name); number < *soakJobs; number += len(labs) {
			c := drawTrial(number)
			if !t.Run(fmt.Sprint(number, " ", c.name), func(t *testing.T) { c.run(lab{t, l.cluster}) }) {
				l = newLab(t)
			}
		}
	})
}

func (c trial) run(l lab) {
	target := l.root(c.hosts[c.victim])
	if c.atLauncher {
		target = l.root("head")
	}
	l.root("head").run("rm -rf home/job; install -d -o lab home/job").ok()
	if c.before != "" {
		target.run("cd home/job; " + c.before).exits(0)
	}
	if c.inject != "" {
		ready := fmt.Sprintf("[ $(cat rank.* | wc -l) = %d ]", len(c.hosts))
		if c.early {
			ready = "grep -x rankrun /proc/$(cat job)/comm"
		}
		const script = `cd home/job; (await 200 %s; sleep %.3f; victim=%d job=$(cat job); ` +
			`read rank agent <rank.$victim; %s; [ %d != 0 ] || touch end) >strike 2>&1 &`
		target.run(script, quote(ready), c.delay, c.victim, c.inject, c.status).ok()
	}
	head := l.user("head")
	r := head.run(`cd job; sh -c 'echo $$ >job; exec "$@"' sh rankrun %s %s %s %s; exit $PIPESTATUS`,
		c.options, build(l.t, c.library, "chatter.c"), c.arguments, cmp.Or(c.sink, ">out"))
	r.script += fmt.Sprintf("\n# the victim is rank %d, after %.3f s", c.victim, c.delay)
	if c.after != "" {
		target.run("cd home/job; " + c.after).exits(0)
	}
	r.exits(c.status).says(strings.ReplaceAll(c.says, "$victim", strconv.Itoa(c.victim)))
	if c.status == 0 {
		r.ok()
	}
	const script = "cd job; for rank in $(seq 0 %d); do od -An -td8 -N8 count.$rank 2>/dev/null | grep . || " +
		"echo 0; done"
	written := head.run(script, len(c.hosts)-1).stdout
	complaint := c.judge(head.run("cat job/out").stdout, strings.Fields(written))
	r.check(complaint == "", "all lines, but %s", complaint)
	l.wantNothingLeft()
}

// judge returns what is wrong with the output, given how many lines each rank has written.
func (c trial) judge(output string, written []string) string {
	next := make([]int, len(c.hosts))
	pattern := regexp.MustCompile(`(?:\[\d\] )?<(\d) (\d+) 0+>\n`)
	ucx := regexp.MustCompile(`^(\[\d\] )?\[[\d.]+\] \[\S+\] +\S+ +UCX +[A-Z]+ `)
	for line := range strings.Lines(output) {
		found := pattern.FindStringSubmatch(line)
		if found == nil && c.status != 0 && ucx.MatchString(line) { // UCX logs the loss of a peer to stdout.
			continue
		}
		if c.loss == lossNone && (found == nil || found[0] != line) {
			return fmt.Sprintf("a line is torn: %.80q", line)
		}
		if found == nil {
			continue
		}
		rank := int(found[1][0] - '0')
		if found[2] != strconv.Itoa(next[rank]) {
			return fmt.Sprintf("line %s of rank %d comes in place of %d", found[2], rank, next[rank])
		}
		next[rank]++
	}
	for rank, host := range c.hosts {
		isAffected := host == c.hosts[c.victim] || c.relayed && host != "head"
		excused := c.loss == lossAny || c.loss == lossVictim && isAffected
		if count, _ := strconv.Atoi(written[rank]); next[rank] < count && !excused || count == 0 && c.status == 0 {
			return fmt.Sprintf("rank %d has written %d, and %d have come", rank, count, next[rank])
		}
	}
	return ""
}
