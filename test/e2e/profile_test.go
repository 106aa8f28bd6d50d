package e2e

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/test/rig"
)

// whileSlow starts a job of slow.c or its like, runs some commands, and then has the job end by itself.
const whileSlow = `%s >out 2>said & job=$!
	await 90 'test -e running' && { %s; }; status=$?; touch end; wait $job || status=$?; cat said >&2; exit $status`

// sleeping is for jobs of slow.c that need no CPU to be slow, so that other tests do not disturb them.
const sleeping = "rankrun -q --oversubscribe -x SLEEP=1 -x EXTRA=3"

func slowProgram(t *testing.T, name string) string { return build(t, name, "slow.c") }

// A profiled is a result whose stdout is a profile in JSON.
type profiled struct {
	result
	*profile.Profile
}

func (r result) profile() profiled {
	r.t.Helper()
	p, err := report.ReadProfile(r.exits(0).stdout)
	r.check(err == nil, "a profile: %v", err)
	return profiled{r, p}
}

// blames wants that to be the largest blame.
func (p profiled) blames(ranks string, cause profile.Cause, function string) profile.Blame {
	p.t.Helper()
	p.check(len(p.WaitedFor) > 0, "some blame")
	b := p.WaitedFor[0]
	p.check(b.Ranks.String() == ranks && b.Cause == cause && strings.HasSuffix(b.Function, function),
		"blame for %s, with the cause %s, in %s", ranks, cause, function)
	return b
}

func TestARankWithMoreWork(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		s := here(t)
		p := s.run(whileSlow, sleeping+" -n 3 "+slowProgram(t, name)+" work 1 300",
			"rankrun profile $job --for 3 --json --report p.txt && rankrun why $job >why.txt").profile()
		b := p.blames("1", profile.Work, "extra_work")
		p.check(strings.HasSuffix(b.File, "slow.c") && b.Line > 0 && p.Calls[0].Call == "MPI_Allreduce" &&
			p.Calls[0].Function == "main" && p.Ranks[2].PeakBytes > 1<<20, "the lines of the work and of the wait")
		const line = `\d+% of this job's time goes in waiting for rank 1, which has more work`
		s.run("cat p.txt").shows(line+", in extra_work", "load balance +0")
		s.run("cat why.txt").shows("The job is running", line)
		s.run("rankrun why %s", p.Job).shows("The job has finished", line)
		s.run("rankrun profile --json %s", p.Job).profile().blames("1", profile.Work, "")
	})
}

func TestWaysOfBeingSlow(t *testing.T) {
	each(t, []string{"ring", "poll", "io", "moving"}, func(t *testing.T, how string) {
		const script = "%s --profile-file p.json -n 3 %s %s 1 3 >out; cat p.json"
		switch p := here(t).run(script, sleeping, slowProgram(t, rig.DebianOpenMPI), how).profile(); how {
		case "io":
			p.blames("1", profile.IO, "read_slowly")
		case "moving":
			moves := func(b profile.Blame) bool { return b.Moves }
			p.check(slices.ContainsFunc(p.WaitedFor, moves), "a slow rank that moves")
		default:
			p.blames("1", profile.Work, "extra_work")
		}
	})
}

func TestASlowHost(t *testing.T) {
	t.Parallel()
	job := sleeping + " -H node1:2,node2:2 " + slowProgram(t, rig.DebianOpenMPI) + " from 2 300"
	p := newLab(t).user("head").run(whileSlow, job, "rankrun profile --for 3 --json").profile()
	p.check(slices.Equal(p.blames("2-3", profile.Work, "extra_work").Hosts, []string{"node2"}), "the whole of node2")
}

func TestProfileOfPython(t *testing.T) {
	t.Parallel()
	job := "rankrun -q --oversubscribe --profile-file p.json -n 2 " + command(t, rig.DebianOpenMPI, "slow.py")
	s := here(t)
	s.run(whileSlow, job, "sleep 4").ok()
	p := s.run("cat p.json").profile()
	p.check(p.Hot[0].Function == "extra_work" && strings.HasSuffix(p.Calls[0].File, "slow.py"), "places in Python")
}

