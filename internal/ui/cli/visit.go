package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/ui/find"
)

func (c *command) finder() find.Finder {
	c.settleShell()
	s := c.current()
	return find.Finder{
		Shell: c.spec.Shell, HostsOf: hostsOfLauncher, Visit: c.visit, HostsNamed: s.hostOption != nil || s.hostFile.path != "",
		HomeHangs: c.spec.HomeHangs, Warn: func(text string) { c.tell([]string{text}) },
	}
}

// hostsOfLauncher reads another launcher's command line as if it were ours. Where that fails, its allocation may still tell.
func hostsOfLauncher(pid int, withArguments bool) (l alloc.Listing) {
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)) // then its host file is not found
	sys, args := system{proc.Strings(pid, "environ"), dir}, proc.Strings(pid, "cmdline")
	const timeout = 2 * time.Second
	chdir := func(dir string) error { return hung.Do(timeout, dir, func() error { return os.Chdir(dir) }) }
	if own, err := hung.Getwd(); err == nil && chdir(dir) == nil {
		defer func() { _ = chdir(own) }() // nothing that follows needs it
	}
	tries := [][]string{nil}
	if withArguments && len(args) > 0 {
		tries = [][]string{args[1:], nil}
	}
	for _, args := range tries {
		c, err := parse(args, sys)
		if err != nil || c.request() != nil {
			continue
		}
		if c.spec.Batch != nil {
			l.Scheduler, l.ID = c.spec.Batch.Name, c.spec.BatchID
		}
		for _, list := range c.spec.Lists() {
			for _, entry := range list.Entries {
				l.Hosts = append(l.Hosts, entry.Name)
			}
		}
		break
	}
	l.Hosts = slices.Compact(slices.Sorted(slices.Values(l.Hosts)))
	return l
}

// visit starts agents on the hosts that the user has named, or else on those of l. Of the schedulers, only Slurm starts tasks for a caller outside the job.
func (c *command) visit(l alloc.Listing, visitor func(job.Visit)) error {
	v := *c
	v.segments = []*segment{{hostOption: c.current().hostOption, hostStyle: c.current().hostStyle, hostFile: c.current().hostFile}}
	v.spec.Request.Apps, v.spec.Visitor, v.spec.Quiet, v.ras = nil, visitor, true, selection{only: true}
	v.env = slices.DeleteFunc(slices.Clone(c.env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return alloc.IsAllocationVariable(name)
	})
	if !c.finder().HostsNamed {
		for _, name := range l.Hosts {
			v.current().hostOption = append(v.current().hostOption, hostlist.Entry{Host: hostlist.Host{Name: name}})
		}
		v.env = append(v.env, l.Env()...)
		v.starterArgs = maps.Clone(c.starterArgs)
		v.starterArgs[l.Scheduler] = slices.Concat(l.StarterArgs(), c.starterArgs[l.Scheduler])
	}
	if err := v.request(); err != nil {
		return err
	}
	if status := job.Run(&v.spec).Status; status != 0 {
		return errors.New("the job's hosts could not be looked at")
	}
	return nil
}
