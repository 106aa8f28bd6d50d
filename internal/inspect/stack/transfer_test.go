package stack

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

func buildTransfers(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "transfers")
	run(t, "gcc", "-O1", "-o", program, "testdata/transfers.c")
	return program
}

// interruptAnyway stops a thread whatever it does, as happens to one that enters a call just after it was seen to run.
func interruptAnyway(tracer *Tracer, pid int) {
	thread := &Thread{Request: Request{Tid: pid}}
	tracer.capture([]target{{Thread: thread, pid: pid, topSize: minTopSize, forceStop: tracer.finishesTransfers()}})
}

func TestStopsLeaveSystemCallsWhole(t *testing.T) {
	program := buildTransfers(t)
	const ways = "write writev send sendmsg sendfile recv recvmsg recv-datagram getrandom epoll"
	for way := range strings.FieldsSeq(ways) {
		t.Run(way, func(t *testing.T) {
			if !repairsCalls && !strings.HasPrefix(way, "write") {
				t.Skip("this call may never sleep, and then only a repair keeps it whole")
			}
			cmd := exec.CommandContext(t.Context(), program, way)
			input, _ := cmd.StdinPipe()
			pipe, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() { _ = cmd.Wait() }()
			defer func() { _ = input.Close() }()
			output := bufio.NewReader(pipe)
			pid := cmd.Process.Pid
			tracer := &Tracer{}
			if _, err := output.ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			for i := range 60 {
				interruptAnyway(tracer, pid)
				if i%2 == 0 && way != "epoll" { // the program ignores this, but it wakes a thread that is traced
					_ = cmd.Process.Signal(syscall.SIGWINCH)
				}
				for tracer.isWorking() {
					time.Sleep(time.Millisecond)
				}
				time.Sleep(time.Duration(i) * 20 * time.Microsecond)
			}
			if tracer := proc.Status(pid, "TracerPid"); tracer != "0" {
				t.Errorf("the process is still traced by %s", tracer)
			}
			_ = input.Close()
			if line, _ := output.ReadString('\n'); line != "0 faults\n" {
				t.Errorf("the process says %q", line)
			}
		})
	}
}

// A transient tracer may be killed at any moment, so it must not stay attached to finish a write.
func TestTransientTracerLeavesABlockedWriteAtOnce(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "dd", "if=/dev/zero", "bs=1M", "count=1")
	pipe, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Wait() }()
	pid := cmd.Process.Pid
	tracer := &Tracer{Transient: true}
	if _, err := pipe.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	thread := &Thread{Request: Request{Tid: pid}}
	tracer.capture([]target{{Thread: thread, pid: pid, topSize: minTopSize, forceStop: true}})
	tracer.Close()
	if by := proc.Status(pid, "TracerPid"); by != "0" {
		t.Errorf("the process is still traced by %s", by)
	}
	if rest, _ := io.ReadAll(pipe); len(rest) != 1<<20-1 {
		t.Errorf("%d bytes have followed the first", len(rest))
	}
}

func TestTransferAdvances(t *testing.T) {
	rest := &transfer{address: 1, size: 2, buffers: []buffer{{100, 10}, {0, 0}, {200, 20}}}
	for _, step := range []struct {
		result        int64
		more          bool
		address, size uint64
	}{
		{4, true, 104, 6}, {-errnoRestartSys, true, 104, 6}, {6, true, 200, 20}, {-int64(syscall.EINTR), true, 200, 20},
		{5, true, 205, 15}, {-int64(syscall.EPIPE), false, 205, 15}, {0, false, 205, 15},
	} {
		more := rest.advance(step.result)
		if next := rest.next(); more != step.more || next.args[1] != step.address || next.args[2] != step.size {
			t.Fatalf("%+v: got %v, %+v", step, more, next)
		}
	}
	if rest.advance(15) || rest.done != 30 {
		t.Errorf("after the last byte: %+v", rest)
	}
}
