package proc

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
)

func TestTraceStopsAreToldFromOthers(t *testing.T) {
	const stopped, eventStop = 0x7f, 128 << 16
	for status, want := range map[syscall.WaitStatus]bool{
		stopped | syscall.WaitStatus(syscall.SIGTTIN)<<8:             false,
		stopped | syscall.WaitStatus(syscall.SIGTTIN)<<8 | eventStop: true,
		stopped | syscall.WaitStatus(syscall.SIGTRAP)<<8 | eventStop: true,
		stopped | syscall.WaitStatus(syscall.SIGTRAP|0x80)<<8:        true,
		syscall.WaitStatus(syscall.SIGTRAP | 0x80):                   false, // killed, with a core
		0x85 << 8: false, // exited
	} {
		if got := isTraceStop(status); got != want {
			t.Errorf("status %#x: got %v", uint32(status), got)
		}
	}
}

// A process may have only one Reaper, so all tests share this one.
var testReaper = sync.OnceValue(NewReaper)

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// startShell runs a script whose stdin stays open. All descendants are killed when the test ends.
func startShell(t *testing.T, script string) (pid int, ended chan syscall.WaitStatus) {
	t.Helper()
	input, err := PipeTo()
	if err != nil {
		t.Fatal(err)
	}
	defer input.CloseTheirs()
	ended = make(chan syscall.WaitStatus, 1)
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{input.Theirs}}
	pid, err = testReaper().Start("/bin/sh", []string{"sh", "-c", script}, attr, OnEnd(ended))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		KillAll(func() Table { return ReadTable().Below(os.Getpid()) })
		input.Ours.Close()
		await(t, "no child is left", Childless)
	})
	return pid, ended
}

func TestEndsAreReportedAndDescribed(t *testing.T) {
	for script, want := range map[string]string{
		"exit 3":        "exited with status 3",
		"kill -KILL $$": "was killed by SIGKILL",
		"kill -USR1 $$": "was killed by SIGUSR1 (user defined signal 1)",
		"kill -40 $$":   "was killed by signal 40",
	} {
		_, ended := startShell(t, script)
		if got := exit.Describe(<-ended); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestOrphansAreAdoptedAndKilled(t *testing.T) {
	_, ended := startShell(t, "sleep 600 & exit")
	<-ended
	orphans := Descendants()
	if len(orphans) != 1 || orphans[0].Parent != os.Getpid() || testReaper().Childless() {
		t.Fatalf("the descendants are %+v", orphans)
	}
	if left := KillAll(func() Table { return Descendants() }); len(left) > 0 || Alive(orphans[0].Pid) {
		t.Errorf("%+v are left", left)
	}
	for !testReaper().Childless() {
		<-testReaper().Emptied()
	}
}

func TestAbandonedHelperIsNotWaitedFor(t *testing.T) {
	pid, _ := startShell(t, "printf "+UnwaitedName+" >/proc/$$/comm; read line")
	await(t, "it has its name", func() bool { return Status(pid, "State") != "" && len(Descendants()) == 0 })
	testReaper().AbandonUnwaited()
	if Childless() || !testReaper().Childless() {
		t.Error("only the Reaper must ignore the helper")
	}
}

func TestAGrandchildWithTheHelpersNameIsADescendant(t *testing.T) {
	startShell(t, "sh -c 'printf "+UnwaitedName+" >/proc/$$/comm; read line'; exit")
	await(t, "it is listed", func() bool {
		return slices.ContainsFunc(Descendants(), func(p Process) bool { return p.Name == UnwaitedName })
	})
}
