package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/logic/place"
)

// This file holds the options and parameters that map ranks to CPUs, bind them and number them.

// placementOptions is what those options leave for the Spec's builder to combine with the job's Request.
type placementOptions struct {
	inherited    place.Mapping // from variables and files
	bindingTyped bool          // the binding is from the command line
	useLAMA      bool
	lama         place.LAMA
}

func placementRows() []Option {
	return []Option{
		{
			Names: "--map-by --mapby", Values: "PATTERN", Variables: []string{"HYDRA_MAPPING"},
			Help: "Deal ranks by slot, node, socket, numa, l3cache, l2cache, l1cache, core, hwthread, " +
				"ppr:N:OBJECT, seq, rankfile:file=FILE or pe-list=LIST. " +
				"Add :PE=N, :SPAN, :OVERSUBSCRIBE, :NOOVERSUBSCRIBE, :HWTCPUS, :NOLOCAL or :ORDERED. " +
				"The default is even shares of each host.",
			apply: oneValue((*parser).mapBy),
		},
		{
			Names: "--bind-to --bindto -binding", Values: "LEVEL", Variables: []string{"HYDRA_BINDING"},
			Help: "Bind each rank to its socket, numa, l3cache, l2cache, l1cache, core or hwthread, or to none. " +
				"Add :overload-allowed or :if-supported. Hydra's core:N and user:0,2+3 work too.",
			apply: oneValue((*parser).bindTo),
		},
		{
			Names: "--rank-by --rankby", Values: "ORDER",
			Help:  "Number the placed ranks by slot, node, fill, span, or OBJECT with :fill or :span if you like.",
			apply: oneValue((*parser).rankBy),
		},
		{
			Names: "--rankfile -rf", Values: "FILE",
			Help:  "Put each rank where FILE says, in lines such as: rank 0=node1 slot=0:0-3",
			apply: oneValue((*parser).useRankfile),
		},
		{
			Names: "--report-bindings",
			Help:  "Print each rank's CPUs, as the kernel gives them.",
			apply: noValue(func(p *parser) { p.Job.ReportBindings = true }),
		},
		{
			Names: "--display-map",
			Help: "Print the picture of rankrun plan before the ranks start, and before they leave cores that " +
				"other jobs have claimed.",
			apply: noValue(func(p *parser) { p.Job.ShowPlan = true }),
		},
		{
			Names: "--display", Values: "A,B",
			Help:  "Open MPI 5's spelling of these two: bind, map.",
			apply: oneValue((*parser).display),
		},
	}
}

func legacyPlacementRows() []Option {
	return []Option{
		{
			Names: "-npersocket", Values: "N",
			Help:  "As --map-by ppr:N:socket.",
			apply: oneValue(func(p *parser, count string) error { return p.mapBy("ppr:" + count + ":socket") }),
		},
		{Names: "--ppr", Values: "N:OBJECT", Help: "As --map-by ppr:N:OBJECT.", apply: mapAs("ppr:")},
		{Names: "-bynode", Help: "As --map-by node.", apply: mapAs("node")},
		{Names: "-byslot", Help: "As --map-by slot.", apply: mapAs("slot")},
		{Names: "-bysocket", Help: "As --map-by socket.", apply: mapAs("socket")},
		{Names: "-bycore", Help: "As --map-by core.", apply: mapAs("core")},
		{Names: "-cpus-per-proc -cpus-per-rank", Values: "N", Help: "As --map-by :PE=N.", apply: mapAs(":PE=")},
		{
			Names: "--cpu-list --cpu-set", Values: "LIST",
			Help:  "As --map-by pe-list=LIST. With --bind-to cpu-list:ordered, each rank gets one of them.",
			apply: mapAs(":pe-list="),
		},
		{Names: "-bind-to-core", Help: "As --bind-to core.", apply: bindAs("core")},
		{Names: "-bind-to-socket", Help: "As --bind-to socket.", apply: bindAs("socket")},
		{Names: "-bind-to-none", Help: "As --bind-to none.", apply: bindAs("none")},
	}
}

