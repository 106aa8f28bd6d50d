package probe

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A process may have only one Reaper, and cannot use os/exec beside it. So all tests start children through this.
var testProber = sync.OnceValue(func() Prober { return Prober{proc.NewReaper()} })

func shell(script, dir string, timeout time.Duration) (string, error) {
	return testProber().Output([]string{"/bin/sh", "-c", script}, os.Environ(), dir, timeout)
}

func TestOutputJoinsBothStreamsAndTimesOut(t *testing.T) {
	if got, err := shell("echo out; echo err >&2", "/", time.Minute); got != "out\nerr\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := shell("exec sleep 600", "/", 10*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a program that hangs gave %v", err)
	}
}

func TestFilesOfAProgram(t *testing.T) {
	const build = `echo 'int main(void) {}' >p.c && gcc -shared -o libmpi.so.1 p.c &&
		gcc -o program p.c -Wl,--no-as-needed -L. -l:libmpi.so.1`
	dir := t.TempDir()
	if output, err := shell(build, dir, time.Minute); output != "" || err != nil {
		t.Fatal(output, err)
	}
	program := facts.File{Path: dir + "/program"}
	mpiLibrary := func(env ...string) facts.File {
		files := testProber().Files(program, env, dir)
		i := slices.IndexFunc(files, func(f facts.File) bool { return f.Role == facts.MPILibrary })
		if i < 0 || files[0].Build == "" || files[0].Build == files[i].Build {
			t.Fatalf("got %+v", files)
		}
		return files[i]
	}
	if got := mpiLibrary("LD_LIBRARY_PATH=."); got.Path != dir+"/libmpi.so.1" || got.Build == "" {
		t.Errorf("with a relative search path: %+v", got)
	}
	if got := mpiLibrary(); got.Trouble != "is not found" {
		t.Errorf("with no search path: %+v", got)
	}
	if content, _ := os.ReadFile(program.Path); LinkedMPI(content) != "libmpi.so.1" || LinkedMPI(nil) != "" {
		t.Errorf("the program is linked to %q", LinkedMPI(content))
	}
}

func TestAChildsLimitsAreRead(t *testing.T) {
	if limits, _ := testProber().AsARank(); limits[facts.Descriptors] <= 0 {
		t.Errorf("got %v", limits)
	}
}

func TestBusyFindsAProcessThatSpins(t *testing.T) {
	ended := make(chan syscall.WaitStatus, 1)
	attr := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}}
	argv := []string{"sh", "-c", "while :; do :; done"}
	pid, err := testProber().Reaper.Start("/bin/sh", argv, attr, proc.OnEnd(ended))
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		<-ended
	}()
	cpus, _ := proc.Affinity()
	isSpinner := func(p facts.Process) bool { return p.Pid == pid }
	for tries := 1; !slices.ContainsFunc(Busy(cpus), isSpinner); tries++ { // It may sleep while it starts.
		if tries == 100 {
			t.Fatal("the process is not found")
		}
	}
	if got := Busy(nil); len(got) > 0 {
		t.Errorf("%+v run on no CPU", got)
	}
}
