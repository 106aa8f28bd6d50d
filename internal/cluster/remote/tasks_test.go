package remote

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// runTask is the end of a stand-in starter program. It skips the program's own arguments, and runs the task here.
const runTask = `while [ "$1" != /bin/sh ]; do shift; done; "$@"`

// A sample is a scheduler that passes the key in one of the three ways.
type sample struct{ scheduler, program string }

func keyOnStdin() sample { return sample{"Grid Engine", runTask} }
func keyInFile() sample  { return sample{"PBS", runTask} }

// keyInEnv serves many hosts. It runs tasks for a and b, and reports at once that the task of c has failed.
func keyInEnv() sample {
	return sample{"Slurm", `echo 'srun: error: c: task 2: Exited with exit code 1'
case "$*" in *--nodelist=c\ *) exit 1;; esac
while [ "$1" != /bin/sh ]; do shift; done
for host in a b; do SLURMD_NODENAME=$host "$@" & done; wait`}
}

func (s sample) method(t *testing.T) msg.LaunchMethod {
	return msg.LaunchMethod{
		Scheduler:   s.scheduler,
		Command:     []string{script(t, "starter", s.program)},
		Self:        testBinary(t),
		Directories: []string{t.TempDir()},
		Timeout:     ample,
		Listen:      msg.ListenConfig{Key: dial.NewKey()},
	}
}

func TestTasksConnectWithEachKeyChannel(t *testing.T) {
	for _, s := range []sample{keyOnStdin(), keyInFile(), keyInEnv()} {
		t.Run(s.scheduler, func(t *testing.T) {
			n, method := newNode(t), s.method(t)
			if reasons := n.start(method, "a", "b"); !slices.Equal(reasons, []string{"", ""}) {
				t.Fatal(reasons)
			}
			n.Release(ample)
			if files, _ := os.ReadDir(method.Directories[0]); len(files) > 0 {
				t.Errorf("%v is left", files)
			}
		})
	}
}

func TestTaskThatCannotSeeRankrunGetsACopy(t *testing.T) {
	method := keyOnStdin().method(t)
	method.Self = filepath.Join(t.TempDir(), "absent")
	method.Directories = []string{filepath.Join(t.TempDir(), "absent"), t.TempDir()}
	if reason := newNode(t).start(method, "a")[0]; reason != "" {
		t.Error(reason)
	}
}

func TestOneFailedTaskOfASharedStarterSparesTheOthers(t *testing.T) {
	reasons := newNode(t).start(keyInEnv().method(t), "a", "b", "c")
	if reasons[0] != "" || reasons[1] != "" {
		t.Error(reasons)
	}
	expectParts(t, reasons[2], "cannot start on c: ", "| srun: error: c: task 2", "srun --overlap")
}

func TestFailedTasksAreExplained(t *testing.T) {
	for program, want := range map[string]string{
		"echo denied; exit 1":               "starter exited with status 1\n| denied\nThe parallel environment",
		"exit 0":                            "the task that starter started has ended",
		"exit 127":                          "can run neither this build at",
		"echo a cannot call back; exit 1":   "or start hosts with -launcher ssh",
		"echo failed to reserve it; exit 2": "limit on address space",
	} {
		method := sample{"Grid Engine", program}.method(t)
		method.Directories = []string{filepath.Join(t.TempDir(), "absent")} // This spares making a copy.
		expectParts(t, newNode(t).start(method, "a")[0], want)
	}
}

func TestSilentTaskTimesOutAndIsKilledOnRelease(t *testing.T) {
	n, method := newNode(t), sample{"LSF", "exec sleep 60"}.method(t)
	method.Timeout = 50 * time.Millisecond
	expectParts(t, n.start(method, "a")[0], "no answer through starter in")
	n.Release(10 * time.Millisecond)
	if c := n.allChildren()[0]; !c.endsWithin(ample) || c.status.Signal() != syscall.SIGKILL {
		t.Errorf("the starter has the status %v", c.status)
	}
}

func TestKeyFileNeedsADirectory(t *testing.T) {
	method := keyInFile().method(t)
	method.Directories = nil
	expectParts(t, newNode(t).start(method, "a")[0], "no directory in which to leave the job's key")
	method.Directories = []string{filepath.Join(t.TempDir(), "absent")}
	expectParts(t, newNode(t).start(method, "a")[0], "cannot leave a file for it in "+method.Directories[0])
}

func TestStagingDirectoryIsPrivateAndRemovesOnlyStaleOnes(t *testing.T) {
	method := keyInFile().method(t)
	parent := method.Directories[0]
	ages := map[string]time.Duration{
		stagingPrefix + "old": 2 * time.Hour, stagingPrefix + "new": 0, "data": 9 * time.Hour,
	}
	for name, age := range ages {
		path, made := filepath.Join(parent, name), time.Now().Add(-age)
		if err := errors.Join(os.Mkdir(path, 0o700), os.Chtimes(path, made, made)); err != nil {
			t.Fatal(err)
		}
	}
	key, err := newStagingDir(parent, method).key()
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{key, filepath.Dir(key)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	for name := range ages {
		if _, err := os.Stat(filepath.Join(parent, name)); (err != nil) != (name == stagingPrefix+"old") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
