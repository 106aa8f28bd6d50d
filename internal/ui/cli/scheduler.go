package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// scheduling is the options about schedulers.
type scheduling struct {
	plm, ras selection
	launcher string // as -launcher names it
	ownAgent bool   // plm_rsh_agent names a remote shell

	disabled    map[string]bool     // by a scheduler's name: its DisableParameter is on
	starterArgs map[string][]string // by a scheduler's name: the value of its ArgsParameter

	launcherTyped, programTyped bool // -launcher and -launcher-exec are on the command line
}

// A selection is Open MPI's list of the components that may be used, or that may not. The zero one admits all.
type selection struct {
	names []string
	only  bool
}

func parseSelection(text string, known ...string) (selection, error) {
	list, excludes := strings.CutPrefix(text, "^")
	s := selection{strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }), !excludes && list != ""}
	if s.only && !slices.ContainsFunc(known, s.admits) {
		return selection{}, errNoEffect
	}
	return s, nil
}

func (s selection) admits(name string) bool { return slices.Contains(s.names, name) == s.only }

var errOtherLauncher = errors.New("rankrun cannot use")

// hydraScheduler returns the scheduler that Hydra calls so, if this is one of its jobs.
func (c *command) hydraScheduler(name, others string) (*alloc.Scheduler, error) {
	all := alloc.Schedulers()
	i := slices.IndexFunc(all, func(s *alloc.Scheduler) bool { return s.Hydra == name })
	switch {
	case i < 0:
		return nil, fmt.Errorf("%w %.40q; choose %s, %s", errOtherLauncher, name, others, hydraNames())
	case !all[i].InJob(c.get):
		return nil, fmt.Errorf("%w %s outside its jobs; submit the job, or leave this out", errOtherLauncher, all[i].Name)
	}
	return all[i], nil
}

func (c *command) useLauncher(name string) error {
	switch name {
	case "ssh", "rsh":
		c.spec.Shell.Commands = [][]string{{name}}
	case "fork":
	default:
		if _, err := c.hydraScheduler(name, "ssh, rsh, fork"); err != nil {
			return err
		}
	}
	c.launcher, c.forkAll, c.launcherTyped = name, name == "fork", c.typed
	return nil
}

// settleShell lets -launcher-exec win, wherever it stands.
func (c *command) settleShell() {
	if c.shellProgram != "" {
		c.spec.Shell.Commands = [][]string{{c.shellProgram}}
	}
}

func (c *command) useAllocation(name string) error {
	if name == "user" {
		c.ras = selection{only: true}
		return nil
	}
	s, err := c.hydraScheduler(name, "user")
	if err == nil {
		c.ras = selection{[]string{s.RAS}, true}
	}
	return err
}

// parsePorts also takes Hydra's LOW:HIGH.
func parsePorts(text string) (idset.Set, error) {
	ports, err := idset.Parse(strings.ReplaceAll(text, ":", "-"))
	if err != nil || len(ports) == 0 || ports[0].Lo == 0 || ports[len(ports)-1].Hi > 65535 {
		return nil, fmt.Errorf("%.40q is not a range of ports; write one such as 50000-50100", text)
	}
	return ports, nil
}

// findAllocation returns the hosts that the scheduler has given the job, or nil if there are none or the user has turned them down.
func (c *command) findAllocation() (list *hostlist.List, err error) {
	admitted := func(s *alloc.Scheduler) bool { return c.ras.admits(s.RAS) }
	if c.spec.Allocation, err = alloc.Detect(c.get, admitted); c.spec.Allocation == nil {
		c.spec.Allocation, _ = alloc.Detect(c.get, func(s *alloc.Scheduler) bool { return !admitted(s) }) // it may still start the hosts
	} else {
		list, c.spec.Request.MoreSlots = c.spec.Allocation.Hosts, c.spec.Allocation.MoreSlots
		if remark := c.spec.Allocation.Remark; remark != "" {
			c.note(remark)
		}
	}
	for _, s := range alloc.Schedulers() {
		if s.InJob(c.get) && (c.spec.Batch == nil || c.spec.Allocation != nil && c.spec.Allocation.Name == s.Name) {
			c.spec.Batch, c.spec.BatchID = s, s.JobID(c.get)
		}
	}
	return list, err
}

