package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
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
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// checking is the options of check.
type checking struct {
	save, against string
	throughMPI    bool
	linkedMPI     string // the library that was tried
	checkOption   string // the last that was given
}

func checkOptions() []option {
	file := func(name string, field func(*command) *string) func(*command, []string) error {
		return func(c *command, values []string) error {
			c.checkOption = name
			return parsed(parsePath, field)(c, values)
		}
	}
	return []option{
		{names: "--mpi", help: "Also send messages between all hosts through your MPI library, which is what tries a fabric. It needs the library's mpicc on PATH, or in $MPICC.",
			apply: flag(func(c *command) { c.throughMPI, c.checkOption = true, "--mpi" })},
		{names: "--save", values: "FILE", help: "Save what was found, for --against.", apply: file("--save", func(c *command) *string { return &c.save })},
		{names: "--against", values: "FILE", help: "List what differs from a saved check, such as one that was run by hand.", apply: file("--against", func(c *command) *string { return &c.against })},
	}
}

func (c *command) check(args []string) (int, error) {
	c.takeFormat()
	if c.format == "svg" || c.topologies != nil || c.cpus != nil || c.from != "" {
		return 0, exit.Errorf(exit.Usage, "--topology, --cpus, --svg and --from are no options of rankrun check, which looks at real hosts")
	}
	saved, err := c.prepareCheck()
	if err != nil {
		return 0, err
	}
	spec, err := c.withPrograms()
	if err != nil {
		return 0, exit.From(err, exit.Usage)
	}
	exchanged, errExchange := "", error(nil)
	if c.throughMPI { // before the job, which takes over this process's children
		if exchanged, errExchange = c.exchange(args); isFinal(errExchange) {
			return 0, errExchange
		}
	}
	var cluster *facts.Cluster
	apps := spec.Programs
	spec.Programs, spec.Checks, spec.Visitor = nil, true, func(v job.Visit) { cluster = v.Check(apps) }
	if status := job.Run(spec).Status; status != 0 {
		return status, nil
	}
	cluster.MPILinked = c.linkedMPI
	paths := probe.ReadExchange(exchanged, cluster.Hosts)
	if cluster.Paths, cluster.TriedMPI = append(cluster.Paths, paths...), c.throughMPI; errExchange != nil && !slices.ContainsFunc(paths, func(p facts.Path) bool { return p.Trouble != "" }) {
		cluster.MPIFailed = errExchange.Error()
	}
	outcome := report.Check{Cluster: cluster, Against: c.against, Findings: check.Of(cluster)}
	if saved != nil {
		outcome.Differences = check.Against(saved, cluster.Hosts)
	}
	return c.tellCheck(outcome)
}

// prepareCheck refuses now what would fail after the work, and returns the hosts to compare with.
func (c *command) prepareCheck() (saved []facts.Host, err error) {
	if !c.reportsTyped { // the variable's file is for jobs
		c.spec.Reports = nil
	}
	if err := cmp.Or(c.checkReports(), checkWritable(c.save)); err != nil || c.against == "" {
		return nil, err
	}
	text, err := textfile.ReadUpTo("saved check", c.against, report.MaxSaved)
	if err != nil {
		return nil, exit.From(err, exit.Usage)
	}
	if saved, err = report.ReadHosts(text); err != nil {
		return nil, exit.Errorf(exit.Usage, "cannot compare with %s: %v", c.against, err)
	}
	return saved, nil
}

func (c *command) tellCheck(outcome report.Check) (status int, err error) {
	for _, path := range c.spec.Reports {
		err = errors.Join(err, outcome.Save(path))
	}
	if c.save != "" {
		err = errors.Join(err, report.Write(c.save, outcome.JSON()))
	}
	render := outcome.Text
	if c.format == "json" {
		render = outcome.JSON
	}
	if check.HasFault(outcome.Findings) {
		status = exit.Failure
	}
	return status, errors.Join(printOut(render()), err)
}

// exchangeRole is the first argument of a rankrun that runs the job of check --mpi. The check's own arguments follow.
const exchangeRole = "--internal-exchange"

func isFinal(err error) bool {
	_, final := errors.AsType[*exit.Error](err)
	return final
}

// exchange returns the output of that job. An exit.Error says that it could not be tried.
func (c *command) exchange(args []string) (string, error) {
	mpicc := cmp.Or(c.get("MPICC"), "mpicc")
	c.tell([]string{"sending through the MPI library of " + mpicc})
	program, err := probe.BuildExchange(mpicc)
	if err != nil {
		return "", exit.Errorf(exit.Failure, "--mpi needs the MPI library's compiler, and %s fails: %v\nPut the right mpicc on PATH, or name it in MPICC.", mpicc, strings.TrimSpace(err.Error()))
	}
	cmd := exec.Command(proc.Self, append([]string{exchangeRole}, args...)...)
	c.linkedMPI = probe.LinkedMPI(program)
	var said strings.Builder
	cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = bytes.NewReader(program), &said, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	output, err := cmd.Output()
	if err != nil {
		return string(output), fmt.Errorf("%.600s", cmp.Or(strings.Join(strings.Fields(said.String()), " "), err.Error()))
	}
	return string(output), nil
}

// runExchange keeps the hosts and the environment of a command line, and gives each host one rank.
func (c *command) runExchange() (int, error) {
	s := c.segments[0]
	s.argv, s.count, s.perHost, c.perHost, c.segments = probe.ExchangeCommand(), 0, 1, 0, c.segments[:1]
	c.placement, c.spec.Request.Policy = placement{}, place.Policy{}
	spec, err := c.withPrograms()
	if err != nil {
		return 0, err
	}
	spec.Input, spec.Format, spec.MergeStderr, spec.Reports = idset.Range(0, idset.MaxID), console.Format{}, false, nil
	spec.Quiet, spec.Verbose, spec.Timeout, spec.Watch = true, false, 5*time.Minute, watchdog.Policy{StallAfter: 30 * time.Second, KillOn: watchdog.Stall}
	if err := c.prepareWatch(context.Background()); err != nil {
		return 0, err
	}
	return job.Run(spec).Status, nil
}
