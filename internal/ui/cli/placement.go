package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// placement is what the mapping options leave to be settled once all are read.
type placement struct {
	inherited    place.Mapping // from variables and files; a pattern on the command line replaces all of it
	typed        bool          // the variables and files have been read, and the command line is next
	typedBinding bool
	useLAMA      bool
	lama         place.LAMA
}

// mapAs makes the apply of an option that stands for a value of --map-by. Its own value follows that.
func mapAs(policy string) func(*command, []string) error {
	return func(c *command, values []string) error { return c.mapBy(policy + strings.Join(values, "")) }
}

func bindAs(policy string) func(*command, []string) error {
	return func(c *command, values []string) error { return c.bindTo(policy + strings.Join(values, "")) }
}

func (c *command) mapBy(policy string) error {
	before := c.spec.Request.Mapping
	if err := c.spec.Request.MapBy(policy); err != nil {
		return err
	}
	after := c.spec.Request.Mapping
	changed := before.Pattern != after.Pattern || before.Level != after.Level
	switch {
	case !c.typed:
	case changed && before.Pattern != place.Unmapped && (before.Pattern == place.ByRankfile || after.Pattern == place.ByRankfile):
		return errors.New("a rankfile places every rank itself, so it goes with no other mapping; leave out one of the two")
	case changed && before.Pattern != place.Unmapped || len(c.segments) > 1 && (changed || before.Width != after.Width):
		c.note(fmt.Sprintf("a job has one mapping, so %.40q holds for all its ranks", policy))
	}
	return nil
}

func (c *command) bindTo(policy string) error {
	before := c.spec.Request.Binding
	err := c.spec.Request.BindTo(policy)
	if changed := !before.Given || before.Level != c.spec.Request.Binding.Level; changed && (c.typedBinding || len(c.segments) > 1) {
		c.note(fmt.Sprintf("a job has one binding, so %.40q holds for all its ranks", policy))
	}
	c.typedBinding = c.typed
	return err
}

func (c *command) useRankfile(path string) (err error) {
	if err = c.mapBy("rankfile"); err == nil {
		c.spec.Request.Mapping.File, err = parsePath(path)
	}
	return err
}

func placementOptions() []option {
	return []option{
		{names: "--map-by --mapby", values: "PATTERN", variables: []string{"HYDRA_MAPPING"}, apply: mapAs(""),
			help: "Deal ranks by slot, node, socket, numa, l3cache, l2cache, l1cache, core, hwthread, ppr:N:OBJECT, seq, rankfile:file=FILE or pe-list=LIST. " +
				"Add :PE=N, :SPAN, :OVERSUBSCRIBE, :NOOVERSUBSCRIBE, :HWTCPUS, :NOLOCAL or :ORDERED. The default is even shares of each host."},
		{names: "--bind-to --bindto -binding", values: "LEVEL", variables: []string{"HYDRA_BINDING"}, apply: bindAs(""),
			help: "Bind each rank to its socket, numa, l3cache, l2cache, l1cache, core or hwthread, or to none. Add :overload-allowed or :if-supported. Hydra's core:N and user:0,2+3 work too."},
		{names: "--rank-by --rankby", values: "ORDER", help: "Number the placed ranks by slot, node, fill, span, or OBJECT with :fill or :span if you like.",
			apply: func(c *command, values []string) error { return c.spec.Request.RankBy(values[0]) }},
		{names: "--rankfile -rf", values: "FILE", help: "Put each rank where FILE says, in lines such as: rank 0=node1 slot=0:0-3",
			apply: func(c *command, values []string) error { return c.useRankfile(values[0]) }},
		{names: "--report-bindings", help: "Print each rank's CPUs, as the kernel gives them.", apply: flag(func(c *command) { c.spec.ReportBindings = true })},
		{names: "--display-map", help: "Print the picture of rankrun plan before the ranks start, and before they leave cores that other jobs have claimed.", apply: flag(func(c *command) { c.spec.ShowPlan = true })},
		{names: "--display", values: "A,B", help: "Open MPI 5's spelling of these two: bind, map.",
			apply: func(c *command, values []string) error { return c.display(values[0]) }},
	}
}

func (c *command) display(items string) error {
	for item := range strings.SplitSeq(strings.ToLower(items), ",") {
		switch item {
		case "bind", "bindings":
			c.spec.ReportBindings = true
		case "map":
			c.spec.ShowPlan = true
		default:
			return fmt.Errorf("%.40q cannot be displayed; choose bind or map", item)
		}
	}
	return nil
}