func TestProfileOfGo(t *testing.T) {
	t.Parallel()
	p := here(t).run("rankrun -q --oversubscribe --profile-file p.json -n 2 %s >out; cat p.json",
		buildGo(t, "examples/unbalanced")).profile()
	p.check(p.Hot[0].Function == "main.countPrimes" && p.Calls[0].Call == "MPI_Allreduce" &&
		p.Calls[0].Function == "main.main", "places in Go")
}

func TestProfileOfAnotherLaunchersJob(t *testing.T) {
	each(t, []string{"head:3", "node1:2,node2:1"}, func(t *testing.T, hosts string) {
		if hosts != "head:3" {
			onlyInFull(t)
		}
		job := fmt.Sprintf("%s --oversubscribe -x SLEEP=1 -x EXTRA=3 -H %s -n 3 %s work 2 300",
			library(t, rig.DebianOpenMPI).Launcher, hosts, slowProgram(t, rig.DebianOpenMPI))
		p := newLab(t).user("head").run(whileSlow, job, "rankrun profile --for 4 --json $job").profile()
		p.blames("2", profile.Work, "extra_work")
		p.check(strings.Contains(p.Notes[0], "told from stacks"), "a note on how that is known")
	})
}

func TestAProfileIsMadeHoweverTheJobEnds(t *testing.T) {
	statuses := map[string]int{"INT": 130, "TERM": 143, "crash": 134, "limit": 124}
	each(t, []string{"INT", "TERM", "crash", "limit"}, func(t *testing.T, end string) {
		if end == "INT" || end == "limit" {
			onlyInFull(t)
		}
		const script = `set -m; %s --profile --profile-file p.json %s -n 2 %s work 1 300 & job=$!
			await 90 'test -e running'; sleep 2; %s; wait $job`
		options, command := "", "kill -"+end+" $job"
		switch end {
		case "crash":
			command = "kill -ABRT $(pgrep -n -P $(pgrep -P $job) slow)"
		case "limit":
			options, command = "--timeout 12", "true"
		}
		s := here(t)
		s.run("ulimit -c 0;"+script, sleeping, options, slowProgram(t, rig.DebianOpenMPI), command).
			exits(statuses[end]).says("waiting for rank 1, which has more work")
		s.run("rankrun profile --from p.json --json").profile().blames("1", profile.Work, "extra_work")
	})
}

func TestProfileFormats(t *testing.T) {
	t.Parallel()
	s := here(t)
	s.run("%s --profile-file r.html --profile-file p.folded --profile-file p.pb.gz -n 3 %s work 1 3 >out",
		sleeping, slowProgram(t, rig.DebianOpenMPI)).ok()
	s.run("cat p.folded").shows(`(?m)extra_work;\S+ \d+$`, `main;MPI_Allreduce \d+`)
	s.run("cp %s/inspect_profile.html inspect.html; %s", work, browse(t)).ok().prints(
		"3 rows in the heat map, of which rank 1 is the darkest", "2 flame graphs, and the first has extra_work",
		"2 lines of memory", "0 files loaded", "fits 400 px", "fits 1000 px")
	if *full {
		path := strings.TrimSpace(s.run("realpath p.pb.gz").stdout)
		output, err := exec.Command("go", "tool", "pprof", "-top", "-tagfocus", `rank=^1$`, path).CombinedOutput()
		if !regexp.MustCompile(`(?s)tagfocus.* extra_work`).Match(output) {
			t.Errorf("pprof has printed %s: %v", output, err)
		}
	}
}

func TestTop(t *testing.T) {
	t.Parallel()
	s := here(t)
	const commands = `rankrun top --for 1 >once
		script -qfec 'stty rows 12 cols 50; TERM=xterm rankrun top --for 1' screen </dev/null >/dev/null & top=$!
		await 60 '[ $(grep -c "time goes" screen) -ge 2 ]'; kill $top`
	s.run(whileSlow, sleeping+" -n 2 "+slowProgram(t, rig.DebianOpenMPI)+" work 1 300", commands).exits(0)
	r := s.run("cat once")
	r.check(strings.Count(r.stdout, "Efficiency") == 1 && !strings.Contains(r.stdout, "\x1b"), "one plain profile")
	r = s.run("cat screen")
	lines := strings.Split(strings.Split(r.stdout, "\x1b[H")[1], "\x1b[K\r\n")
	r.check(len(lines) <= 12 && !slices.ContainsFunc(lines, func(line string) bool { return len([]rune(line)) >= 50 }),
		"a screen that fits")
}

