package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func buildGo(t *testing.T, pkg string, flags ...string) string {
	t.Helper()
	compile, _ := programs.LoadOrStore(fmt.Sprint(pkg, flags), sync.OnceValues(func() (string, error) {
		directory, err := os.MkdirTemp(work, "go")
		if err != nil {
			return "", err
		}
		program, err := rig.BuildGo(directory, pkg, flags...)
		return program, cmp.Or(err, os.Chmod(directory, 0o755), os.Chmod(program, 0o755))
	}))
	program, err := compile.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func goRanks(t *testing.T) string { return buildGo(t, "test/e2e/testdata/goranks") }

func TestGoUnderEveryLauncher(t *testing.T) {
	t.Parallel()
	q, hello := newQueue(t, slurm, "ssh", "--isolate"), goRanks(t)+" hello"
	q.head.run(hello).ok().prints(greetings("head")...)
	for _, launcher := range []string{
		"rankrun -H node1:2,node2:2",
		"rankrun -mca btl tcp,self -H node1:2,node2:2",
		library(t, rig.DebianMPICH).Launcher + " -hosts node1:2,node2:2",
		"srun --mpi=pmi2 -N2 --ntasks-per-node=2",
	} {
		q.head.run("%s %s", launcher, hello).ok().prints(greetings(nodes(2, 2)...)...)
	}
	for _, launcher := range []string{mpirun(t, rig.DebianOpenMPI) + " -n 2", "srun --mpi=none -n 2"} {
		q.head.run("! %s %s", launcher, hello).exits(0).prints().says("offers no PMI-1")
	}
	q.head.run("rankrun -mca coll_base_verbose 10 -H node1:2,node2:2 %s", hello).
		ok().says("^mpi: Allreduce of 800000 bytes, on 4 ranks and 2 hosts: recursive halving.*\n$")
	q.head.run("rankrun -n 1 %s abort", goRanks(t)).fails(42, "MPI_Abort with code 42")
	q.wantNothingLeft()
}

func TestHeatIsTheSameOnAnyRanks(t *testing.T) {
	t.Parallel()
	here(t).run("for n in 1 5; do rankrun --oversubscribe -n $n %s; done | uniq -c", buildGo(t, "examples/heat")).
		ok().shows(`^ +2 after \d+ steps .* 2\d\.\d+\n$`)
}

func TestGoRankKilledInATransfer(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, hosts string) {
		s.run("rankrun %s --grace 60 -n 4 %s killed", hosts, goRanks(t)).prints("true", "true", "true")
	})
}

func TestGoPanicPassesADeferredFinalize(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun --oversubscribe -n 2 %s panics", goRanks(t)).
		fails(2, "panic: the model has blown up", "rank 1 on .* ended with a panic: the model")
	here(t).run("rankrun -n 1 %s recovers", goRanks(t)).ok().prints("recovered <nil>")
}

func TestGoRunHasLines(t *testing.T) {
	t.Parallel()
	// That is how go run links.
	const script = "rankrun --oversubscribe -n 2 --stall-after 3s --kill-on stall %s"
	here(t).run(script, buildGo(t, "examples/deadlock", "-ldflags=-s -w")).exits(124).says(`deadlock/main.go:\d+`)
}

func TestGoRanksThatRunAhead(t *testing.T) {
	t.Parallel()
	s, ranks := here(t), 24
	if *full {
		s.limit *= 5
		ranks = 208
	}
	s.run("rankrun --oversubscribe -n %d %s reduces", ranks, goRanks(t)).
		ok().prints("the largest heap is under 32 MiB: true")
}

func TestGoHangs(t *testing.T) {
	type want struct{ verdict, culprits, call, mark, says string }
	wants := map[string]want{
		"ring":    {"deadlock", "0-1", "MPI_Recv", "in ring", "another goroutine, a timer"},
		"sleeps":  {"straggler", "1", "", "in sleeps", "which is sleeping"},
		"skips":   {"deadlock", "1", "MPI_Finalize", "in Finalize", ""},
		"differs": {"mismatch", "2", "MPI_Bcast", "in differs", "same root"},
		"tag":     {"deadlock", "0-1", "MPI_Sendrecv", "in tag", "The tags differ"},
		"retries": {"deadlock", "0-2", "MPI_Recv", "in retries", "might give up"},
		"listens": {"straggler", "1", "", "in sleeps", `(?s)which is sleeping.*in MPI_Barrier`},
		"polls":   {"deadlock", "0-2", "MPI_Test", "in polls", "might give up"},
	}
	source := strings.Split(sourceText(t, "goranks/main.go"), "\n")
	each(t, slices.Sorted(maps.Keys(wants)), func(t *testing.T, name string) {
		w := wants[name]
		const script = "rankrun --oversubscribe -n 3 --stall-after 4s --kill-on stall --report r.json %s %s; cat r.json"
		d := here(t).run(script, goRanks(t), name).says(w.says).diagnosis().is(w.verdict, w.culprits)
		g := d.Groups[0]
		isInCall := g.Call == w.call && strings.HasSuffix(g.File, "goranks/main.go")
		d.check(isInCall && strings.HasSuffix(source[g.Line-1], w.mark), "%q, at the line %q", w.call, w.mark)
	})
}

func TestGoDeadlockIsProvenIfNothingElseCanRun(t *testing.T) {
	programs := []string{"examples/deadlock", "test/e2e/testdata/gotimer", "test/e2e/testdata/govalue"}
	each(t, programs, func(t *testing.T, pkg string) {
		program, err := rig.BuildGo(t.TempDir(), pkg)
		if err != nil {
			t.Fatal(err)
		}
		r := here(t).run("rankrun --oversubscribe --timeout 60 --kill-on deadlock -n 2 %s", program)
		if pkg == "examples/deadlock" {
			r.exits(124).says("The job is deadlocked: ranks 0-1", "as --kill-on deadlock")
		} else {
			r.ok()
		}
	})
}

func TestGoTrafficThatIsDropped(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.user("head").background("rankrun --stall-after 4s --report r.json -H node1,node2 "+goRanks(t)+" steps",
		"grep -q way out")
	l.user("head").run("rankrun why --json $(cat pid)").diagnosis().is("running", "")
	l.filter("node2", "input", "ip saddr 10.77.0.101 drop")
	l.user("head").run("await 60 'test -s r.json'; cat r.json").diagnosis().is("transport", "0-1")
}
