package cli

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
	"github.com/rankrun/rankrun/internal/ui/find"
)

// This file holds what why, profile, top and ps share: reading the name of a job, and giving package find the means to
// reach it.

// aboutJob ends their help texts.
const aboutJob = "JOB is an id from rankrun ps, a scheduler's job id, or the process id of a launcher. Leave it " +
	"out if you have only one job."

// takeJobName returns the JOB of a subcommand's command line, or "". Options may follow it.
func takeJobName(o *cmdline.Options, subcommand string) (string, error) {
	name, err := o.TakeOperand()
	switch foreign := o.Plan.LastGiven; {
	case err != nil:
		return "", asUsageError(err)
	case len(o.Operands()) > 0 || len(o.Commands()) > 1:
		return "", exit.Errorf(exit.Usage, "%s takes one job; write it as: rankrun %[1]s [JOB] [--json]", subcommand)
	case o.Watch.For != nil && subcommand != "profile" && subcommand != "top":
		return "", exit.Errorf(exit.Usage, "--for is no option of rankrun %s", subcommand)
	case foreign != "" && foreign != "--json":
		return "", exit.Errorf(exit.Usage, "%s is no option of rankrun %s", foreign, subcommand)
	}
	return name, nil
}

func newFinder(in *invocation, subcommand string) find.Finder {
	return find.Finder{
		Subcommand: subcommand,
		Shell:      in.options.Shell(),
		HomeHangs:  in.options.Job.HomeHangs,
		HostsNamed: in.options.NamesHosts(),
		HostsOf:    hostsOfProcess,
		FleetOn:    in.fleetOn,
		Warn:       func(text string) { in.printNotes(text) },
	}
}

// fleetOn returns how to start agents on the hosts that the user has named, or else on those of the listing.
func (in *invocation) fleetOn(listing alloc.Listing) (*fleet.Config, error) {
	spec, err := in.options.VisitSpec(listing)
	if err != nil {
		return nil, err
	}
	return &spec.Config, nil
}

// hostsOfProcess returns the hosts of the job that another process belongs to. If the process is a launcher, its
// command line is read as if it were ours. Otherwise, or if that fails, its allocation may still name the hosts.
func hostsOfProcess(pid int, isLauncher bool) alloc.Listing {
	process := otherProcess(pid)
	if argv := proc.Strings(pid, "cmdline"); isLauncher && len(argv) > 0 {
		if listing, ok := hostsOfCommandLine(argv[1:], process); ok {
			return listing
		}
	}
	listing, _ := hostsOfCommandLine(nil, process)
	return listing
}

// otherProcess describes a process for the parser. If its working directory cannot be entered, or hangs, files with
// relative paths are looked for in ours.
func otherProcess(pid int) cmdline.Process {
	const timeout = 2 * time.Second
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)) // After a failure dir is "", which cannot be entered.
	err := hung.Do(timeout, dir, func() error { return unix.Access(dir, unix.X_OK) })
	return cmdline.Process{Env: proc.Strings(pid, "environ"), Dir: dir, Other: err == nil}
}

func hostsOfCommandLine(args []string, process cmdline.Process) (listing alloc.Listing, ok bool) {
	options, err := cmdline.Parse(args, process)
	if err != nil || options.ReadAppFile() != nil {
		return listing, false
	}
	spec, err := options.HostsSpec()
	if err != nil {
		return listing, false
	}
	if spec.Batch != nil {
		listing.Scheduler, listing.ID = spec.Batch.Name, spec.BatchID
	}
	for _, list := range spec.Lists() {
		for _, entry := range list.Entries {
			listing.Hosts = append(listing.Hosts, entry.Name)
		}
	}
	slices.Sort(listing.Hosts)
	listing.Hosts = slices.Compact(listing.Hosts)
	return listing, true
}
