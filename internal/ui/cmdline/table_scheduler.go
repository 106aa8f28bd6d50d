package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
)

// This file derives from alloc.Schedulers the values and parameters that name a scheduler.

// A selection is Open MPI's list of the components that may be used, or of those that may not. The zero value
// admits all.
type selection struct {
	names []string
	only  bool // names lists those that may be used
}

// admitNone is the selection that admits no component.
func admitNone() selection { return selection{only: true} }

// parseSelection reads "a,b" or "^a,b". A list that admits none of the known components has no effect.
func parseSelection(text string, known []string) (selection, error) {
	list, excludes := strings.CutPrefix(text, "^")
	s := selection{
		names: strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }),
		only:  !excludes && list != "",
	}
	if s.only && !slices.ContainsFunc(known, s.admits) {
		return selection{}, errNoEffect
	}
	return s, nil
}

func (s selection) admits(name string) bool { return slices.Contains(s.names, name) == s.only }

// isolatedComponent is Open MPI's component for a job that starts no other host.
const isolatedComponent = "isolated"

// errOtherLauncher marks a value of -launcher or -rmk that names nothing usable here.
var errOtherLauncher = errors.New("rankrun cannot use")

// hydraScheduler returns the scheduler that Hydra calls by this name, provided that the process is in one of its
// jobs. otherValues lists the option's values that are not schedulers, for the error.
func (p *parser) hydraScheduler(name, otherValues string) (*alloc.Scheduler, error) {
	all := alloc.Schedulers()
	i := slices.IndexFunc(all, func(s *alloc.Scheduler) bool { return s.Hydra == name })
	switch {
	case i < 0:
		return nil, fmt.Errorf("%w %.40q; choose %s, %s", errOtherLauncher, name, otherValues, hydraNames())
	case !all[i].InJob(p.Process.Getenv):
		return nil, fmt.Errorf("%w %s outside its jobs; submit the job, or leave this out",
			errOtherLauncher, all[i].Name)
	}
	return all[i], nil
}

// hydraNames lists the schedulers as -launcher and -rmk call them.
func hydraNames() string {
	var names []string
	for _, s := range alloc.Schedulers() {
		names = append(names, s.Hydra)
	}
	return enumerate(names, "or")
}

// enumerate joins two or more names as in "a, b or c".
func enumerate(names []string, conjunction string) string {
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}

func (p *parser) useAllocation(name string) error {
	if name == "user" {
		p.remote.ras = admitNone()
		return nil
	}
	s, err := p.hydraScheduler(name, "user")
	if err != nil {
		return err
	}
	p.remote.ras = selection{names: []string{s.RAS}, only: true}
	return nil
}

// schedulerParameters returns those that apply to one scheduler, and then those that choose among them.
func schedulerParameters() (table []Parameter) {
	for _, s := range alloc.Schedulers() {
		if own := s.DisableParameter; own.Names != "" {
			disable := boolean(func(p *parser, on bool) { p.remote.disabled[s.Name] = on })
			table = append(table, Parameter{own.Names, own.Help, disable})
		}
		if own := s.ArgsParameter; own.Names != "" {
			setArgs := func(p *parser, value string) (err error) {
				p.remote.starterArgs[s.Name], err = splitWords(value)
				return err
			}
			table = append(table, Parameter{own.Names, own.Help, setArgs})
		}
	}
	return append(table, plmParameter(), rasParameter(), Parameter{
		Names: "ras_base_launch_orted_on_hn",
		Help: "Have the scheduler start the first host's ranks too. The default is 0. In a Slurm job on several " +
			"nodes that have a Slingshot network, it is 1.",
		apply: boolean(func(p *parser, on bool) { p.remote.ownTask = &on }),
	})
}

func plmParameter() Parameter {
	var components []string
	var remarks string
	for _, s := range alloc.Schedulers() {
		if s.PLM == alloc.RshComponent {
			remarks += " " + s.Name + " counts as rsh."
		} else {
			components = append(components, s.PLM)
		}
	}
	known := slices.Concat(components, []string{alloc.RshComponent, isolatedComponent})
	return Parameter{
		Names: "plm",
		Help: "The methods that may start other hosts, as a list of rsh (or ssh), " + enumerate(components, "and") +
			". A list that begins with ^ names the methods that may not." + remarks,
		apply: func(p *parser, value string) (err error) {
			// Open MPI 5 has renamed the rsh component to ssh.
			p.remote.plm, err = parseSelection(strings.ReplaceAll(value, "ssh", alloc.RshComponent), known)
			return err
		},
	}
}

func rasParameter() Parameter {
	var components []string
	for _, s := range alloc.Schedulers() {
		components = append(components, s.RAS)
	}
	return Parameter{
		Names: "ras",
		Help: "The schedulers whose allocation rankrun may use, as a list of " + enumerate(components, "and") +
			". A list that begins with ^ names the schedulers to ignore.",
		apply: func(p *parser, value string) (err error) {
			p.remote.ras, err = parseSelection(value, components)
			return err
		},
	}
}