// chooseStarter decides between the scheduler and the remote shell, once the hosts are known.
func (c *command) chooseStarter() error {
	if c.isDescribed() || c.forkAll {
		return nil
	}
	a, err := c.spec.Allocation, errors.New("there is no allocation of such a scheduler")
	wanted := a != nil && a.InJob(c.get) && c.wantsScheduler(a.Scheduler)
	if wanted {
		err = c.useStarter(a)
	}
	switch {
	case err == nil:
	case c.launcherTyped && c.launcher != "ssh" && c.launcher != "rsh":
		return fmt.Errorf("-launcher %s: %w; leave that option out, or choose ssh", c.launcher, err)
	case wanted && slices.ContainsFunc(c.spec.Lists(), func(l *hostlist.List) bool { return l.Entries[0].Key() != l.Entries[len(l.Entries)-1].Key() }):
		c.note(fmt.Sprintf("%v, so other hosts are reached by ssh, where %s can neither count nor end their ranks\nIf that is meant, add -launcher ssh.", err, a.Name))
	case !wanted && c.launcher == "" && c.plm.only && !c.plm.admits("rsh") && !c.plm.admits("isolated"):
		c.note(fmt.Sprintf("the parameter plm has no effect: %v", err))
	}
	return nil
}

func (c *command) useStarter(a *alloc.Allocation) error {
	here := alloc.NewLocalHost()
	for _, list := range c.spec.Lists() {
		for i, entry := range list.Entries {
			if host := a.Spelling(entry.Host); a.Has(host) {
				list.Entries[i].Name = host.Name
			} else if !here.IsCalled(host) {
				return fmt.Errorf("%s is not in %s", entry.Name, a.Hosts.Source)
			}
		}
	}
	path, err := a.Starter(c.get, c.shellProgram)
	if err != nil {
		return err
	}
	c.spec.Starter = append([]string{path}, c.starterArgs[a.Name]...)
	return nil
}

// wantsScheduler lets Open MPI's parameters win over Hydra's variables, which Slurm sets for every job.
func (c *command) wantsScheduler(s *alloc.Scheduler) bool {
	switch {
	case c.launcherTyped:
		return c.launcher == s.Hydra
	case !c.plm.admits(s.PLM) || c.disabled[s.Name] || s.PLM == alloc.RshComponent && c.ownAgent || c.programTyped:
		return false
	}
	return c.launcher == s.Hydra || c.shellProgram == "" && (c.launcher == "" || c.plm.only && s.PLM != "rsh")
}

// eachScheduler returns one of the names of each scheduler. It leaves out those that are empty.
func eachScheduler(name func(*alloc.Scheduler) string) (names []string) {
	for _, s := range alloc.Schedulers() {
		if name(s) != "" {
			names = append(names, name(s))
		}
	}
	return names
}

// enumerate joins names as in "a, b or c".
func enumerate(names []string, conjunction string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}

// hydraNames lists the schedulers as -launcher and -rmk call them.
func hydraNames() string {
	return enumerate(eachScheduler(func(s *alloc.Scheduler) string { return s.Hydra }), "or")
}

// schedulerSettings returns the parameters that choose a scheduler, or that apply to one.
func schedulerSettings() (table []setting) {
	var plms, countAsRsh []string
	for _, s := range alloc.Schedulers() {
		if p := s.DisableParameter; p.Names != "" {
			table = append(table, setting{p.Names, p.Help, switched(func(c *command, on bool) { c.disabled[s.Name] = on })})
		}
		if p := s.ArgsParameter; p.Names != "" {
			table = append(table, setting{p.Names, p.Help, func(c *command, value string) (err error) {
				c.starterArgs[s.Name], err = splitWords(value)
				return err
			}})
		}
		if s.PLM == alloc.RshComponent {
			countAsRsh = append(countAsRsh, " "+s.Name+" counts as rsh.")
		} else {
			plms = append(plms, s.PLM)
		}
	}
	rases := eachScheduler(func(s *alloc.Scheduler) string { return s.RAS })
	return append(table,
		setting{"plm", "What may start other hosts: a list of rsh (or ssh), " + enumerate(plms, "and") +
			", or ^ and a list of what may not." + strings.Join(countAsRsh, ""),
			func(c *command, value string) (err error) {
				c.plm, err = parseSelection(strings.ReplaceAll(value, "ssh", "rsh"), append(plms, "rsh", "isolated")...)
				return err
			}},
		setting{"ras", "Whose allocation may be read: a list of " + enumerate(rases, "and") + ", or ^ and a list of whose may not.",
			func(c *command, value string) (err error) {
				c.ras, err = parseSelection(value, rases...)
				return err
			}},
	)
}
