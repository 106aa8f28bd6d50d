package place

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A Policy is what the mapping and binding options ask for. The zero value is even shares.
type Policy struct {
	Mapping Mapping
	Binding Binding
	Ranking Ranking
	LAMA    *LAMA // if set, it takes the others as its defaults
}

// A Pattern is how ranks are dealt out.
type Pattern int

// The patterns.
const (
	Unmapped   Pattern = iota
	BySlot             // fill each host
	ByNode             // go round the hosts
	ByObject           // fill each host, going round its objects
	PerObject          // a fixed number on each object
	InSequence         // one for each line of the host file
	ByRankfile
)

// A Mapping is the value of --map-by.
type Mapping struct {
	Pattern Pattern
	Level   topo.Level // of ByObject and PerObject
	Each    int        // of PerObject
	Span    bool       // go round the objects of all hosts
	Width   int        // the cores of each rank; 0 if not given
	Stride  int        // Hydra's core:N, the cores from one rank's first to the next's
	NoLocal bool
	File    string // of InSequence and ByRankfile
	Pins    []Pin  // the rankfile, by rank

	List    []int // the only cores to use, by logical number
	Ordered bool  // each rank gets one of List, not all
}

// A Binding is the value of --bind-to.
type Binding struct {
	Given       bool
	Level       topo.Level // Host for none
	Overload    bool
	IfSupported bool
	Sets        []idset.Set // Hydra's user:, the CPUs of each of a host's ranks. If it is empty but not nil, each CPU in turn.
}

// A Numbering is the order in which placed ranks get their numbers.
type Numbering int

// The numberings.
const (
	Unranked     Numbering = iota
	AsPlaced               // in the order of placing
	HostByHost             // all of a host's, in the order of placing
	RoundHosts             // one of each host's in turn
	Fill                   // all of an object's
	RoundObjects           // host by host, one of each object's in turn
	Span                   // one of each object's in turn, across hosts
)

// A Ranking is the value of --rank-by.
type Ranking struct {
	Numbering Numbering
	Level     topo.Level // Host for the level that is mapped by
}

const levelNames = "socket, numa, l3cache, l2cache, l1cache, core or hwthread"

// parseLevel knows Open MPI's and Hydra's names.
func parseLevel(name string) (topo.Level, bool) {
	level, ok := map[string]topo.Level{
		"numa": topo.NUMA, "socket": topo.Socket, "package": topo.Socket, "l3cache": topo.L3, "l2cache": topo.L2, "l1cache": topo.L1,
		"l3ucache": topo.L3, "l2ucache": topo.L2, "l1dcache": topo.L1, "core": topo.Core, "hwthread": topo.Thread, "thread": topo.Thread,
	}[strings.ToLower(name)]
	return level, ok
}

// splitPolicy parts text at colons, and at Open MPI 4's commas before a word.
func splitPolicy(text string) (words []string) {
	for part := range strings.SplitSeq(text, ":") {
		first := len(words)
		for piece := range strings.SplitSeq(part, ",") {
			if len(words) > first && (piece == "" || piece[0] <= '9' || strings.HasPrefix(strings.ToLower(part), "file=")) {
				words[len(words)-1] += "," + piece
			} else {
				words = append(words, piece)
			}
		}
	}
	return words
}

