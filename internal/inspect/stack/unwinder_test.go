package stack

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// sampleInProcess captures a process's main thread, and has it unwound across a real socket. The unwinder's loop runs
// on a goroutine, and not in a child process.
func sampleInProcess(t *testing.T, pid int, request Request, addresses ...uint64) *Process {
	t.Helper()
	pair, err := proc.SocketPair()
	if err != nil {
		t.Fatal(err)
	}
	theirs := os.NewFile(pair.Theirs, "unwinder")
	var serving sync.WaitGroup
	serving.Go(func() { newUnwinder().serve(theirs) })
	defer theirs.Close()
	defer serving.Wait()
	defer pair.Ours.Close()
	if _, err := pair.Ours.Write(encode(&settings{FileTimeout: time.Minute})); err != nil {
		t.Fatal(err)
	}

	request.Tid = pid
	p := NewProcess(pid, ReadMap(pid), request)
	for _, address := range addresses {
		p.Locations[address] = evidence.Frame{}
	}
	s := &Sampler{Tracer: &Tracer{}, Context: t.Context(), Deadline: time.Now().Add(time.Minute)}
	s.child = &unwinderProcess{socket: pair.Ours, answers: bufio.NewReader(pair.Ours)}
	s.capture([]*Process{p})
	_, err = s.child.ask(s.Context, []*Process{p}, s.Deadline, s.storeAnswer)
	if err = errors.Join(err, p.Threads[0].Err); err != nil {
		t.Fatal(err)
	}
	return p
}

func viewInProcess(t *testing.T, pid int, request Request) View {
	t.Helper()
	return sampleInProcess(t, pid, request).Threads[0].View
}

func functionNames(frames []evidence.Frame) string {
	var names []string
	for _, f := range frames {
		names = append(names, f.Function)
	}
	return strings.Join(names, " ")
}

func TestUnwindingPassesASignalHandler(t *testing.T) {
	for _, flags := range []string{"-O2", "-O2 -static", "-O2 -gz -gdwarf-4"} {
		cmd, _ := start(t, "handler", strings.Fields(flags)...)
		v := viewInProcess(t, cmd.Process.Pid, Request{})
		_ = cmd.Process.Kill()
		names := functionNames(v.Outer)
		if !v.Complete || !strings.Contains(names, "main deep inlined") || !strings.Contains(names, "handle") {
			t.Errorf("%s: got %s in %+v", flags, names, v)
		}
	}
}

// buildCaller builds testdata/caller.c against a stand-in for an MPI library.
func buildCaller(t *testing.T) (program string) {
	directory := t.TempDir()
	library := filepath.Join(directory, "libmpi.so.1")
	program = filepath.Join(directory, "caller")
	run(t, "gcc", "-shared", "-fPIC", "-DLIBRARY", "-o", library, "testdata/caller.c")
	run(t, "gcc", "-g", "-Wl,--build-id=none", "-o", program, "testdata/caller.c", library)
	return program
}

// startCaller returns once the program is in its MPI call, with the addresses that a recorder would have noted.
func startCaller(t *testing.T, program string, args ...string) (pid int, recorded Request) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if _, err := fmt.Fscan(output, &recorded.Caller, &recorded.Frame); err != nil {
		t.Fatal(err)
	}
	for proc.TaskOf(cmd.Process.Pid, cmd.Process.Pid).State == 'R' {
		time.Sleep(time.Millisecond)
	}
	return cmd.Process.Pid, recorded
}

func TestViewOfAnMPICall(t *testing.T) {
	pid, request := startCaller(t, buildCaller(t))
	request.Inner = true
	p := sampleInProcess(t, pid, request, request.Caller)
	v := p.Threads[0].View
	if got := functionNames(v.Outer); got != "main exchange MPI_Recv" || v.Location.Function != "exchange" {
		t.Errorf("got %s, located in %+v", got, v.Location)
	}
	if !v.InRecordedCall || !v.OnlyLibrary || !v.InWaitLoop || v.Callback || len(v.Inner) == 0 {
		t.Errorf("got %+v", v)
	}
	if p.Locations[request.Caller] != v.Location {
		t.Errorf("the return address is at %+v, and the stack at %+v", p.Locations, v.Location)
	}
	if code := ReadMap(pid); filepath.Base(code.MPILibrary()) != "libmpi.so.1" {
		t.Errorf("the MPI library is %q", code.MPILibrary())
	}

	request.Caller++
	if other := viewInProcess(t, pid, request); other.InRecordedCall || other.Mark != v.Mark {
		t.Errorf("with another call on record: %+v", other)
	}
}

func TestViewOfACallback(t *testing.T) {
	pid, request := startCaller(t, buildCaller(t), "callback")
	v := viewInProcess(t, pid, request)
	if !v.Callback || v.OnlyLibrary || v.Call != "MPI_Recv" || v.Location.Function != "callback" {
		t.Errorf("got %+v", v)
	}
}

func TestSeparateDebugFileMustMatch(t *testing.T) {
	program := buildCaller(t)
	run(t, "objcopy", "--only-keep-debug", program, program+".debug")
	run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+program+".debug", program)
	pid, _ := startCaller(t, program)
	if got := viewInProcess(t, pid, Request{}).Location; got.Function != "exchange" || got.Line == 0 {
		t.Errorf("with the debug file: %+v", got)
	}
	run(t, "truncate", "--size=+1", program+".debug")
	if got := viewInProcess(t, pid, Request{}).Location; got.Module != "caller" || got.Line != 0 {
		t.Errorf("with a debug file that has changed: %+v", got)
	}
}
