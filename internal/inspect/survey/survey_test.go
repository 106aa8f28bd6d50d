package survey

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// These tests survey real processes of testdata/rank.c, which have the real recorder in front of a stub MPI library.

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == stack.UnwinderRole {
		stack.RunUnwinder()
		return
	}
	m.Run()
}

var firstRank = jobinfo.Proc{World: jobinfo.FirstWorld}

// A fixture is the paths of the built program and of the recorder.
type fixture struct{ program, recorder string }

func build(t *testing.T) fixture {
	const stub = "../record/testdata/stub"
	directory := t.TempDir()
	library := filepath.Join(directory, "libmpi.so")
	f := fixture{program: filepath.Join(directory, "rank"), recorder: filepath.Join(directory, recorderName+".so")}
	for _, arguments := range [][]string{
		{"-DIN_LIBRARY", "-shared", "-fPIC", "-I../record/c", "-o", library, stub + "/library.c", "testdata/rank.c"},
		{"-g", "-pthread", "-o", f.program, "testdata/rank.c", library},
		// Without optimization, the recorder compiles several times faster.
		{"-shared", "-fPIC", "-fvisibility=hidden", "-o", f.recorder, "../record/c/recorder.c"},
	} {
		cmd := exec.Command("gcc", append([]string{"-std=gnu11", "-I" + stub}, arguments...)...)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return f
}

// awaitState returns once a process's first thread has a state, as ps shows it.
func awaitState(t *testing.T, pid int, state byte) {
	for deadline := time.Now().Add(time.Minute); proc.TaskOf(pid, pid).State != state; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the process has not reached the state %c", state)
		}
	}
}

// start returns a rank once it has blocked.
func (f fixture) start(t *testing.T, way string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), f.program, way)
	cmd.Env = append([]string{}, env...)
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	awaitState(t, cmd.Process.Pid, 'S')
	return cmd
}

// watch starts a rank with the recorder, and returns a Watch that has its page.
func (f fixture) watch(t *testing.T, way string) (*Watch, *exec.Cmd) {
	listener, err := record.Listen("rankrun-test-" + rand.Text())
	if err != nil {
		t.Fatal(err)
	}
	cmd := f.start(t, way, "LD_PRELOAD="+f.recorder, listener.Env(1, 0, 0))
	w := NewWatch(nil)
	t.Cleanup(w.Close)
	w.SetRecorder(f.recorder, "")
	w.Started(firstRank, cmd.Process.Pid, 2)
	w.Reached(firstRank, jobinfo.InMPI)
	listener.Take(record.Receiver{
		Page:   func(_ jobinfo.Proc, page *record.Page) { w.Adopt(firstRank, page) },
		Notice: func(_ jobinfo.Proc, notice *record.Notice) { notice.Release() },
	})
	return w, cmd
}

// tickUntilBlocked gives w the ticks of a rank that has stood still for a minute, and returns what they report.
func tickUntilBlocked(w *Watch) (reports []msg.Activity) {
	for i := range blockedAfterTicks + 2 {
		reports = append(reports, w.Tick(time.Now().Add(time.Duration(i)*TickEvery-time.Minute)))
	}
	return reports
}

// surveyOne returns the evidence about a host of one rank, and that rank's group.
func surveyOne(t *testing.T, w *Watch, stacks evidence.Stacks) (evidence.Host, evidence.Group) {
	ask := &msg.Survey{Scope: evidence.Scope{All: true}, Stacks: stacks, Timeout: time.Hour}
	host := w.Survey(t.Context(), "a", ask).Host
	if len(host.Groups) != 1 {
		t.Fatalf("the host is %+v", host)
	}
	return host, host.Groups[0]
}

func hasGap(host evidence.Host, text string) bool {
	return slices.ContainsFunc(host.Gaps, func(g evidence.Gap) bool { return strings.Contains(g.Text, text) })
}

func TestSurveyOfRealProcesses(t *testing.T) {
	f := build(t)
	for name, test := range map[string]func(*testing.T){
		"blocked":      f.testBlocked,
		"doubts":       f.testDoubts,
		"moving":       f.testMoving,
		"stopped":      f.testStopped,
		"ended":        f.testEnded,
		"with session": f.testSession,
		"foreign":      f.testForeign,
	} {
		t.Run(name, test)
	}
}

