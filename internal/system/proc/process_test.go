package proc

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

func TestFactsOfAWaitingChild(t *testing.T) {
	const script = "trap : USR1; read line"
	pid, _ := startShell(t, script)
	await(t, "it reads its stdin", func() bool {
		call, blocked := BlockedIn(pid, pid)
		return blocked && call.Number == syscall.SYS_READ && call.First == 0
	})
	for fact, holds := range map[string]bool{
		"it sleeps":             TaskOf(pid, pid).State == 'S' && TaskOf(pid, pid).Alive(),
		"it has one thread":     slices.Equal(Threads(pid), []int{pid}),
		"it has its arguments":  slices.Equal(Strings(pid, "cmdline"), []string{"sh", "-c", script}),
		"it catches only USR1":  Catches(pid, syscall.SIGUSR1) && !Catches(pid, syscall.SIGUSR2),
		"it has written memory": WrittenMemory(pid) > 0,
		"it is on this host":    IsOnThisHost(pid) && !IsInContainer(pid),
		"it has no child":       len(Children(pid)) == 0,
		"this is its parent":    os.Getpid() == 1 || AncestorsOf(pid)[0] == os.Getpid(),
	} {
		if !holds {
			t.Errorf("it is not so that %s", fact)
		}
	}
}

func TestBelowSkipsExceptionsAndSurvivesACycle(t *testing.T) {
	table := Table{
		{Pid: 1, Parent: 3}, {Pid: 2, Parent: 1}, {Pid: 3, Parent: 2},
		{Pid: 4, Parent: 1}, {Pid: 5, Parent: 4},
	}
	want := Table{table[1], table[2], table[0]}
	if got := table.Below(1, 4); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAffinityCanBeNarrowed(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, err := Affinity()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = SetAffinity(all) }()
	one := idset.Of(slices.Collect(all.All())[0])
	if err := SetAffinity(one); err != nil {
		t.Fatal(err)
	}
	if got, err := Affinity(); err != nil || !slices.Equal(got, one) {
		t.Errorf("got %v, %v; want %v", got, err, one)
	}
	if err := SetAffinity(nil); err == nil {
		t.Error("an empty set was accepted")
	}
}

func TestKernelFilesReadsAsPackageOSDoes(t *testing.T) {
	want, _ := os.ReadFile("/proc/self/cmdline")
	if got, err := fs.ReadFile(KernelFiles{}, "proc/self/cmdline"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := fs.ReadFile(KernelFiles{}, "proc/self/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestOurEndOfAChannelTakesDeadlines(t *testing.T) {
	for name, open := range map[string]func() (Channel, error){"pipe": PipeFrom, "socket": SocketPair} {
		c, err := open()
		if err != nil {
			t.Fatal(err)
		}
		if files := Inherited(int(c.Theirs) + 1); files[c.Theirs] != Closed {
			t.Errorf("%s: other children would inherit it", name)
		}
		_ = c.Ours.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, err := c.Ours.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: got %v", name, err)
		}
		c.CloseTheirs()
		c.Ours.Close()
	}
}
