package stack

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// TestMain lets the test binary stand in for rankrun as the unwinder.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == UnwinderRole {
		RunUnwinder()
		return
	}
	m.Run()
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

// start runs testdata/waits.c until it has said that it waits.
func start(t *testing.T, way string, flags ...string) (*exec.Cmd, *bufio.Reader) {
	t.Helper()
	return startWaits(t, buildWaits(t, flags...), way)
}

func buildWaits(t *testing.T, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "waits")
	run(t, "gcc", append(flags, "-g", "-o", program, "testdata/waits.c")...)
	return program
}

func startWaits(t *testing.T, program, way string) (*exec.Cmd, *bufio.Reader) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, way)
	pipe, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	output := bufio.NewReader(pipe)
	if _, err := output.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd, output
}

func functions(t *testing.T, pid int) string {
	t.Helper()
	sampler := &Sampler{Tracer: &Tracer{}, Context: t.Context(), Deadline: time.Now().Add(time.Minute)}
	defer sampler.Close()
	p := NewProcess(pid, ReadMap(pid), Request{Tid: pid})
	sampler.Sample([]*Process{p})
	if p.Threads[0].Err != nil {
		t.Fatal(p.Threads[0].Err)
	}
	var names []string
	for _, f := range p.Threads[0].View.Outer {
		if f.Line > 0 {
			names = append(names, fmt.Sprintf("%s:%d", f.Function, f.Line))
		}
	}
	return strings.Join(names, " ")
}

func TestStacksReachMain(t *testing.T) {
	builds := []string{"-O0", "-O2", "-O2 -static", "-O2 -no-pie -gdwarf-4", "-O2 -gz", "-O2 -flto", "-O2 -gdwarf64"}
	for _, flags := range builds {
		program := buildWaits(t, strings.Fields(flags)...)
		// The clock's loop passes through the PLT, libc and the vDSO, so it is sampled at several points.
		for way, samples := range map[string]int{"clock": 10, "handler": 1, "epoll": 2} {
			cmd, _ := startWaits(t, program, way)
			want := "main:39 deep:33 inlined:"
			if way == "epoll" && flags == "-O0" { // It is not stopped, so its frame pointer is not known.
				want = "deep:33 inlined:"
			}
			for range samples {
				if got := functions(t, cmd.Process.Pid); !strings.Contains(got, want) {
					t.Fatalf("%s, %s: got %s", flags, way, got)
				}
			}
			_ = cmd.Process.Kill()
		}
	}
}

func TestSamplingGoesUnnoticed(t *testing.T) {
	cmd, output := start(t, "epoll")
	pid := cmd.Process.Pid
	awaitState := func(state byte) {
		for began := time.Now(); proc.TaskOf(pid, pid).State != state; time.Sleep(time.Millisecond) {
			if time.Since(began) > 30*time.Second {
				t.Fatalf("the process is not in state %c", state)
			}
		}
	}
	awaitState('S')
	for range 20 {
		functions(t, pid)
	}
	_ = cmd.Process.Kill()
	if line, _ := output.ReadString('\n'); line != "" {
		t.Errorf("the process says: %s", line)
	}

	cmd, _ = start(t, "clock")
	pid = cmd.Process.Pid
	_ = cmd.Process.Signal(syscall.SIGSTOP)
	awaitState('T')
	functions(t, pid)
	awaitState('T')
	_ = cmd.Process.Signal(syscall.SIGCONT)
	awaitState('R')
}

func TestNames(t *testing.T) {
	const bindings = "MPI_Recv PMPI_Recv_c mpi_recv__ ompi_recv_f mpi_recv_f08ts_ pmpi_recv_f08ts_large_"
	for symbol := range strings.FieldsSeq(bindings) {
		if got := callName(symbol); got != "MPI_Recv" {
			t.Errorf("%s is taken for %q", symbol, got)
		}
	}
	for symbol, want := range map[string]string{
		"_ZN4grid4HaloIdE4swapEv": "grid::Halo::swap", "__halo_MOD_swap": "halo::swap", "swap.part.0": "swap",
	} {
		if got := sourceName(symbol); got != want || callName(symbol) != "" {
			t.Errorf("%s is taken for %q", symbol, got)
		}
	}
}

func TestKindsOfFile(t *testing.T) {
	for want, names := range map[moduleKind]string{
		mpiModule: "libmpi.so.40 libmpi_mpifh.so.40 libmpich.so.12",
		systemModule: "libc.so.6 libc-2.17.so ld-linux-x86-64.so.2 [vdso] mca_btl_tcp.so " +
			"libopen-pal.so.40 libevent_core-2.1.so.7 libtcp-fi.so python3.11",
		userModule: "librtm.so libdlpoly.so libeventgen.so mca_sim libc solver.so",
	} {
		for name := range strings.FieldsSeq(names) {
			if kindOf(name) != want {
				t.Errorf("%s is of kind %d", name, kindOf(name))
			}
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for want, c := range map[string]traceConditions{
		"has ended": {gone: true}, "debugger": {tracer: "7"}, "another user": {otherUser: true},
		"ptrace_scope is 1": {scope: "1"},
		"ptrace_scope is 3": {scope: "3"}, "SYS_PTRACE": {filtered: true},
		"not permitted": {tracer: "0", scope: "0"},
	} {
		if got := explainRefusal(syscall.EPERM, c); !strings.Contains(got.Error(), want) {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func TestThreadPoolsAreKnownByTheirFiles(t *testing.T) {
	for name, want := range map[string]bool{
		"libgomp-a34b3233.so.1": true, "libopenblasp-r0.3.21.so": true, "libmkl_intel_thread.so.2": true,
		"libiomp5.so": true, "libtbb.so.12": true, "libompitrace.so.40": false, "libtbbuser.so": false,
	} {
		if isThreadPool(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
