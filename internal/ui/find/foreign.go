package find

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file finds the jobs that other launchers have started.

// A foreignJob is a job of another launcher, as far as it is known before its hosts are asked.
type foreignJob struct {
	Finder
	localPart jobinfo.ForeignJob // its ranks on this host, if it has any
	launcher  proc.Process       // if that is on this host
	commands  string             // the command lines of the launcher and its descendants
	listing   alloc.Listing      // if it was found through its scheduler
	namedKey  string             // the key by which the user has named it, if any
	stacks    evidence.Stacks    // that the present look is to take
}

func isLauncher(p proc.Process) bool {
	return words.HasPrefix(p.Name, "mpirun", "mpiexec", "orterun", "prterun") || alloc.IsLauncher(p.Name)
}

// foreignJobs returns those that have a launcher or ranks on this host. Root sees all users' jobs, unless ownOnly.
func (f Finder) foreignJobs(candidates []contact.Candidate, ownOnly bool) (targets []Target) {
	table, parts := proc.ReadTable(), survey.ListForeign()
	isVisible := func(pid int) bool {
		return proc.Status(pid, "Uid") == strconv.Itoa(os.Getuid()) || os.Getuid() == 0 && !ownOnly
	}
	for _, launcher := range outermostLaunchers(table, candidates, isVisible) {
		job := foreignJob{Finder: f, launcher: launcher}
		below := table.Below(launcher.Pid)
		for _, p := range append(below, launcher) {
			job.commands += strings.Join(proc.Strings(p.Pid, "cmdline"), " ") + "\n"
		}
		if remote.StartsRankrun(job.commands) {
			continue
		}
		i := slices.IndexFunc(parts, func(part jobinfo.ForeignJob) bool {
			isFirstRank := func(p proc.Process) bool { return p.Pid == part.Pids[0] }
			return job.owns(part) || slices.ContainsFunc(below, isFirstRank)
		})
		if i >= 0 {
			job.localPart = parts[i]
			parts = slices.Delete(parts, i, i+1)
		}
		targets = append(targets, job.target())
	}
	// The remaining ranks have their launcher on another host, or were started by a scheduler's daemon.
	for _, part := range parts {
		isListed := slices.ContainsFunc(targets, func(t Target) bool {
			return alloc.IsLauncher(t.Launcher) && part.Launcher == t.Launcher && t.Batch == part.Batch
		})
		if isVisible(part.Pids[0]) && !isListed {
			targets = append(targets, foreignJob{Finder: f, localPart: part}.target())
		}
	}
	return targets
}

// outermostLaunchers returns the other launchers on this host. It leaves out those that run below a launcher, such as
// the srun that mpirun starts, and rankrun itself when it has been started through a link named mpirun.
func outermostLaunchers(table proc.Table, candidates []contact.Candidate, isVisible func(pid int) bool) []proc.Process {
	isRankrun, isAnyLauncher := map[int]bool{}, map[int]bool{}
	for _, c := range candidates {
		if c.IsHere() {
			isRankrun[c.Pid] = true
			isAnyLauncher[c.Pid] = true
		}
	}
	var launchers []proc.Process
	for _, p := range table {
		if isLauncher(p) && isVisible(p.Pid) && proc.IsOnThisHost(p.Pid) {
			launchers = append(launchers, p)
			isAnyLauncher[p.Pid] = true
		}
	}
	return slices.DeleteFunc(launchers, func(p proc.Process) bool {
		isNested := slices.ContainsFunc(proc.AncestorsOf(p.Pid), func(pid int) bool { return isAnyLauncher[pid] })
		return isRankrun[p.Pid] || isNested
	})
}

// owns reports whether some ranks are the job's, by their token: a text that is in the launcher's command lines, or
// that ends in its pid.
func (j foreignJob) owns(part jobinfo.ForeignJob) bool {
	namesPid := j.launcher.Pid != 0 && strings.HasSuffix(part.Token, fmt.Sprintf("-%d@", j.launcher.Pid))
	return part.Token != "" && (strings.Contains(j.commands, part.Token) || namesPid)
}