func (f fixture) testBlocked(t *testing.T) {
	w, _ := f.watch(t, "plain")
	want := make([]msg.Activity, blockedAfterTicks+2)
	want[0].Moving = true
	want[blockedAfterTicks].Blocked = true
	if got := tickUntilBlocked(w); !slices.Equal(got, want) {
		t.Errorf("the ticks report %+v", got)
	}
	if _, rank := surveyOne(t, w, evidence.NoStacks); rank.Doubt != evidence.Unchecked {
		t.Errorf("without stacks, the doubt is %q", rank.Doubt)
	}
	host, rank := surveyOne(t, w, evidence.StillStacks)
	if rank.Doubt != "" || rank.Moving || rank.Waits[0].Call != "MPI_Recv" || rank.Location.Function != "main" {
		t.Errorf("with stacks, the rank is %+v", rank.State)
	}
	world := host.Comms[0].Members[0]
	if host.Library != "stub" || !world.Counted || world.Runs[0].Location.Function != "main" {
		t.Errorf("the library is %q, and the world %+v", host.Library, world)
	}
	if calls, _ := w.LastCalls(firstRank); len(calls) != 3 || w.WhyUnrecorded(firstRank) != "" {
		t.Errorf("the last calls are %+v", calls)
	}
}

func (f fixture) testDoubts(t *testing.T) {
	for way, want := range map[string]evidence.Doubt{
		"thread":   evidence.Threads,
		"alarm":    evidence.Alarm,
		"callback": evidence.Unconfirmed,
	} {
		w, _ := f.watch(t, way)
		tickUntilBlocked(w)
		if _, rank := surveyOne(t, w, evidence.StillStacks); rank.Doubt != want {
			t.Errorf("%s: the doubt is %q, not %q", way, rank.Doubt, want)
		}
	}
}

func (f fixture) testMoving(t *testing.T) {
	w, _ := f.watch(t, "plain")
	w.Tick(time.Now().Add(time.Hour)) // However slow the survey is, this progress stays recent.
	host, rank := surveyOne(t, w, evidence.StillStacks)
	if !rank.Moving || rank.Stack != nil || host.Comms[0].Members[0].Counted {
		t.Errorf("the rank is %+v, and the world %+v", rank.State, host.Comms[0])
	}
}

func (f fixture) testStopped(t *testing.T) {
	w, cmd := f.watch(t, "plain")
	if err := cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	awaitState(t, cmd.Process.Pid, 'T')
	tickUntilBlocked(w)
	_, rank := surveyOne(t, w, evidence.NoStacks)
	if rank.Activity != evidence.Stopped || rank.Doubt != evidence.Starved {
		t.Errorf("the rank is %+v", rank.State)
	}
}

func (f fixture) testEnded(t *testing.T) {
	w, cmd := f.watch(t, "plain")
	tickUntilBlocked(w)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	w.Ended(firstRank, true)
	if _, rank := surveyOne(t, w, evidence.StillStacks); len(rank.Waits) != 1 || rank.Location.Function != "main" {
		t.Errorf("a rank that was killed is %+v", rank.State)
	}
	w.Ended(firstRank, false)
	if _, rank := surveyOne(t, w, evidence.StillStacks); rank.Stage != evidence.Exited || rank.Waits != nil {
		t.Errorf("a rank that has exited is %+v", rank.State)
	}
}

func (f fixture) testSession(t *testing.T) {
	w, _ := f.watch(t, "session")
	if reports := tickUntilBlocked(w); !reports[1].Unrecorded {
		t.Errorf("the ticks report %+v", reports)
	}
	if host, rank := surveyOne(t, w, evidence.NoStacks); rank.Recorded || !hasGap(host, "MPI sessions") {
		t.Errorf("the rank is %+v, with the gaps %v", rank.State, host.Gaps)
	}
}

func (f fixture) testForeign(t *testing.T) {
	key := rand.Text()
	cmd := f.start(t, "plain", "PMIX_RANK=0", "PMIX_NAMESPACE="+key)
	w := Attach(key, nil)
	defer w.Close()
	host, rank := surveyOne(t, w, evidence.StillStacks)
	if rank.Recorded || rank.Moving || len(rank.Waits) != 1 || rank.Waits[0].Call != "MPI_Recv" {
		t.Errorf("the rank is %+v", rank.State)
	}
	library := "an MPI of the MPICH family (" + LibraryOf(cmd.Process.Pid) + ")"
	if !hasGap(host, "rankrun has not started this job") || host.Library != library {
		t.Errorf("the library is %q, and the gaps are %v", host.Library, host.Gaps)
	}
}
