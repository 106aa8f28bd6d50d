package place

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file parses PALS's --cpu-bind and Intel's I_MPI_PIN variables. Both number CPUs as the kernel does.

// ParseCPUBind reads a value of --cpu-bind, without any "verbose,". depth is the CPUs of each rank.
func ParseCPUBind(text string, depth int) (Policy, error) {
	keyword, arguments, _ := strings.Cut(strings.ToLower(text), ":")
	var sets []idset.Set
	var err error
	switch level, isLevel := parseLevel(strings.TrimSuffix(keyword, "s")); {
	case text == "none":
		return Policy{Binding: Binding{Given: true}}, nil
	case keyword == "depth" && arguments == "":
		return Policy{Domains: &Domains{Level: topo.Thread, Size: depth, Order: Numbered}}, nil
	case isLevel && arguments == "":
		if level < topo.Core {
			depth = 1
		}
		return Policy{Domains: &Domains{Level: level, Size: depth, Order: Compact}}, nil
	case keyword == "list":
		sets, err = parseSets(arguments, ":", parseCPUs)
	case keyword == "mask":
		sets, err = parseSets(arguments, ",", parseMask)
	default:
		err = fmt.Errorf("ranks cannot be bound by %.40q; "+
			"choose none, numa, socket, core, thread, depth, list:0-3:4-7 or mask:0xf,0xf0", text)
	}
	return bindingToSets(sets, "--cpu-bind"), err
}

func bindingToSets(sets []idset.Set, source string) Policy {
	return Policy{Binding: Binding{Given: true, Sets: sets, SetsFrom: source}}
}

