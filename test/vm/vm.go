// Package vm boots Debian's arm64 kernel under qemu, for tests that need a kernel of their own:
// another architecture, cgroups that they may change, NUMA, or Yama. The guest has no network and no disk.
package vm

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file boots a guest, and runs scripts in it through its serial console.

// Qemu is the emulator.
const Qemu = "/usr/bin/qemu-system-aarch64"

// The guest's users.
const (
	Root = "root"
	User = "user" // has no privileges
)

// Packages returns the directory into which scripts/install-deps unpacks the guest's Debian packages.
func Packages() string { return filepath.Join(rig.Deps(), "vm-arm64") }

// A Machine is a running guest with four CPUs in two NUMA nodes. It runs one script at a time.
type Machine struct {
	mu      sync.Mutex
	qemu    *exec.Cmd
	input   io.Writer
	console *bufio.Reader
}

// A Result is what a script did.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Boot starts a guest that has the files of the directory programs on its PATH.
// It keeps its image in the directory scratch.
func Boot(programs, scratch string) (*Machine, error) {
	kernels, _ := filepath.Glob(filepath.Join(Packages(), "boot/vmlinuz-*")) // The pattern is valid.
	if len(kernels) != 1 {
		return nil, fmt.Errorf("%s has %d kernels, and not one", Packages(), len(kernels))
	}
	image, err := makeImage(programs, scratch)
	if err != nil {
		return nil, err
	}
	m := &Machine{qemu: exec.Command(Qemu, "-M", "virt", "-cpu", "cortex-a72", "-smp", "4", "-m", "2048",
		"-object", "memory-backend-ram,id=m0,size=1G", "-numa", "node,memdev=m0,cpus=0-1",
		"-object", "memory-backend-ram,id=m1,size=1G", "-numa", "node,memdev=m1,cpus=2-3",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-nic", "none", "-no-reboot",
		"-kernel", kernels[0], "-initrd", image, "-append", "console=ttyAMA0 loglevel=1 panic=-1")}
	m.qemu.Stderr = os.Stderr
	m.qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if m.input, err = m.qemu.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := m.qemu.StdoutPipe()
	if err != nil {
		return nil, err
	}
	m.console = bufio.NewReader(output)
	if err := m.qemu.Start(); err != nil {
		return nil, err
	}
	if _, err := m.await("@ready", 5*time.Minute); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Run has bash run a script as a user, in an empty directory. The script is killed when its time limit has passed.
func (m *Machine) Run(user, script string, limit time.Duration) (Result, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	encoded := base64.StdEncoding.EncodeToString([]byte(script))
	if _, err := fmt.Fprintln(m.input, user, int(limit.Seconds()), encoded); err != nil {
		return Result{}, err
	}
	answer, err := m.await("@result", limit+time.Minute)
	if err != nil {
		return Result{}, err
	}
	return parseResult(answer)
}

// await returns the rest of the next line that starts with a word. It ends a guest that takes too long.
func (m *Machine) await(word string, limit time.Duration) (string, error) {
	timer := time.AfterFunc(limit, m.kill)
	defer timer.Stop()
	var others strings.Builder
	for {
		line, err := m.console.ReadString('\n')
		if err != nil {
			return "", fmt.Errorf("the guest has crashed, or has given no answer in %v:\n%s%s", limit, &others, line)
		}
		if rest, found := strings.CutPrefix(line, word); found {
			return strings.TrimSpace(rest), nil
		}
		others.WriteString(line)
	}
}

// parseResult reads "STATUS,STDOUT,STDERR", of which the last two are in base64.
func parseResult(answer string) (Result, error) {
	if fields := strings.Split(answer, ","); len(fields) == 3 {
		status, badStatus := strconv.Atoi(fields[0])
		stdout, badStdout := base64.StdEncoding.DecodeString(fields[1])
		stderr, badStderr := base64.StdEncoding.DecodeString(fields[2])
		if badStatus == nil && badStdout == nil && badStderr == nil {
			return Result{status, string(stdout), string(stderr)}, nil
		}
	}
	return Result{}, fmt.Errorf("the guest's answer is garbled: %.200q", answer)
}

// kill ignores the error, which only means that qemu has ended already.
func (m *Machine) kill() { _ = m.qemu.Process.Kill() }

// Close ends the guest.
func (m *Machine) Close() {
	m.kill()
	_ = m.qemu.Wait() // The error only reports the kill.
}
