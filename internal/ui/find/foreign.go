package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A stranger is a job that another launcher has started, as far as it is known before its hosts are asked.
type stranger struct {
	Finder
	here     jobinfo.ForeignJob // its part on this host, if it has one
	launcher proc.Process       // if that is on this host
	marks    string             // the arguments of the launcher's processes
	listing  alloc.Listing      // if it was found through its scheduler
	key      string             // that the user has named
}

func isLauncher(p proc.Process) bool {
	return words.HasPrefix(p.Name, "mpirun", "mpiexec", "orterun", "prterun") || p.Name == "srun"
}

// foreign returns the jobs that have a launcher or ranks on this host. With ownOnly, root too sees only its own.
func (f Finder) foreign(leads []contact.Candidate, ownOnly bool) (targets []Target) {
	table, parts := proc.ReadTable(), survey.ListForeign()
	isOwn := func(pid int) bool {
		uid := proc.Status(pid, "Uid")
		return uid == strconv.Itoa(os.Getuid()) || os.Getuid() == 0 && !ownOnly
	}
	var within []int // launchers start srun, and srun starts another
	for _, l := range leads {
		if l.IsHere() {
			within = append(within, l.Pid)
		}
	}
	launchers := slices.DeleteFunc(slices.Clone(table), func(p proc.Process) bool { return !isLauncher(p) || !isOwn(p.Pid) || !proc.IsOnThisHost(p.Pid) })
	for _, p := range launchers {
		within = append(within, p.Pid)
	}
	for _, p := range launchers {
		s := stranger{Finder: f, launcher: p}
		below := table.Below(p.Pid)
		for _, process := range append(below, p) {
			s.marks += strings.Join(proc.Strings(process.Pid, "cmdline"), " ") + "\n"
		}
		isOurs := slices.ContainsFunc(leads, func(l contact.Candidate) bool { return l.IsHere() && l.Pid == p.Pid }) // through a link named mpirun
		if isOurs || slices.ContainsFunc(proc.AncestorsOf(p.Pid), func(pid int) bool { return slices.Contains(within, pid) }) || remote.StartsRankrun(s.marks) {
			continue
		}
		if i := slices.IndexFunc(parts, func(part jobinfo.ForeignJob) bool {
			return s.owns(part) || slices.ContainsFunc(below, func(p proc.Process) bool { return p.Pid == part.Pids[0] })
		}); i >= 0 {
			s.here, parts = parts[i], slices.Delete(parts, i, i+1)
		}
		targets = append(targets, s.target())
	}
	for _, part := range parts {
		if isOwn(part.Pids[0]) && !slices.ContainsFunc(targets, func(t Target) bool { return t.Launcher == "srun" && part.Launcher == "srun" && t.Batch == part.Batch }) {
			targets = append(targets, stranger{Finder: f, here: part}.target())
		}
	}
	return targets
}

func (s stranger) owns(part jobinfo.ForeignJob) bool {
	return part.Token != "" && (strings.Contains(s.marks, part.Token) || strings.HasSuffix(part.Token, fmt.Sprintf("-%d@", s.launcher.Pid)) && s.launcher.Pid != 0)
}

func (s stranger) target() Target {
	hostname, _ := os.Hostname() // only for looks
	t := Target{Look: s.look, Listed: report.Listed{
		Job: cmp.Or(s.here.Key, s.key, s.listing.ID, "named hosts"), Program: s.here.Program, Launcher: cmp.Or(s.launcher.Name, s.here.Launcher), Batch: cmp.Or(s.here.Batch, s.listing.ID), Size: s.here.Size,
	}}
	for _, pid := range s.here.Pids {
		t.aliases = append(t.aliases, strconv.Itoa(pid))
	}
	if pid := s.launcher.Pid; pid != 0 {
		t.Job, t.Host, t.Pid, t.local, t.Batch = strconv.Itoa(pid), hostname, pid, true, alloc.JobID(survey.EnvOf(pid))
		t.aliases = append(t.aliases, s.here.Key)
	}
	return t
}

// elsewhere returns jobs that have nothing on this host: those on the hosts that the user has named, or in a batch job.
func (f Finder) elsewhere(name string) (targets []Target) {
	if f.HostsNamed {
		return []Target{stranger{Finder: f, key: name}.target()}
	}
	ids := []string{name}
	if name == "" {
		ids = alloc.Running()
	}
	for _, id := range ids {
		s := stranger{Finder: f, listing: alloc.Listing{ID: id}}
		if len(ids) == 1 {
			var runs bool
			if s.listing, runs = alloc.List(id); !runs {
				break
			}
			if id != s.listing.ID && strings.HasPrefix(id, s.listing.ID+".") { // one of Slurm's steps
				s.key = id
			}
		}
		targets = append(targets, s.target())
	}
	return targets
}

