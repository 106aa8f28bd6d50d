package thishost

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/rankrun/rankrun/internal/system/proc"
)

func TestDescriptionNamesThisHostAndItsCPUs(t *testing.T) {
	alone, err := Describe(false)
	if err != nil {
		t.Fatal(err)
	}
	hostname, _ := os.Hostname()
	mask, _ := proc.Affinity()
	if alone.Hostname != hostname || !slices.Equal(alone.Topology.Granted, mask) {
		t.Errorf("got %s with CPUs %v, want %s with %v", alone.Hostname, alone.Topology.Granted, hostname, mask)
	}
	amongOthers, err := Describe(true)
	if err != nil || amongOthers.MachineID != alone.MachineID {
		t.Errorf("the same machine is described in two ways: %+v, %v", amongOthers, err)
	}
}

func TestSignalsAreCaught(t *testing.T) {
	signals := CatchSignals()
	if err := syscall.Kill(os.Getpid(), syscall.SIGUSR2); err != nil {
		t.Fatal(err)
	}
	if got := <-signals; got != syscall.SIGUSR2 {
		t.Errorf("got %v", got)
	}
}