func parseSets(text, separator string, parse func(string) (idset.Set, error)) (sets []idset.Set, err error) {
	for item := range strings.SplitSeq(text, separator) {
		set, err := parse(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return sets, nil
}

func parseCPUs(text string) (idset.Set, error) {
	cpus, err := ParseCores(text)
	return idset.Of(cpus...), err
}

func parseMask(text string) (idset.Set, error) {
	digits := strings.TrimPrefix(strings.ToLower(text), "0x")
	var cpus []int
	for i, digit := range digits {
		value := strings.IndexRune("0123456789abcdef", digit)
		if value < 0 || 4*len(digits) > topo.MaxCPUs {
			cpus = nil
			break
		}
		for bit := range 4 {
			if value>>bit&1 == 1 {
				cpus = append(cpus, 4*(len(digits)-1-i)+bit)
			}
		}
	}
	if cpus == nil {
		return nil, fmt.Errorf("%.40q is not a mask of CPUs; write it in hexadecimal, as in 0xf0", text)
	}
	return idset.Of(cpus...), nil
}

// Intel's variables.
const (
	pinSwitch   = "I_MPI_PIN"
	pinDomain   = "I_MPI_PIN_DOMAIN"
	pinList     = "I_MPI_PIN_PROCESSOR_LIST"
	pinOldList  = "I_MPI_PIN_PROCS"
	pinExcluded = "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"
	pinCell     = "I_MPI_PIN_CELL"
	pinOrder    = "I_MPI_PIN_ORDER"
)

// IsPinVariable reports whether ParsePinning reads a variable.
func IsPinVariable(name string) bool {
	return slices.Contains([]string{pinSwitch, pinDomain, pinList, pinOldList, pinExcluded, pinCell, pinOrder}, name)
}

// ParsePinning reads Intel's variables. threads is OMP_NUM_THREADS, or 0. The Policy is zero if they ask for nothing.
func ParsePinning(values map[string]string, threads int) (policy Policy, err error) {
	value := func(name string) string { return strings.ToLower(strings.TrimSpace(values[name])) }
	if slices.Contains([]string{"0", "off", "no", "disable", "false"}, value(pinSwitch)) {
		return Policy{Binding: Binding{Given: true}}, nil
	}
	p := &pinning{threads: threads}
	p.Level = topo.Thread
	list := cmp.Or(value(pinList), value(pinOldList))
	steps := []struct {
		name, value string
		apply       func(string) error
	}{
		{pinCell, value(pinCell), p.setCell},
		{pinExcluded, value(pinExcluded), p.setExcluded},
		{pinDomain, value(pinDomain), p.setDomain},
		{pinOrder, value(pinOrder), p.setOrder},
		{pinList, list, p.setList},
	}
	for _, step := range steps {
		if step.value == "" {
			continue
		}
		if err := step.apply(step.value); err != nil {
			return policy, fmt.Errorf("%s: %w", step.name, err)
		}
		policy = Policy{Domains: &p.Domains}
	}
	if p.sets != nil {
		policy = bindingToSets(p.sets, p.setsFrom)
		policy.Binding.SkipsUngranted = true
	}
	return policy, nil
}

// A pinning is what Intel's variables have said so far.
type pinning struct {
	Domains
	threads   int
	hasDomain bool
	sets      []idset.Set // if not nil, they replace the Domains
	setsFrom  string
}

func (p *pinning) setCell(text string) error {
	p.FirstThreads = text == "core"
	if text != "core" && text != "unit" {
		return fmt.Errorf("%.40q is not a cell; choose core or unit", text)
	}
	return nil
}

func (p *pinning) setExcluded(text string) (err error) {
	p.Excluded, err = parseCPUs(text)
	return err
}

func (p *pinning) setOrder(text string) error {
	orders := map[string]DomainOrder{
		"bunch": Bunch, "range": Bunch, "spread": Spread, "scatter": Scatter, "compact": Compact,
	}
	order, isKnown := orders[text]
	p.Order = order
	if !isKnown {
		return fmt.Errorf("%.40q is not an order; choose bunch, spread, scatter, compact or range", text)
	}
	return nil
}

func (p *pinning) setDomain(text string) (err error) {
	p.hasDomain = true
	if masks, isList := strings.CutPrefix(text, "["); isList {
		p.sets, err = parseSets(strings.TrimSuffix(masks, "]"), ",", parseMask)
		p.setsFrom = pinDomain
		return err
	}
	levels := map[string]topo.Level{
		"core": topo.Core, "socket": topo.Socket, "sock": topo.Socket, "numa": topo.NUMA, "node": topo.Host,
		"cache1": topo.L1, "cache2": topo.L2, "cache3": topo.L3, "cache": topo.L3,
	}
	size, layout, _ := strings.Cut(text, ":")
	if level, isLevel := levels[size]; isLevel {
		p.Level, p.Size = level, 1
	} else if size == "omp" {
		p.Size = p.threads
	} else if p.Size, err = hostlist.ParseCount(size); err != nil && size != "auto" {
		return fmt.Errorf("%.40q is not a domain; "+
			"choose core, socket, numa, cache1 to cache3, node, omp, auto, a number of CPUs, or [MASK,MASK]", text)
	}
	switch layout {
	case "", "compact", "platform":
	case "scatter":
		p.Order = Scatter
	default:
		return fmt.Errorf("%.40q is not a layout; choose compact, scatter or platform", layout)
	}
	return nil
}

// setList gives each rank one CPU. Beside a domain, it only says which CPUs the domains are made of.
func (p *pinning) setList(text string) error {
	isNumbers := text[0] <= '9'
	switch {
	case p.hasDomain && isNumbers:
		cpus, err := parseCPUs(text)
		p.Excluded = p.Excluded.Union(idset.Range(0, topo.MaxCPUs-1).Without(cpus))
		return err
	case p.hasDomain:
		p.FirstThreads = p.FirstThreads || strings.HasPrefix(text, "allcores")
		return nil
	case isNumbers:
		cpus, err := ParseCores(text)
		p.setsFrom = pinList
		for _, cpu := range slices.DeleteFunc(cpus, p.Excluded.Has) {
			p.sets = append(p.sets, idset.Of(cpu))
		}
		if err == nil && p.sets == nil {
			err = fmt.Errorf("%s excludes all these CPUs; name others", pinExcluded)
		}
		return err
	}
	kind, pattern, _ := strings.Cut(text, ":")
	if strings.Contains(kind, "=") {
		kind, pattern = "allcores", text
	}
	order, isMap := strings.CutPrefix(cmp.Or(pattern, "map=compact"), "map=")
	p.Level, p.Size, p.FirstThreads = topo.Thread, 1, kind == "allcores"
	switch {
	case !isMap:
		return fmt.Errorf("rankrun cannot follow %.40q; list the CPUs, as in 0,2,4-7, or use map=", pattern)
	case kind == "allsocks":
		p.Level = topo.Socket
	case kind != "all" && kind != "allcores":
		return fmt.Errorf("%.40q names no CPUs; write a list such as 0,2,4-7, or all, allcores or allsocks", text)
	}
	return p.setOrder(order)
}