// hosts returns where the job's ranks may be.
func (s stranger) hosts() alloc.Listing {
	switch {
	case s.listing.Hosts != nil:
		return s.listing
	case s.launcher.Pid == 0 && s.here.Key == "":
		return alloc.Listing{}
	case s.launcher.Pid == 0:
		return s.HostsOf(s.here.Pids[0], false)
	}
	l := s.HostsOf(s.launcher.Pid, s.launcher.Name != "srun")
	// Hydra cuts its own arguments to pieces as it reads them, but its remote shells name the hosts.
	for _, login := range regexp.MustCompile(`(?m)^\S*[sr]sh .*?(\S+) "?\S*hydra_pmi_proxy`).FindAllStringSubmatch(s.marks, -1) {
		if _, err := hostlist.ParseName(login[1]); err == nil && !slices.Contains(l.Hosts, login[1]) {
			l.Hosts = append(l.Hosts, login[1])
		}
	}
	if s.launcher.Name == "srun" && l.ID == "" { // it has asked for an allocation by itself
		if ids := alloc.Running(); len(ids) == 1 {
			l, _ = alloc.List(ids[0])
		}
	}
	return l
}

func (s stranger) look(contact.Question) (snapshot *evidence.Snapshot, err error) {
	if s.here.Key != "" && s.here.Ranks.Len() >= s.here.Size {
		watch := survey.Attach(s.here.Key, nil)
		defer watch.Close()
		hostname, _ := os.Hostname() // only for looks
		return s.observe([]jobinfo.ForeignJob{s.here}, nil, nil, func(ask msg.Survey) *evidence.Snapshot {
			snapshot := &evidence.Snapshot{Time: time.Now()}
			if host := watch.Survey(context.Background(), hostname, &ask); host.Ranks != nil {
				snapshot.Hosts = append(snapshot.Hosts, host)
			}
			return snapshot
		})
	}
	err = errors.New("no host could be reached")
	errVisit := s.Visit(s.hosts(), func(v job.Visit) {
		parts, gaps := v.Seek()
		if parts, err = s.choose(parts, gaps); err == nil {
			snapshot, err = s.observe(parts, gaps, v.CheckStuck, v.Survey)
		}
	})
	return snapshot, cmp.Or(errVisit, err)
}

// choose returns the parts that are the job's, among those of all jobs on its hosts.
func (s stranger) choose(parts []jobinfo.ForeignJob, gaps []evidence.Gap) ([]jobinfo.ForeignJob, error) {
	key, batch := cmp.Or(s.here.Key, s.key), cmp.Or(s.listing.ID, alloc.JobID(survey.EnvOf(s.launcher.Pid)))
	narrow := func(test func(jobinfo.ForeignJob) bool) {
		if slices.ContainsFunc(parts, test) {
			parts = slices.DeleteFunc(parts, func(part jobinfo.ForeignJob) bool { return !test(part) })
		}
	}
	parts = slices.DeleteFunc(parts, func(part jobinfo.ForeignJob) bool {
		return key != "" && part.Key != key || key == "" && batch != "" && part.Batch != "" && !alloc.IsCalled(part.Batch, batch)
	})
	narrow(s.owns)
	narrow(func(part jobinfo.ForeignJob) bool { return (part.Launcher == "srun") == (s.launcher.Name == "srun") })
	var keys []string
	for _, part := range parts {
		if name := fmt.Sprintf("%s (%s)", part.Key, part.Program); !slices.ContainsFunc(keys, func(known string) bool { return strings.HasPrefix(known, part.Key+" ") }) {
			keys = append(keys, name)
		}
	}
	switch {
	case len(keys) > 1:
		return nil, fmt.Errorf("those hosts run several jobs: %s; name one, and its hosts with --host", words.List(keys))
	case len(keys) == 1:
		return parts, nil
	}
	text := "no MPI rank of yours was found on the job's hosts; if they are elsewhere, name their hosts with --host"
	for _, gap := range gaps[:min(len(gaps), 3)] {
		text += "\n" + gap.Text
	}
	return nil, errors.New(text)
}

func (s stranger) observe(parts []jobinfo.ForeignJob, gaps []evidence.Gap, check func(*diagnose.Diagnosis) []string, take func(msg.Survey) *evidence.Snapshot) (*evidence.Snapshot, error) {
	first, size, found := parts[0], 0, idset.Set(nil)
	for _, part := range parts {
		size, found = max(size, part.Size, part.Ranks[len(part.Ranks)-1].Hi+1), found.Union(part.Ranks)
	}
	if missing := idset.Range(0, size-1).Without(found); missing != nil {
		gaps = append(gaps, evidence.Gap{Ranks: missing, Text: "not found: they have ended, or are on other hosts, which --host can name"})
	}
	var err error
	d, errLook := observe.Observer{Check: check, Survey: func(_ evidence.Scope, stacks evidence.Stacks) *evidence.Snapshot {
		snapshot := take(msg.Survey{Stacks: stacks, Foreign: first.Key})
		snapshot.Job, snapshot.Program, snapshot.Launcher, snapshot.Size, snapshot.Gaps = s.target().Job, first.Program, first.Launcher, size, gaps
		if err = snapshot.Check(); err != nil {
			snapshot.Hosts = nil
		}
		return snapshot
	}}.Look(evidence.AllStacks)
	if err != nil {
		return nil, fmt.Errorf("the ranks that were found are not those of one job: %w", err)
	}
	if errLook != nil {
		return nil, errLook
	}
	return d.Evidence, nil
}
