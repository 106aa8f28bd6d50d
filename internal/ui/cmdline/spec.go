package cmdline

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/visible"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the builder of a job's Spec: its entry points, the order of its steps, and the programs.

// RequireProgram returns an error unless every segment of the command line names a program.
func (o *Options) RequireProgram() error {
	switch {
	case len(o.Operands()) > 0:
		return nil
	case len(o.segments) > 1:
		return errors.New("no program follows the last ':'; write it as: rankrun -n 2 ./a : -n 4 ./b")
	}
	return errors.New("no program is named; write it as: rankrun -n 4 ./program\nrankrun --help lists the options")
}

// Spec returns the job that the options ask for. A program's command may be empty, since plan and check need none.
func (o *Options) Spec() (*job.Spec, error) {
	b := newBuilder(o)
	if err := cmp.Or(b.addPrograms(), b.applyStrict()); err != nil {
		return nil, err
	}
	return b.finish()
}

// HostsSpec returns a Spec that has the hosts and the way to start them, and no programs.
func (o *Options) HostsSpec() (*job.Spec, error) { return newBuilder(o).finish() }

// VisitSpec is HostsSpec for looking at another job. The hosts are those that the user has named, or else those of
// the listing. The batch job that this process may be in plays no part.
func (o *Options) VisitSpec(listing alloc.Listing) (*job.Spec, error) {
	named := o.lastSegment()
	s := &segment{hostOption: named.hostOption, hostStyle: named.hostStyle, hostFile: named.hostFile}
	visit := *o
	visit.segments = []*segment{s}
	visit.Job.Quiet = true
	visit.remote.ras = admitNone()
	visit.Process.Env = slices.DeleteFunc(slices.Clone(o.Process.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return alloc.IsAllocationVariable(name)
	})
	if !s.namesHosts() {
		for _, name := range listing.Hosts {
			s.hostOption = append(s.hostOption, hostlist.Entry{Host: hostlist.Host{Name: name}})
		}
		// If the scheduler starts tasks for a process outside the job, the builder is to find that job's allocation.
		visit.Process.Env = append(visit.Process.Env, listing.Env()...)
		visit.remote.starterArgs = map[string][]string{
			listing.Scheduler: slices.Concat(listing.StarterArgs(), o.remote.starterArgs[listing.Scheduler]),
		}
	}
	return visit.HostsSpec()
}

// A builder makes one Spec from Options.
type builder struct {
	options *Options
	spec    *job.Spec

	isDefaultThreads map[int]bool // by a value of OMP_NUM_THREADS: the scheduler's answer
}

func newBuilder(o *Options) *builder {
	spec := o.Job
	spec.Notes = slices.Clone(spec.Notes)
	spec.Shell = o.Shell()
	if debugged := jobinfo.Debugged(spec.Wraps); debugged != nil && !o.inputGiven {
		spec.Input = debugged
	}
	return &builder{options: o, spec: &spec, isDefaultThreads: map[int]bool{}}
}

func (b *builder) note(text string) { b.spec.Notes = append(b.spec.Notes, text) }

// finish works out where ranks may go. Each step needs the one before: a rankfile or an allocation may name the
// hosts, and the hosts decide whether the scheduler can start them.
func (b *builder) finish() (*job.Spec, error) {
	if err := b.combinePolicy(); err != nil {
		return nil, err
	}
	allocated, err := b.findAllocation()
	if err != nil {
		return nil, err
	}
	if err := b.addApps(newHostChooser(b, allocated)); err != nil {
		return nil, err
	}
	if err := b.chooseStarter(); err != nil {
		return nil, err
	}
	if b.options.hosts.isDisplayed {
		b.displayHosts()
	}
	if b.options.Process.CalledAs != "" {
		b.spec.Request.SlotsRemark = b.options.remarkOnSlots
	}
	if err := b.spec.Request.Check(); err != nil {
		return nil, err
	}
	return b.spec, nil
}

func (b *builder) addPrograms() error {
	var exported []string // by the -x options of earlier programs
	for _, s := range b.options.segments {
		program, err := b.program(s, exported)
		if err != nil {
			return err
		}
		b.spec.Programs = append(b.spec.Programs, program)
		exported = append(exported, s.env.exported...)
	}
	first := b.spec.Programs[0]
	b.spec.GPUVariables = jobinfo.App{Env: visible.Relevant(first.Env), Set: visible.Relevant(first.Set)}
	differs := func(app jobinfo.App) bool { return !slices.Equal(visible.Relevant(app.Set), b.spec.GPUVariables.Set) }
	if b.spec.Request.UsesGPUs() && slices.ContainsFunc(b.spec.Programs, differs) {
		return errors.New("the programs are given different variables for GPUs, but rankrun deals GPUs to the whole " +
			"job; set such a variable for all programs, or leave out the option for GPUs")
	}
	return nil
}

func (b *builder) program(s *segment, exported []string) (jobinfo.App, error) {
	process, env, placement := b.options.Process, b.options.env, b.options.placement
	app := jobinfo.App{
		Argv:       s.argv,
		Dir:        cmp.Or(s.dir, env.dir),
		DirGiven:   s.dir != "" || env.dir != "",
		Prefix:     env.prefix,
		Env:        process.Env,
		Set:        slices.Concat(env.shared.set, exported, s.env.set),
		Chosen:     env.setByFiles,
		Interfaces: env.interfaces,
		IsForPALS:  b.options.Dialect == PALS || placement.cpuBind != "" || placement.depth > 0,
	}
	if len(s.argv) > 0 && s.argv[0] == "" {
		return app, errors.New("the program's name is empty; check the variable that should hold it")
	}
	if err := process.checkForRshForm(s, app); err != nil {
		return app, err
	}
	if !filepath.IsAbs(app.Dir) {
		if process.Dir == "" {
			return app, errors.New("the present directory no longer exists; change to another")
		}
		app.Dir = filepath.Join(process.Dir, app.Dir)
	}
	for _, directory := range slices.Concat(s.path, filepath.SplitList(env.path)) {
		if !filepath.IsAbs(directory) {
			directory = filepath.Join(process.Dir, directory)
		}
		app.Path = append(app.Path, directory)
	}
	app.Env, app.EnvOnly = process.passedOn(s.env, env.shared)
	return app, nil
}

// passedOn returns the variables that a program's ranks inherit, and whether an option has listed them.
func (p Process) passedOn(own, shared variables) (env []string, isListed bool) {
	deciding := own
	if deciding.passing == passDefault {
		deciding = shared
	}
	env, isListed = p.Env, deciding.passing == passListed
	if isListed {
		env = nil
		for _, name := range deciding.listed {
			if value, ok := p.lookupEnv(name); ok {
				env = append(env, name+"="+value)
			}
		}
	}
	for _, name := range slices.Concat(own.omitted, shared.omitted) {
		env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return isEntryOf(name, entry) })
	}
	return env, isListed
}