func placementParameters() []Parameter {
	return []Parameter{
		{
			Names: "rmaps_base_mapping_policy rmaps_default_mapping_policy mapby",
			Help:  "As --map-by.",
			apply: (*parser).mapBy,
		},
		{
			Names: "hwloc_base_binding_policy hwloc_default_binding_policy bindto",
			Help:  "As --bind-to.",
			apply: (*parser).bindTo,
		},
		{
			Names: "rmaps_base_ranking_policy rmaps_default_ranking_policy rankby",
			Help:  "As --rank-by.",
			apply: (*parser).rankBy,
		},
		{
			Names: "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank",
			Help:  "As -cpus-per-proc.",
			apply: func(p *parser, value string) error { return p.mapBy(":PE=" + value) },
		},
		{
			Names: "hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list",
			Help:  "As --cpu-list.",
			apply: func(p *parser, value string) error { return p.mapBy(":pe-list=" + value) },
		},
		{
			Names: "rmaps_rank_file_path orte_rankfile",
			Help:  "As --rankfile.",
			apply: (*parser).useRankfile,
		},
		{
			Names: "rmaps_base_no_schedule_local",
			Help:  "As -nolocal.",
			apply: boolean(func(p *parser, on bool) { p.Job.Request.Mapping.NoLocal = on }),
		},
		{
			Names: "hwloc_base_report_bindings",
			Help:  "As --report-bindings.",
			apply: boolean(func(p *parser, on bool) { p.Job.ReportBindings = on }),
		},
		{
			Names: "rmaps",
			Help:  "lama chooses LAMA, and seq is as --map-by seq.",
			apply: (*parser).useMapper,
		},
		{
			Names: "rmaps_lama_map",
			Help:  "LAMA's loops, the fastest first, as in csbnh.",
			apply: verbatim(func(p *parser) *string { return &p.placement.lama.Map }),
		},
		{
			Names: "rmaps_lama_bind",
			Help:  "What LAMA binds a rank to, as in 1c.",
			apply: verbatim(func(p *parser) *string { return &p.placement.lama.Bind }),
		},
		{
			Names: "rmaps_lama_mppr",
			Help:  "The most ranks on one object, as in 1:c,2:s.",
			apply: verbatim(func(p *parser) *string { return &p.placement.lama.MPPR }),
		},
		{
			Names: "rmaps_lama_ordering",
			Help:  "n numbers ranks as placed, and s host by host.",
			apply: verbatim(func(p *parser) *string { return &p.placement.lama.Ordering }),
		},
	}
}

// mapAs makes the action of an option that stands for a value of --map-by. If the option has a value of its own,
// that is appended.
func mapAs(policy string) action {
	return func(p *parser, values []string) error { return p.mapBy(policy + strings.Join(values, "")) }
}

// bindAs makes the action of an option that stands for a value of --bind-to.
func bindAs(policy string) action {
	return func(p *parser, _ []string) error { return p.bindTo(policy) }
}

// mapBy changes the job's mapping. Other launchers allow a mapping for each program, so a command line that seems to
// expect several gets a note.
func (p *parser) mapBy(policy string) error {
	before := p.Job.Request.Mapping
	if err := p.Job.Request.MapBy(policy); err != nil || !p.onCommandLine {
		return err
	}
	after := p.Job.Request.Mapping
	changed := before.Pattern != after.Pattern || before.Level != after.Level
	replaced := changed && before.Pattern != place.Unmapped
	afterColon := len(p.segments) > 1 && (changed || before.Width != after.Width)
	switch {
	case replaced && (before.Pattern == place.ByRankfile || after.Pattern == place.ByRankfile):
		return errors.New("a rankfile places every rank itself, so it goes with no other mapping; " +
			"leave out one of the two")
	case replaced || afterColon:
		p.Note(fmt.Sprintf("a job has one mapping, so %.40q holds for all its ranks", policy))
	}
	return nil
}

// bindTo changes the job's binding, with a note like that of mapBy.
func (p *parser) bindTo(policy string) error {
	before := p.Job.Request.Binding
	err := p.Job.Request.BindTo(policy)
	changed := !before.Given || before.Level != p.Job.Request.Binding.Level
	if changed && (p.placement.bindingTyped || len(p.segments) > 1) {
		p.Note(fmt.Sprintf("a job has one binding, so %.40q holds for all its ranks", policy))
	}
	p.placement.bindingTyped = p.onCommandLine
	return err
}

func (p *parser) rankBy(policy string) error { return p.Job.Request.RankBy(policy) }

func (p *parser) useRankfile(path string) (err error) {
	if err := p.mapBy("rankfile"); err != nil {
		return err
	}
	p.Job.Request.Mapping.File, err = parsePath(path)
	return err
}

// useMapper takes the name of one of Open MPI's mapping components. Most need no action, since the mapping's pattern
// implies them.
func (p *parser) useMapper(name string) error {
	p.placement.useLAMA = name == "lama"
	switch {
	case name == "seq":
		return p.mapBy(name)
	case strings.HasPrefix(name, "^"), slices.Contains([]string{"lama", "round_robin", "rank_file", "ppr"}, name):
		return nil
	}
	return errNoEffect
}

func (p *parser) display(items string) error {
	for item := range strings.SplitSeq(strings.ToLower(items), ",") {
		switch item {
		case "bind", "bindings":
			p.Job.ReportBindings = true
		case "map":
			p.Job.ShowPlan = true
		default:
			return fmt.Errorf("%.40q cannot be displayed; choose bind or map", item)
		}
	}
	return nil
}
