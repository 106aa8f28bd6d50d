package cmdline

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file builds the Spec's request for placement: one policy for the job, and the counts of each program.

// combinePolicy joins what the command line says about placement with what was inherited, and reads the rankfile.
func (b *builder) combinePolicy() error {
	options, request := b.options.placement, &b.spec.Request
	mapping := &request.Mapping

	// A script for torchrun chooses its GPU by LOCAL_RANK, and so must see them all.
	if b.spec.Torch && !options.visibilityGiven {
		b.spec.GPUVisibility = jobinfo.AllGPUs
	}
	request.GPUsByLocalRank = request.GPUsPerRank > 0 && b.spec.GPUVisibility == jobinfo.AllGPUs
	if isReplaced, err := b.applyPinning(); isReplaced || err != nil {
		return err
	}
	// A request for several CPUs, or for particular ones, wins over an inherited binding that is wider than a core.
	if (mapping.Width > 1 || mapping.List != nil) && !options.bindingTyped && request.Binding.Level < topo.Core {
		request.Binding = place.Binding{}
	}
	// -N and -ppn win over an inherited pattern that sets the count for each host by itself.
	inherited := options.inherited
	if (inherited.Pattern >= place.PerObject || inherited.Each > 0) &&
		b.options.segments[0].perHost+b.options.hosts.perHost > 0 {
		inherited = place.Mapping{}
	}
	if mapping.Pattern == place.Unmapped && request.Domains == nil {
		*mapping = withModifiers(inherited, *mapping)
	}
	if options.useLAMA {
		request.LAMA = &options.lama
	} else if options.lama != (place.LAMA{}) {
		b.note("the parameters rmaps_lama_* have no effect without: -mca rmaps lama")
	}
	if err := request.Check(); err != nil || mapping.Pattern != place.ByRankfile {
		return err
	}
	text, err := textfile.Read("rankfile", b.options.Process.resolve(mapping.File))
	if err != nil {
		return err
	}
	mapping.Physical = options.isPhysical
	mapping.Pins, err = place.ParseRankfile(mapping.File, text)
	return err
}

// withModifiers returns a mapping with the modifiers of another added, such as :PE=N or :SPAN.
func withModifiers(m, modifiers place.Mapping) place.Mapping {
	if modifiers.List != nil {
		m.List = modifiers.List
	}
	m.Width = cmp.Or(modifiers.Width, m.Width)
	m.File = cmp.Or(modifiers.File, m.File)
	m.Devices = cmp.Or(modifiers.Devices, m.Devices)
	m.Span = m.Span || modifiers.Span
	m.NoLocal = m.NoLocal || modifiers.NoLocal
	m.Ordered = m.Ordered || modifiers.Ordered
	return m
}

// addApps gives the request each program's hosts and counts.
func (b *builder) addApps(chooser *hostChooser) error {
	segments, ppn := b.options.segments, b.options.hosts.perHost
	if ppn == 0 && segments[0].perHost == 0 {
		ppn = b.intelsPerHost()
	}
	for i, s := range segments {
		if s.perHost > 0 && ppn > 0 && s.perHost != ppn {
			return errors.New("-N and -ppn give different counts for each host; leave out one of the two")
		}
		hosts, err := chooser.hostsOf(s)
		if err != nil {
			return err
		}
		app := place.App{
			Count:   s.count,
			PerHost: cmp.Or(s.perHost, segments[0].perHost, ppn),
			Hosts:   hosts.list,
			Lines:   hosts.sequence,
		}
		if i < len(b.spec.Programs) {
			app.Threads = b.threadsOf(b.spec.Programs[i])
		}
		// A program with no count gets a rank for each slot. Beside other programs it gets one rank, so that it
		// leaves them slots, unless it has hosts of its own. The first program's host file is the whole job's.
		hasOwnHosts := s.hostOption != nil || s.hostFile.path != "" && i > 0
		if app.Count == 0 && app.PerHost == 0 && len(segments) > 1 && !hasOwnHosts {
			app.Count = 1
		}
		if b.options.Dialect == PALS && app.PerHost == 0 && len(segments) == 1 {
			app.PerHost = blockSize(app)
		}
		b.spec.Request.Apps = append(b.spec.Request.Apps, app)
	}
	return nil
}

// intelsPerHost returns I_MPI_PERHOST under Intel's dialect, and otherwise 0. As Intel's launcher does, it lets an
// allocation win unless another variable says not to.
func (b *builder) intelsPerHost() int {
	if len(b.spec.Programs) == 0 {
		return 0
	}
	variable := func(name string) string { return variableOf(b.spec.Programs[0], name) }
	count, _ := hostlist.ParseCount(variable("I_MPI_PERHOST")) // A word such as allcores leaves the default.
	respects, _ := parseBool(cmp.Or(variable("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT"), "1"))
	switch {
	case count == 0 || respects && b.spec.Request.MoreSlots != nil:
	case b.options.Dialect == Intel:
		return count
	case b.options.hosts.defaultSlots == 0 && b.options.programsDialect() == Intel:
		b.note("I_MPI_PERHOST has no effect without --dialect intel")
	}
	return 0
}

// variableOf returns the value that a program's ranks get, or "".
func variableOf(program jobinfo.App, name string) (value string) {
	for _, entry := range slices.Concat(program.Env, program.Set) {
		if text, isIt := strings.CutPrefix(entry, name+"="); isIt {
			value = text
		}
	}
	return value
}

// blockSize returns the ranks for each host with which an app that outnumbers its slots needs only one turn of them,
// as under PALS, whose lists name each host once. It returns 0 for an app that fits.
func blockSize(app place.App) int {
	turns, slots := app.Hosts.Turns(), 0
	for _, turn := range turns {
		if turn.Slots == hostlist.AllCores {
			return 0
		}
		slots += turn.Slots
	}
	if app.Count <= slots {
		return 0
	}
	return (app.Count + len(turns) - 1) / len(turns)
}

// threadsIn returns the threads of a program's outermost OpenMP regions, or 0 if no variable gives their number.
func threadsIn(program jobinfo.App) int {
	outermost, _, _ := strings.Cut(variableOf(program, "OMP_NUM_THREADS"), ",")
	threads, _ := strconv.Atoi(strings.TrimSpace(outermost))
	return threads
}

// threadsOf is threadsIn, but 0 for a number that a scheduler sets for every job. It asks the scheduler only once.
func (b *builder) threadsOf(program jobinfo.App) int {
	threads := threadsIn(program)
	if _, isKnown := b.isDefaultThreads[threads]; !isKnown {
		b.isDefaultThreads[threads] = alloc.IsDefaultThreads(b.options.Process.Getenv, threads)
	}
	if b.isDefaultThreads[threads] {
		return 0
	}
	return threads
}