func (j foreignJob) target() Target {
	part := j.localPart
	t := Target{Look: j.look, Watch: j.watch, Listed: report.Listed{
		Job:      cmp.Or(part.Key, j.namedKey, j.listing.ID, "named hosts"),
		Program:  part.Program,
		Launcher: cmp.Or(j.launcher.Name, part.Launcher),
		Batch:    cmp.Or(part.Batch, j.listing.ID),
		Size:     part.Size,
	}}
	for _, pid := range part.Pids {
		t.aliases = append(t.aliases, strconv.Itoa(pid))
	}
	if pid := j.launcher.Pid; pid != 0 {
		t.Job = strconv.Itoa(pid)
		t.Pid = pid
		t.isLocal = true
		t.Host, _ = os.Hostname() // it is only shown
		t.Batch = alloc.JobID(survey.EnvOf(pid))
		t.aliases = append(t.aliases, part.Key)
	}
	return t
}

// jobsElsewhere returns jobs that have nothing on this host: one on the hosts that the user has named, or those in the
// user's batch jobs. ids are the batch jobs that name is known to mean.
func (f Finder) jobsElsewhere(name string, ids []string) (targets []Target) {
	if f.HostsNamed {
		return []Target{foreignJob{Finder: f, namedKey: name}.target()}
	}
	if name == "" {
		ids = alloc.Running()
	} else if len(ids) == 0 {
		ids = []string{name}
	}
	if len(ids) == 1 {
		return f.batchJob(ids[0])
	}
	for _, id := range ids { // these are only to be listed, so their hosts are not needed
		targets = append(targets, foreignJob{Finder: f, listing: alloc.Listing{ID: id}}.target())
	}
	return targets
}

// batchJob returns the target for a scheduler's job id, or none if no such job runs.
func (f Finder) batchJob(id string) []Target {
	listing, runs := alloc.List(id)
	if !runs {
		return nil
	}
	job := foreignJob{Finder: f, listing: listing}
	if strings.HasPrefix(id, listing.ID+".") { // the id names one step of the job
		job.namedKey = id
	}
	return []Target{job.target()}
}

// hosts returns where the job's ranks may be.
func (j foreignJob) hosts() alloc.Listing {
	switch {
	case j.listing.Hosts != nil:
		return j.listing
	case j.launcher.Pid == 0 && j.localPart.Key == "":
		return alloc.Listing{}
	case j.launcher.Pid == 0:
		return j.HostsOf(j.localPart.Pids[0], false)
	}
	// A scheduler's own launcher, such as srun, does not take the arguments of mpirun.
	isSchedulers := alloc.IsLauncher(j.launcher.Name)
	listing := j.HostsOf(j.launcher.Pid, !isSchedulers)
	for _, name := range hydraHosts(j.commands) {
		if !slices.Contains(listing.Hosts, name) {
			listing.Hosts = append(listing.Hosts, name)
		}
	}
	if isSchedulers && listing.ID == "" { // it has asked for an allocation by itself
		if ids := alloc.Running(); len(ids) == 1 {
			listing, _ = alloc.List(ids[0]) // if that has just ended, there are no hosts
		}
	}
	return listing
}

// hydraHosts returns the hosts in the command lines of Hydra's remote shells. Hydra's own arguments are of no use,
// because it cuts them to pieces as it reads them.
func hydraHosts(commands string) (names []string) {
	remoteShell := regexp.MustCompile(`(?m)^\S*[sr]sh .*?(\S+) "?\S*hydra_pmi_proxy`)
	for _, match := range remoteShell.FindAllStringSubmatch(commands, -1) {
		if _, err := hostlist.ParseName(match[1]); err == nil {
			names = append(names, match[1])
		}
	}
	return names
}
