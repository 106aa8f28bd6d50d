package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds check --mpi. It compiles a small MPI program that exchanges messages between all hosts, and runs
// that as a job of its own. A process can launch only once, so a second rankrun process runs that job. The program
// travels to the ranks on stdin, which spares the hosts a shared file system.

// exchangeRole is the first argument of that second process. The check's own arguments follow.
const exchangeRole = "--internal-exchange"

// An exchange is the result of that job.
type exchange struct {
	library string // the MPI library that the program is linked to
	output  string
	failure string // empty if the job has ended well
}

// tryExchange returns an error only if the job could not be tried. A job that fails is a finding of the check.
func tryExchange(in *invocation) (*exchange, error) {
	mpicc := cmp.Or(in.options.Process.Getenv("MPICC"), "mpicc")
	in.printNotes("sending through the MPI library of " + mpicc)
	program, err := probe.BuildExchange(mpicc)
	if err != nil {
		return nil, exit.Errorf(exit.Failure, "--mpi needs the MPI library's compiler, and %s fails: %v\n"+
			"Put the right mpicc on PATH, or name it in MPICC.", mpicc, strings.TrimSpace(err.Error()))
	}
	result := &exchange{library: probe.LinkedMPI(program)}
	var stderr strings.Builder
	cmd := exec.Command(proc.Self, append([]string{exchangeRole}, in.args...)...)
	cmd.Stdin = bytes.NewReader(program)
	cmd.Stderr = &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	output, err := cmd.Output()
	result.output = string(output)
	if err != nil {
		oneLine := strings.Join(strings.Fields(stderr.String()), " ")
		result.failure = fmt.Sprintf("%.600s", cmp.Or(oneLine, err.Error()))
	}
	return result, nil
}

// addTo adds the result to the facts of a check. The job's failure is recorded only if no path explains it.
func (e *exchange) addTo(cluster *facts.Cluster) {
	paths := probe.ReadExchange(e.output, cluster.Hosts)
	cluster.TriedMPI = true
	cluster.MPILinked = e.library
	cluster.Paths = append(cluster.Paths, paths...)
	if !slices.ContainsFunc(paths, func(p facts.Path) bool { return p.Trouble != "" }) {
		cluster.MPIFailed = e.failure
	}
}

// runExchange is the second process. It keeps the hosts and the environment of the check's command line, and
// overrides all that would disturb the output or let the job hang.
func runExchange(in *invocation) (int, error) {
	in.options.RunOncePerHost(probe.ExchangeCommand())
	spec, err := in.options.Spec()
	if err != nil {
		return 0, err
	}
	spec.Input = idset.Range(0, idset.MaxID)
	spec.Format = console.Format{}
	spec.MergeStderr = false
	spec.Reports = nil
	spec.Quiet = true
	spec.Verbose = false
	spec.Timeout = 5 * time.Minute
	spec.Watch = watchdog.Policy{StallAfter: 30 * time.Second, KillOn: watchdog.Stall}
	if err := addRecorder(context.Background(), spec, in.options.Watch.NoRecord); err != nil {
		return 0, err
	}
	return in.launcher.run(spec), nil
}
