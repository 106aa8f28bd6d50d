package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the options and parameters that map ranks to CPUs, bind them and number them.

// placementOptions is what those options leave for the Spec's builder to combine with the job's Request.
type placementOptions struct {
	inherited    place.Mapping // from variables and files
	bindingTyped bool          // the binding is from the command line
	isPhysical   bool          // a rankfile has the kernel's CPU numbers
	cpuBind      string
	depth        int
	useLAMA      bool
	lama         place.LAMA

	visibilityGiven bool // --gpu-visibility
}

func placementRows() []Option {
	return []Option{
		{
			Names: "--map-by --mapby", Values: "PATTERN", Variables: []string{"HYDRA_MAPPING"},
			Help: "Distribute the ranks by slot, node, socket, numa, l3cache, l2cache, l1cache, core, hwthread, " +
				"ppr:N:OBJECT, seq, rankfile:file=FILE, pe-list=LIST or device=gpu. You may add :PE=N, :SPAN, " +
				":OVERSUBSCRIBE, :NOOVERSUBSCRIBE, :HWTCPUS, :NOLOCAL or :ORDERED. device=gpu also takes :NDEV=N, " +
				":SHARED and :INTERLEAVE. By default each rank gets an even share of its host's cores.",
			apply: oneValue((*parser).mapBy),
		},
		{
			Names: "--bind-to --bindto -binding", Values: "LEVEL", Variables: []string{"HYDRA_BINDING"},
			Help: "Restrict each rank to the CPUs of its socket, numa, l3cache, l2cache, l1cache, core or hwthread. " +
				"With none, ranks are not bound. You may add :overload-allowed or :if-supported. Hydra's core:N " +
				"and user:0,2+3 work too.",
			apply: oneValue((*parser).bindTo),
		},
		{
			Names: "--rank-by --rankby", Values: "ORDER",
			Help: "Choose the order in which the placed ranks are numbered: by slot, node, fill, span, or an OBJECT " +
				"such as socket. You may add :fill or :span to an OBJECT.",
			apply: oneValue((*parser).rankBy),
		},
		{
			Names: "--rankfile -rf", Values: "FILE",
			Help:  "Put each rank where FILE says, in lines such as: rank 0=node1 slot=0:0-3",
			apply: oneValue((*parser).useRankfile),
		},
		{
			Names: "--cpu-bind", Values: "HOW",
			Help: "Bind ranks as Cray's launcher PALS does. HOW is none, numa, socket, core, thread or depth, or it " +
				"names CPUs, as in list:0-3:4-7 or mask:0xf,0xf0. To see the result, begin HOW with the word " +
				"verbose and a comma.",
			apply: oneValue((*parser).setCPUBind),
		},
		{
			Names: "-d --depth", Values: "N", isValue: func(word string) bool { return word != "" && isDigit(word[0]) },
			Help:  "Give each rank N CPUs with consecutive numbers, as PALS does.",
			apply: (*parser).setDepth,
		},
		{
			Names: "--report-bindings",
			Help:  "Print the CPUs that the kernel has given each rank.",
			apply: noValue(func(p *parser) { p.Job.ReportBindings = true }),
		},
		{
			Names: "--display-map",
			Help: "Print the picture of rankrun plan before the ranks start. Ranks may still move afterwards, if " +
				"other jobs have claimed their cores.",
			apply: noValue(func(p *parser) { p.Job.ShowPlan = true }),
		},
		{
			Names: "--display", Values: "A,B",
			Help: "Open MPI 5's way to write --report-bindings (bind), --display-map (map) and --display-allocation " +
				"(allocation).",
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
			Help:  "As --map-by pe-list=LIST. With --bind-to cpu-list:ordered, each rank gets one entry of the list.",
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
			Names: "rmaps_rank_file_physical",
			Help:  "Read the numbers after slot= in a rankfile as the kernel's CPU numbers.",
			apply: boolean(func(p *parser, on bool) { p.placement.isPhysical = on }),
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
			Help:  "The value lama chooses the LAMA mapper. The value seq is the same as --map-by seq.",
			apply: (*parser).useMapper,
		},
		{
			Names: "rmaps_lama_map",
			Help:  "LAMA's nested loops, as in csbnh. The first level changes fastest.",
			apply: verbatim(func(p *parser) *string { return &p.placement.lama.Map }),
		},
		{
			Names: "rmaps_lama_bind",
			Help:  "What LAMA binds a rank to, as in 1c.",
			apply: verbatim(func(p *parser) *string { return &p.placement.lama.Bind }),
		},
		{
			Names: "rmaps_lama_mppr",
			Help:  "The largest number of ranks that LAMA puts on one object, as in 1:c,2:s.",
			apply: verbatim(func(p *parser) *string { return &p.placement.lama.MPPR }),
		},
		{
			Names: "rmaps_lama_ordering",
			Help: "With n, LAMA numbers the ranks in the order in which it places them. With s, it numbers them " +
				"host by host.",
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
	if strings.Contains(policy, "=") && !strings.Contains(policy, ":") || strings.Contains(policy, ";") {
		return p.setPinVariables(policy)
	}
	if end := len(policy) - len(":report"); end >= 0 && slices.Contains([]string{":report", ",report"},
		strings.ToLower(policy[end:])) {
		policy, p.Job.ReportBindings = policy[:end], true
	}
	before := p.Job.Request.Binding
	err := p.Job.Request.BindTo(policy)
	changed := !before.Given || before.Level != p.Job.Request.Binding.Level
	if changed && (p.placement.bindingTyped || len(p.segments) > 1) {
		p.Note(fmt.Sprintf("a job has one binding, so %.40q holds for all its ranks", policy))
	}
	p.placement.bindingTyped = p.onCommandLine
	return err
}

// setPinVariables takes Intel's "-binding domain=omp;order=compact".
func (p *parser) setPinVariables(settings string) error {
	variables := map[string]string{
		"pin": "I_MPI_PIN", "cell": "I_MPI_PIN_CELL", "domain": "I_MPI_PIN_DOMAIN", "order": "I_MPI_PIN_ORDER",
		"map": "I_MPI_PIN_PROCESSOR_LIST",
	}
	for setting := range strings.FieldsFuncSeq(settings, func(r rune) bool { return r == ';' }) {
		key, value, _ := strings.Cut(strings.TrimSpace(setting), "=")
		if variables[key] == "" {
			return fmt.Errorf("%.40q is not one of Intel's settings; choose pin, cell, domain, order or map", key)
		}
		if key == "map" && value != "" && !isDigit(value[0]) {
			value = "map=" + value
		}
		p.env.shared.set = append(p.env.shared.set, variables[key]+"="+value)
	}
	return nil
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (p *parser) setCPUBind(text string) error {
	if how, isVerbose := strings.CutPrefix(text, "verbose"); isVerbose {
		p.Job.ReportBindings = true
		if text = strings.TrimPrefix(how, ","); text == "" {
			return nil
		}
	}
	if before := p.placement.cpuBind; before != "" && before != text {
		p.Note(fmt.Sprintf("a job has one binding, so %.40q holds for all its ranks", text))
	}
	p.placement.cpuBind = text
	_, err := place.ParseCPUBind(text, 1)
	return err
}

// setDepth gets no value for Open MPI's -d.
func (p *parser) setDepth(values []string) error {
	switch {
	case len(values) == 0 && p.spelled == "-d":
		p.Note("-d has no effect without a number: in Open MPI it is for debugging the launcher")
		return nil
	case len(values) == 0:
		return errors.New("it needs a number of CPUs; write it as: --depth 4")
	}
	depth, err := hostlist.ParseCount(values[0])
	if p.placement.depth > 0 && depth != p.placement.depth {
		p.Note(fmt.Sprintf("a job has one depth, so %d holds for all its ranks", depth))
	}
	p.placement.depth = depth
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
		name, _, _ := strings.Cut(item, "=") // topo and cpus may name hosts.
		name, _, _ = strings.Cut(name, ":")
		switch words.Expand(name, "bindings map map-devel allocation topo cpus") {
		case "bindings":
			p.Job.ReportBindings = true
		case "map", "map-devel", "topo", "cpus":
			p.Job.ShowPlan = true
		case "allocation":
			p.hosts.isDisplayed = true
		default:
			return fmt.Errorf("%.40q cannot be displayed; choose bind, map or allocation", item)
		}
	}
	return nil
}
