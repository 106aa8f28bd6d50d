package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file decides a scheduler's part in a job. There are three separate questions: whether its allocation gives
// the hosts, whose batch job this is, and whether the scheduler or a remote shell starts the hosts.

// findAllocation answers the first two. It returns the allocation's hosts, or nil if there are none or the user has
// turned them down.
func (b *builder) findAllocation() (hosts *hostlist.List, err error) {
	getenv := b.options.Process.schedulerVariable
	admitted := func(s *alloc.Scheduler) bool { return b.options.remote.ras.admits(s.RAS) }
	allocation, err := alloc.Detect(getenv, admitted)
	switch {
	case err != nil:
		return nil, err
	case allocation != nil:
		hosts = allocation.Hosts
		b.spec.Request.MoreSlots = allocation.MoreSlots
		b.spec.Request.TaskSize = allocation.TaskSize
		if allocation.Remark != "" {
			b.note(allocation.Remark)
		}
	default:
		// A scheduler whose allocation is turned down may still start the hosts. If that allocation cannot be read,
		// the remote shell does.
		allocation, _ = alloc.Detect(getenv, func(s *alloc.Scheduler) bool { return !admitted(s) })
	}
	b.spec.Allocation = allocation

	// The batch job is that of the allocation's scheduler, or else of the first whose variables give an id.
	for _, s := range alloc.Schedulers() {
		isAllocations := allocation != nil && allocation.Name == s.Name
		if s.InJob(getenv) && (isAllocations || b.spec.Batch == nil && s.JobID(getenv) != "") {
			b.spec.Batch, b.spec.BatchID = s, s.JobID(getenv)
		}
	}
	return hosts, nil
}

// chooseStarter decides between the scheduler and the remote shell, once the hosts are known. If the scheduler cannot
// be used, the job falls back to the remote shell, unless -launcher has named the scheduler on the command line.
func (b *builder) chooseStarter() error {
	options, a := b.options.remote, b.spec.Allocation
	if b.options.Plan.DescribesHosts() || options.allLocal() {
		return nil
	}
	wanted := a != nil && a.InJob(b.options.Process.Getenv) && options.wants(a.Scheduler)
	obstacle := errors.New("there is no allocation of such a scheduler")
	if wanted {
		obstacle = b.useStarter(a)
	}
	if obstacle != nil && options.ownTask != nil && *options.ownTask {
		b.note("the parameter ras_base_launch_orted_on_hn has no effect: no scheduler starts this job's hosts")
	}
	plmNamesOnlySchedulers := options.plm.only &&
		!options.plm.admits(alloc.RshComponent) && !options.plm.admits(isolatedComponent)
	switch {
	case obstacle == nil:
	case options.launcherTyped && options.launcher != "ssh" && options.launcher != "rsh":
		return fmt.Errorf("-launcher %s: %w; leave that option out, or choose ssh", options.launcher, obstacle)
	case wanted && slices.ContainsFunc(b.spec.Lists(), endsOnAnotherHost):
		b.note(fmt.Sprintf("%v, so other hosts are reached by ssh, where %s can neither count nor end their ranks\n"+
			"If that is meant, add -launcher ssh.", obstacle, a.Name))
	case !wanted && options.launcher == "" && plmNamesOnlySchedulers:
		b.note(fmt.Sprintf("the parameter plm has no effect: %v", obstacle))
	}
	return nil
}

// endsOnAnotherHost is a cheap test for a list of several hosts.
func endsOnAnotherHost(l *hostlist.List) bool {
	return l.Entries[0].Key() != l.Entries[len(l.Entries)-1].Key()
}

// wants reports whether the options let a scheduler start the hosts. Hydra's options on the command line win over
// Open MPI's parameters. Those in turn win over Hydra's variables, which a scheduler may set for every job.
func (r remoteOptions) wants(s *alloc.Scheduler) bool {
	viaRsh := s.PLM == alloc.RshComponent
	switch {
	case r.launcherTyped:
		return r.launcher == s.Hydra
	case r.programTyped, !r.plm.admits(s.PLM), r.disabled[s.Name], viaRsh && r.customShell:
		return false
	case r.launcher == s.Hydra:
		return true
	case r.program != "":
		return false
	}
	namedByPLM := r.plm.only && !viaRsh
	return r.launcher == "" || namedByPLM
}

// useStarter sets the Spec's Starter, or returns why the scheduler cannot start the hosts. On the way it gives the
// hosts the names that the scheduler has for them.
func (b *builder) useStarter(a *alloc.Allocation) error {
	local := alloc.NewLocalHost()
	for _, list := range b.spec.Lists() {
		for i, entry := range list.Entries {
			if host := a.Spelling(entry.Host); a.Has(host) {
				list.Entries[i].Name = host.Name
			} else if !local.IsCalled(host) {
				return fmt.Errorf("%s is not in %s", entry.Name, a.Hosts.Source)
			}
		}
	}
	process, program := b.options.Process, b.options.remote.program
	if strings.Contains(program, "/") { // A bare name is looked for on PATH.
		program = process.resolve(program)
	}
	path, err := a.Starter(process.Getenv, program)
	if err != nil {
		return err
	}
	if ownTask := b.options.remote.ownTask; ownTask != nil {
		a.NeedsOwnTask = *ownTask
	}
	b.spec.Starter = append([]string{path}, b.options.remote.starterArgs[a.Name]...)
	return nil
}
