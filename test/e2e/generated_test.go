package e2e

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/test/generate"
)

var (
	programCount = flag.Int("programs", 0,
		"how many programs TestGeneratedPrograms runs (default 10, or 200 with -full)")
	otherRankrun = flag.String("rankrun", "", "a binary with the tag shorttimes, for TestGeneratedPrograms to judge")
)

// shortTimes returns the path of a rankrun that needs a tenth of the usual time for a proof.
var shortTimes = sync.OnceValues(func() (string, error) {
	if *otherRankrun != "" {
		return filepath.Abs(*otherRankrun)
	}
	return buildVariant("shorttimes", "-tags", "shorttimes")
})

// TestGeneratedPrograms wants correct programs to draw no proof and no warning, and to get the right results.
// Their seeds count up from -seed. Repeat one with -seed SEED -programs 1.
func TestGeneratedPrograms(t *testing.T) {
	count := *programCount
	switch {
	case count == 0 && *full:
		count = 200
	case count == 0:
		count = 10
	}
	// Each worker runs its programs one after another. Every tenth program goes to the worker that has a lab.
	const network = "network"
	localWorkers := min(5, 1+count/5)
	seeds := map[string][]uint64{}
	for seed, local := *soakSeed, 0; seed < *soakSeed+uint64(count); seed++ {
		worker := network
		if seed%10 != 0 {
			worker = strconv.Itoa(local % localWorkers)
			local++
		}
		seeds[worker] = append(seeds[worker], seed)
	}
	each(t, slices.Sorted(maps.Keys(seeds)), func(t *testing.T, worker string) {
		p := programRunner{shell: here(t), setting: generate.OneHost}
		if worker == network {
			p = programRunner{shell: slowNetwork(t), setting: generate.SlowNetwork}
		}
		const programsPerControl = 20
		for some := range slices.Chunk(seeds[worker], programsPerControl) {
			pause := p.pauseForAProof(some[0])
			for _, seed := range some {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { p.in(t).wantNoProof(seed, pause) })
			}
		}
	})
}

// slowNetwork returns the user of a lab whose nodes send 40 Mbit/s. A number of seconds that is written
// to the pipe "outage" cuts node2 off from the other nodes for that long, while the file "outage.on" exists.
func slowNetwork(t *testing.T) shell {
	l := newLab(t)
	for _, node := range nodes(3, 1) {
		l.root(node).run("tc qdisc add dev eth0 root tbf rate 40mbit burst 64k latency 20ms").ok()
	}
	l.root("node2").run(`cd home; mkfifo -m 666 outage
		while read seconds <outage; do
			nft 'add table ip outage; add chain ip outage in { type filter hook input priority 0; }
				add rule ip outage in ip saddr { node1, node3 } drop' || break
			touch outage.on; sleep $seconds; rm outage.on
			nft delete table ip outage
		done >/dev/null 2>&1 &`).ok()
	return l.user("head")
}

// A programRunner runs generated programs in one setting.
type programRunner struct {
	shell
	setting generate.Setting
}

func (p programRunner) in(t *testing.T) programRunner {
	p.t = t
	return p
}

// pauseForAProof is the control. It returns a length of pause within which a real deadlock has just been
// proven, with a fifth to spare. That length depends on how busy the machine is.
func (p programRunner) pauseForAProof(seed uint64) time.Duration {
	p.t.Helper()
	const minPause, maxPause = 700 * time.Millisecond, 15 * time.Second
	const alarmed = 128 + int(syscall.SIGALRM)
	for pause := minPause; ; pause += pause / 2 {
		r := p.runProgram(seed, generate.Deadlocked(seed, p.setting), pause*4/5)
		if r.status != alarmed || pause > maxPause {
			r.exits(124).says("job is deadlocked")
			p.t.Logf("a real deadlock was proven within a pause of %v", pause)
			return pause
		}
	}
}

func (p programRunner) wantNoProof(seed uint64, pause time.Duration) {
	p.t.Helper()
	program := generate.Correct(seed, p.setting)
	r := p.runProgram(seed, program, pause)
	r.check(!strings.Contains(r.stderr, "as --kill-on"), "no proof").ok()
	r.prints(slices.Repeat([]string{"right"}, program.Ranks)...)
}

// runProgram picks the library by the seed, and whether the interpreter is a shared library.
func (p programRunner) runProgram(seed uint64, program generate.Program, pause time.Duration) result {
	p.t.Helper()
	rankrun, err := shortTimes()
	if err != nil {
		p.t.Fatal(err)
	}
	libraries, hosts := fourLibraries(), fmt.Sprint("-n ", program.Ranks)
	if p.setting == generate.SlowNetwork {
		// Over TCP, both MPICHs can hang by themselves once a rank has reached MPI_Finalize.
		libraries, hosts = openMPIs(), "-H node1,node2,node3"
	}
	name, shared := libraries[seed%uint64(len(libraries))], seed/12%2 == 0
	return p.run(`cat >script <<'END'
%sEND
%s -q --oversubscribe --kill-on deadlock --stall-after 0 --timeout 120 --grace 0.1 %s %s script %d`,
		program.Script, rankrun, hosts, interpreter(p.t, name, shared), pause.Milliseconds())
}

// interpreter builds the program that runs the generator's scripts.
func interpreter(t *testing.T, name string, shared bool) string {
	t.Helper()
	code := build(t, name, "interpreter/interpreter.cpp", "-O1", "-fPIC", "-c")
	if shared {
		code = build(t, name, filepath.Base(code), "-lstdc++", "-shared")
	}
	return build(t, name, "interpreter/main.cpp", code)
}