func TestSamplingEndsWithItsAsker(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	const commands = `export agent=$(pgrep -P $job); rankrun profile --for 10m $job & asker=$!
		await 60 'pgrep -P $agent rankrun' >/dev/null && kill $asker && await 60 '! pgrep -P $agent rankrun' >/dev/null`
	here(t).run(whileSlow, sleeping+" -n 2 "+slowProgram(t, rig.DebianOpenMPI)+" work 1 300", commands).ok()
}

func TestProfileRefuses(t *testing.T) {
	t.Parallel()
	s := here(t)
	s.run("rankrun profile --for 1h").fails(2, "can be watched for")
	s.run("rankrun --for 1 -n 1 true").fails(2, "give --profile")
	s.run("rankrun --profile-file absent/p.json -n 1 touch ran; ls").says("cannot write").prints()
	s.run("rankrun --report r.json -n 1 false 2>/dev/null; rankrun profile --from r.json").fails(2, "not a profile")
}

// The tests from here on need CPUs that are free, so they are not parallel.

func TestSharesAgreeWithTheProgramsOwn(t *testing.T) {
	onlyInFull(t)
	s := here(t)
	s.run("rankrun -n 2 %s work 0 10 >out", slowProgram(t, rig.DebianOpenMPI)).ok()
	p := s.run("rankrun profile --json 2>/dev/null").profile()
	var rank int
	var share float64
	_, err := fmt.Sscan(s.run("grep ^1 out").stdout, &rank, &share)
	p.check(err == nil && math.Abs(*p.Ranks[1].MPI-share) < 0.1, "about %v in MPI", share)
}

func TestRivalsAndPaging(t *testing.T) {
	onlyInFull(t)
	s, slow := here(t), slowProgram(t, rig.DebianOpenMPI)
	const script = "rankrun -q --profile-file p.json -n 2 %s >out; cat p.json"
	p := s.run(script, "--bind-to none taskset -c 0 "+slow+" even 0 4").profile()
	p.check(strings.Contains(p.stdout, "by another rank on the same core"), "the other rank as the rival")
	p = s.run(script, "--bind-to core -x CPU_TIME=1 -x SPINNING_THREAD=1 "+slow+" even 1 4").profile()
	p.blames("1", profile.CPU, "")
	p.check(strings.Contains(p.stdout, "its own threads"), "its own threads as the rival")
	s.run("taskset -c 0 rankrun -q --oversubscribe --profile-file p.txt -n 1 %s; tr -s ' \\n' ' ' <p.txt",
		command(t, rig.DebianOpenMPI, "spinning_child.py")).shows("by another rank on the same core")
	s.run("cd $(mktemp -dp %s); "+script, work, slow+" paging 1 4").profile().blames("1", profile.Paging, "page_in")
}

func TestOnlyADeniedCPUDrawsAWarning(t *testing.T) {
	onlyInFull(t)
	slow := slowProgram(t, rig.DebianOpenMPI)
	here(t).run("rankrun -n 2 %s work 0 40 >out", slow).silent()
	const rival = `taskset -p $(pgrep -n -P $(pgrep -P $job)) >mask
		taskset $(awk '{print $NF}' mask) timeout 80 md5sum /dev/zero & rival=$!
		await 70 'grep -q WARNING said' && rankrun profile --for 3 --json; kill $rival`
	p := here(t).run(whileSlow, "rankrun -x CPU_TIME=1 --bind-to core -n 2 "+slow+" even 0 300", rival).
		says(`WARNING: rank \d on \S+ has been denied its CPU for 3\d s by the process md5sum`).profile()
	p.blames(regexp.MustCompile(`WARNING: rank (\d)`).FindStringSubmatch(p.stderr)[1], profile.CPU, "")
	p.check(strings.Count(p.stderr, "WARNING") == 1, "one warning")
}

func TestProfileOfLAMMPS(t *testing.T) {
	onlyInFull(t)
	here(t).run("rankrun --profile --profile-file p.json -n 2 %s -in %s/lopsided.lammps -var seconds 5 >out; "+
		"cat p.json",
		need(t, "/usr/bin/lmp"), work).asIn("docs/slow.md", "LAMMPS").asIn("README.md", "LAMMPS").
		profile().blames("0", profile.Work, "PairLJCut::compute")
}
