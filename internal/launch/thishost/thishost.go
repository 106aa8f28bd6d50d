// Package thishost holds what the launcher, a guard and an agent all need from the host on which they run:
// its description, and the signals that a scheduler or a user sends to the job there.
//
// It reads /proc, /sys and the environment, and installs signal handlers. It writes nothing.
package thishost

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/tune"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// Machine describes the CPUs that this process may use.
func Machine() (*topo.Machine, error) {
	mask, err := proc.Affinity()
	if err != nil {
		return nil, err
	}
	return topo.Discover(proc.KernelFiles{}, mask)
}

// Devices lists the GPUs and adapters. It does not apply variables such as CUDA_VISIBLE_DEVICES.
func Devices() topo.Devices {
	// NVIDIA's device files are made when the first program uses a GPU, and until then their absence means nothing.
	awaitsFirstUse := errors.Is(unix.Access("/dev/nvidiactl", unix.F_OK), unix.ENOENT)
	return topo.DiscoverDevices(proc.KernelFiles{}, func(file string) error {
		if awaitsFirstUse && strings.HasPrefix(file, "/dev/nvidia") && unix.Access(file, unix.F_OK) != nil {
			return nil
		}
		// A device cgroup answers this as it would an open, which may take seconds since it starts the GPU.
		return unix.Access(file, unix.R_OK|unix.W_OK)
	})
}

// Describe returns the Hello of an agent that runs in this process, or in a child of it.
// amongOthers says that the job has further hosts, so that this one's network matters.
func Describe(amongOthers bool) (*msg.Hello, error) {
	machine, err := Machine()
	if err != nil {
		return nil, err
	}
	// What cannot be read is left out of the machine's identity.
	hostname, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	return &msg.Hello{
		MachineID: fmt.Sprintln(string(boot), hostname, network, os.Getuid()),
		Hostname:  hostname,
		Topology:  machine,
		Binding:   alloc.Binding(os.Getenv),
		Basics:    probe.Basics(amongOthers),
		Hardware:  tune.Hardware(proc.KernelFiles{}),
	}, nil
}

// CatchSignals starts catching the signals that agents and guards report to the launcher, and returns them.
func CatchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU)
	return signals
}
