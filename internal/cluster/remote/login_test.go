package remote

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// throughShell returns a method whose remote shell is a script. Its arguments are the host and /bin/sh.
func throughShell(t *testing.T, body string) msg.LaunchMethod {
	return msg.LaunchMethod{Command: []string{script(t, "shell", body)}, Self: testBinary(t), Timeout: ample}
}

func TestLoginRunsTheSameBuildInPlace(t *testing.T) {
	n := newNode(t)
	method := throughShell(t, "printf 'Welcome, with no newline'; exec $2")
	if reason := n.start(method, "a")[0]; reason != "" {
		t.Fatal(reason)
	}
	if want := []string{stageLoggingIn, stageStarting}; !slices.Equal(n.stages, want) {
		t.Errorf("the stages are %q, want %q", n.stages, want)
	}
}

func TestLoginSendsTheBinaryAndLeavesNoFile(t *testing.T) {
	n, temp := newNode(t), t.TempDir()
	method := throughShell(t, "TMPDIR="+quote(temp)+" exec $2")
	method.Self = script(t, "rankrun", `echo "$@"`)
	if reason := n.start(method, "a")[0]; reason != "" {
		t.Fatal(reason)
	}
	if !slices.Contains(n.stages, stageSending) {
		t.Errorf("the stages are %q", n.stages)
	}
	if files, _ := os.ReadDir(temp); len(files) > 0 {
		t.Errorf("%v is left", files)
	}
}

func TestFailedLoginsAreExplained(t *testing.T) {
	for name, c := range map[string]struct {
		shell string
		want  []string
	}{
		"refused": {
			"echo Connection refused >&2; exit 255",
			[]string{"on a, while logging in: shell exited with status 255\n| Connection refused", "a true` works"},
		},
		"no stdin": {"exec $2 </dev/null", []string{"must pass its stdin on"}},
		"another CPU": {
			"echo rankrun send vax; exec sleep 60",
			[]string{"while sending rankrun: it is a machine of type vax"},
		},
		"a start-up file fails": {"echo no such module; exit 1", []string{"| no such module"}},
	} {
		t.Run(name, func(t *testing.T) {
			expectParts(t, newNode(t).start(throughShell(t, c.shell), "a")[0], c.want...)
		})
	}
}

func TestSilentLoginTimesOut(t *testing.T) {
	method := throughShell(t, "exec sleep 60")
	method.Timeout = 50 * time.Millisecond
	expectParts(t, newNode(t).start(method, "a")[0], "no answer through shell in", "raise --start-timeout")
}

func TestMissingRemoteShell(t *testing.T) {
	method := msg.LaunchMethod{Command: []string{filepath.Join(t.TempDir(), "absent")}, Timeout: ample}
	expectParts(t, newNode(t).start(method, "a")[0], "cannot start on a: ", "no such file")
}

// The shell stays above the guard. It must end with it, and not go on to ask for a copy.
func TestShellOutlivesASignalButNotItsGuard(t *testing.T) {
	for _, program := range []string{"/bin/sh", "bash --posix"} {
		t.Run(program, func(t *testing.T) { testShellAboveAGuard(t, program) })
	}
}

func testShellAboveAGuard(t *testing.T, program string) {
	t.Helper()
	n := newNode(t)
	if reason := n.start(throughShell(t, "exec "+program), "a")[0]; reason != "" {
		t.Fatal(reason)
	}
	shell := n.allChildren()[0]
	guards := proc.ReadTable().Below(shell.pid)
	if len(guards) != 1 {
		t.Fatalf("below the shell are %+v", guards)
	}
	_ = syscall.Kill(shell.pid, syscall.SIGTERM)
	if shell.endsWithin(100 * time.Millisecond) {
		t.Fatal("SIGTERM has ended the shell")
	}
	_ = syscall.Kill(guards[0].Pid, syscall.SIGKILL)
	expectParts(t, n.reasonForLoss(), "has closed")
	if !shell.endsWithin(ample) || shell.status.ExitStatus() != exit.Signal(syscall.SIGKILL) {
		t.Errorf("the shell has the status %v", shell.status)
	}
}

func TestOnlyADroppedLoginIsRepeated(t *testing.T) {
	const dropped = "kex_exchange_identification: read: Connection reset by peer"
	for message, isRepeated := range map[string]bool{
		dropped: true,
		"channel 0: open failed: connect failed. " + dropped: false,
		"Permission denied (publickey).":                     false,
	} {
		n, tried := newNode(t), quote(filepath.Join(t.TempDir(), "tried"))
		n.isLauncher = true
		shell := "test -e " + tried + " && exec $2; touch " + tried + "; echo " + quote(message) + " >&2; exit 255"
		if reason := n.start(throughShell(t, shell), "a")[0]; (reason == "") != isRepeated {
			t.Errorf("after %q, the reason for a failure is %q", message, reason)
		}
	}
}

func TestStreamsOfAnotherProgramAtThePathAreNotTheLink(t *testing.T) {
	n := newNode(t)
	method := throughShell(t, "TMPDIR="+quote(t.TempDir())+" exec $2 -e")
	method.Self = script(t, "rankrun", "cat; printf %s "+quote(tree.Greeting)+"; echo unknown option >&2; exit 2")
	if reason := n.start(method, "a")[0]; reason != "" || !slices.Contains(n.stages, stageSending) {
		t.Errorf("the stages are %q: %s", n.stages, reason)
	}
}