// MapBy applies a value of --map-by. A value that starts with a colon keeps the pattern.
func (r *Request) MapBy(text string) error {
	m, words := &r.Mapping, splitPolicy(text)
	head, words := strings.ToLower(words[0]), words[1:]
	if head != "" {
		m.Level, m.Span, m.File, m.Stride = topo.Host, false, "", 0
	}
	switch level, isLevel := parseLevel(head); {
	case head == "":
	case head == "slot":
		m.Pattern = BySlot
	case head == "node":
		m.Pattern = ByNode
	case head == "seq":
		m.Pattern = InSequence
	case head == "rankfile":
		m.Pattern = ByRankfile
	case isLevel:
		m.Pattern, m.Level = ByObject, level
	case head == "ppr":
		if len(words) < 2 {
			return errors.New("ppr takes a count and an object, as in ppr:2:socket")
		}
		if err := m.perObject(words[0], words[1]); err != nil {
			return err
		}
		words = words[2:]
	case strings.HasPrefix(head, "pe-list="):
		m.Pattern, words = BySlot, append([]string{head}, words...)
	default:
		return fmt.Errorf("ranks cannot be mapped by %.40q; choose slot, node, seq, rankfile:file=FILE, ppr:N:OBJECT, pe-list=LIST, %s", head, levelNames)
	}
	for _, word := range words {
		if err := r.modifyMapping(word); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mapping) perObject(count, object string) (err error) {
	level, ok := parseLevel(object)
	if !ok && !strings.EqualFold(object, "node") {
		return fmt.Errorf("%.40q is not an object; choose node, %s", object, levelNames)
	}
	m.Pattern, m.Level = PerObject, level
	m.Each, err = hostlist.ParseCount(count)
	return err
}

func (r *Request) modifyMapping(word string) (err error) {
	switch name, value, _ := strings.Cut(word, "="); strings.ToLower(name) {
	case "":
	case "pe":
		r.Mapping.Width, err = hostlist.ParseCount(value)
	case "span":
		r.Mapping.Span = true
	case "oversubscribe":
		r.Oversubscribe, r.NoOversubscribe = true, false
	case "nooversubscribe":
		r.Oversubscribe, r.NoOversubscribe = false, true
	case "hwtcpus":
		r.ThreadsAsCores = true
	case "corecpus":
		r.ThreadsAsCores = false
	case "nolocal":
		r.Mapping.NoLocal = true
	case "ordered":
		r.Mapping.Ordered = true
	case "pe-list":
		r.Mapping.List, err = ParseCores(value)
	case "file":
		r.Mapping.File = value
	default:
		if stride, err := hostlist.ParseCount(word); err == nil && r.Mapping.Level == topo.Core && r.Mapping.Pattern == ByObject {
			r.Mapping.Pattern, r.Mapping.Level, r.Mapping.Stride = BySlot, topo.Host, stride
			return nil
		}
		return fmt.Errorf("%.40q is not a modifier; choose PE=N, SPAN, OVERSUBSCRIBE, NOOVERSUBSCRIBE, HWTCPUS, CORECPUS, NOLOCAL, ORDERED or FILE=PATH", word)
	}
	return err
}

// ParseCores reads a list such as "4,0-2", and keeps its order.
func ParseCores(text string) (cores []int, err error) {
	for part := range strings.SplitSeq(text, ",") {
		set, err := idset.Parse(part)
		if err != nil || len(set) == 0 || set[0].Hi >= topo.MaxCPUs || len(cores)+set.Len() > topo.MaxCPUs {
			return nil, fmt.Errorf("%.40q is not a list of up to %d cores; write one such as 0-3,8", text, topo.MaxCPUs)
		}
		for core := range set.All() {
			cores = append(cores, core)
		}
	}
	return cores, nil
}

// BindTo applies a value of --bind-to.
func (r *Request) BindTo(text string) error {
	words := splitPolicy(strings.ToLower(text))
	b, head, words := Binding{Given: true}, words[0], words[1:]
	switch level, isLevel := parseLevel(head); {
	case head == "":
		b = r.Binding
	case isLevel:
		b.Level = level
	case head == "rr":
		b.Level, b.Sets = topo.Thread, []idset.Set{}
	case head == "cpu-list":
		b.Level = topo.Core
	case head == "user" && len(words) == 1:
		for item := range strings.SplitSeq(words[0], ",") {
			set, err := idset.Parse(strings.ReplaceAll(item, "+", ","))
			if err != nil || len(set) == 0 {
				return fmt.Errorf("%.40q names no CPUs; write one set for each rank of a host, as in user:0,2+3,4-7", item)
			}
			b.Sets = append(b.Sets, set)
		}
		words = nil
	case head != "none":
		return fmt.Errorf("ranks cannot be bound to %.40q; choose none, %s", head, levelNames)
	}
	r.Binding = b
	for _, word := range words {
		if err := r.modifyBinding(word); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) modifyBinding(word string) error {
	switch count, err := hostlist.ParseCount(word); {
	case word == "overload-allowed" || word == "overload":
		r.Binding.Overload = true
	case word == "no-overload":
		r.Binding.Overload = false
	case word == "if-supported":
		r.Binding.IfSupported = true
	case word == "ordered":
		r.Mapping.Ordered = true
	case err == nil && r.Binding.Level >= topo.Core: // Hydra's core:2
		r.Mapping.Width = count
	case word != "" && count != 1:
		return fmt.Errorf("%.40q is not a modifier; choose overload-allowed or if-supported, or a count after core or hwthread", word)
	}
	return nil
}

// RankBy applies a value of --rank-by.
func (r *Request) RankBy(text string) error {
	head, modifier, _ := strings.Cut(strings.ToLower(text), ":")
	level, isLevel := parseLevel(head)
	numbering := map[string]Numbering{"slot": HostByHost, "node": RoundHosts, "fill": Fill, "span": Span}[strings.ToLower(text)]
	if isLevel {
		numbering = map[string]Numbering{"": RoundObjects, "fill": Fill, "span": Span}[modifier]
	}
	if numbering == Unranked {
		return fmt.Errorf("ranks cannot be numbered by %.40q; choose slot, node, fill, span, or an object with :fill or :span if you like", text)
	}
	r.Ranking = Ranking{numbering, level}
	return nil
}

// Check refuses options that contradict each other.
func (r *Request) Check() error {
	m, b := r.Mapping, r.Binding
	hasObjects := m.Level != topo.Host || m.Pattern == Unmapped
	switch {
	case r.LAMA != nil:
		_, err := r.LAMA.complete(r.Policy)
		return err
	case b.Given && b.Level < topo.Core && (m.Width > 1 || m.Stride > 1 || m.List != nil && b.Level != topo.Host):
		return errors.New("PE and pe-list bind ranks to cores; leave out --bind-to, or make it core or hwthread")
	case m.Pattern >= PerObject && slices.ContainsFunc(r.Apps, func(app App) bool { return app.PerHost > 0 }):
		return errors.New("a count for each host cannot be added to ppr, seq or a rankfile; leave out -N or -ppn")
	case m.Ordered && m.List == nil:
		return errors.New("ORDERED needs a list of cores; write --map-by pe-list=1,4:ordered")
	case m.Width > 1 && (m.List != nil || m.Pattern == ByRankfile):
		return errors.New("PE cannot be added to cores that are named outright; leave out one of the two")
	case m.Pattern == ByRankfile && m.File == "":
		return errors.New("the rankfile has no name; write --map-by rankfile:file=FILE")
	case m.File != "" && m.Pattern != ByRankfile && m.Pattern != InSequence:
		return errors.New("FILE goes only with seq and rankfile; write --map-by rankfile:file=FILE")
	case (r.Ranking.Numbering == Fill || r.Ranking.Numbering == Span) && r.Ranking.Level == topo.Host && !hasObjects:
		return errors.New("--rank-by fill and span go by the objects that ranks are mapped to; map by one, as in --map-by socket")
	}
	return nil
}

// isDefault reports whether no option speaks of CPUs.
func (p Policy) isDefault() bool {
	return p.Mapping.Pattern == Unmapped && p.Mapping.Width == 0 && p.Mapping.List == nil && !p.Binding.Given && p.LAMA == nil
}

// ForChildren returns the part of the policy that suits ranks which are spawned later.
func (p Policy) ForChildren() Policy {
	if m := p.Mapping; p.LAMA != nil || m.Pattern > ByObject || m.List != nil || p.Binding.Sets != nil {
		return Policy{Binding: Binding{Given: true}}
	}
	return p
}