func legacyOptions() []option {
	return []option{
		{names: "-npersocket", values: "N", help: "As --map-by ppr:N:socket.",
			apply: func(c *command, values []string) error { return c.mapBy("ppr:" + values[0] + ":socket") }},
		{names: "--ppr", values: "N:OBJECT", help: "As --map-by ppr:N:OBJECT.", apply: mapAs("ppr:")},
		{names: "-bynode", help: "As --map-by node.", apply: mapAs("node")},
		{names: "-byslot", help: "As --map-by slot.", apply: mapAs("slot")},
		{names: "-bysocket", help: "As --map-by socket.", apply: mapAs("socket")},
		{names: "-bycore", help: "As --map-by core.", apply: mapAs("core")},
		{names: "-cpus-per-proc -cpus-per-rank", values: "N", help: "As --map-by :PE=N.", apply: mapAs(":PE=")},
		{names: "--cpu-list --cpu-set", values: "LIST", help: "As --map-by pe-list=LIST. With --bind-to cpu-list:ordered, each rank gets one of them.", apply: mapAs(":pe-list=")},
		{names: "-bind-to-core", help: "As --bind-to core.", apply: bindAs("core")},
		{names: "-bind-to-socket", help: "As --bind-to socket.", apply: bindAs("socket")},
		{names: "-bind-to-none", help: "As --bind-to none.", apply: bindAs("none")},
	}
}

func placementSettings() []setting {
	lama := func(field func(*place.LAMA) *string) func(*command, string) error {
		return func(c *command, value string) error {
			*field(&c.lama) = value
			return nil
		}
	}
	return []setting{
		{"rmaps_base_mapping_policy rmaps_default_mapping_policy mapby", "As --map-by.", (*command).mapBy},
		{"hwloc_base_binding_policy hwloc_default_binding_policy bindto", "As --bind-to.", (*command).bindTo},
		{"rmaps_base_ranking_policy rmaps_default_ranking_policy rankby", "As --rank-by.", func(c *command, value string) error { return c.spec.Request.RankBy(value) }},
		{"rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "As -cpus-per-proc.", func(c *command, value string) error { return c.mapBy(":PE=" + value) }},
		{"hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list", "As --cpu-list.", func(c *command, value string) error { return c.mapBy(":pe-list=" + value) }},
		{"rmaps_rank_file_path orte_rankfile", "As --rankfile.", (*command).useRankfile},
		{"rmaps_base_no_schedule_local", "As -nolocal.", switched(func(c *command, on bool) { c.spec.Request.Mapping.NoLocal = on })},
		{"hwloc_base_report_bindings", "As --report-bindings.", switched(func(c *command, on bool) { c.spec.ReportBindings = on })},
		{"rmaps", "lama chooses LAMA, and seq is as --map-by seq.", (*command).useMapper},
		{"rmaps_lama_map", "LAMA's loops, the fastest first, as in csbnh.", lama(func(l *place.LAMA) *string { return &l.Map })},
		{"rmaps_lama_bind", "What LAMA binds a rank to, as in 1c.", lama(func(l *place.LAMA) *string { return &l.Bind })},
		{"rmaps_lama_mppr", "The most ranks on one object, as in 1:c,2:s.", lama(func(l *place.LAMA) *string { return &l.MPPR })},
		{"rmaps_lama_ordering", "n numbers ranks as placed, and s host by host.", lama(func(l *place.LAMA) *string { return &l.Ordering })},
	}
}

func (c *command) useMapper(name string) error {
	switch c.useLAMA = name == "lama"; {
	case name == "seq":
		return c.mapBy(name)
	case c.useLAMA || strings.HasPrefix(name, "^") || slices.Contains([]string{"round_robin", "rank_file", "ppr"}, name):
		return nil
	}
	return errNoEffect
}

// settlePolicy joins what the options and the variables say about placement, and reads the rankfile.
func (c *command) settlePolicy() error {
	request := &c.spec.Request
	m := &request.Mapping
	if (m.Width > 1 || m.List != nil) && !c.typedBinding && request.Binding.Level < topo.Core {
		request.Binding = place.Binding{} // a site's default gives way
	}
	if c.inherited.Pattern >= place.PerObject && c.segments[0].perHost+c.perHost > 0 {
		c.inherited = place.Mapping{}
	}
	if own := *m; own.Pattern == place.Unmapped {
		if *m = c.inherited; own.List != nil {
			m.List = own.List
		}
		m.Width, m.File = cmp.Or(own.Width, m.Width), cmp.Or(own.File, m.File)
		m.Span, m.NoLocal, m.Ordered = m.Span || own.Span, m.NoLocal || own.NoLocal, m.Ordered || own.Ordered
	}
	if c.useLAMA {
		request.LAMA = &c.lama
	} else if c.lama != (place.LAMA{}) {
		c.note("the parameters rmaps_lama_* have no effect without: -mca rmaps lama")
	}
	if err := request.Check(); err != nil || m.Pattern != place.ByRankfile {
		return err
	}
	text, err := textfile.Read("rankfile", m.File)
	if err == nil {
		m.Pins, err = place.ParseRankfile(m.File, text)
	}
	return err
}
