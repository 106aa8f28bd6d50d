package place

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file parses the values of --map-by, --bind-to and --rank-by, in the spellings
// of Open MPI 4 and 5 and of Hydra.

const levelNames = "socket, numa, l3cache, l2cache, l1cache, core or hwthread"

// Open MPI admits abbreviations of these words.
const (
	levelWords   = "numa socket package l3cache l2cache l1cache core hwthread "
	patternWords = levelWords + "slot node seq rankfile ppr"
)

// parseLevel returns the level with one of Open MPI's or Hydra's names. For any
// other name it returns Host and false.
func parseLevel(name string) (topo.Level, bool) {
	switch name {
	case "numa", "numanode":
		return topo.NUMA, true
	case "socket", "package", "skt":
		return topo.Socket, true
	case "l3cache", "l3ucache":
		return topo.L3, true
	case "l2cache", "l2ucache":
		return topo.L2, true
	case "l1cache", "l1dcache":
		return topo.L1, true
	case "core":
		return topo.Core, true
	case "hwthread", "thread":
		return topo.Thread, true
	}
	return topo.Host, false
}

// splitOption cuts a value into its first word and its modifiers. Colons separate
// them, and so do commas, as in Open MPI 4. A comma does not separate if it belongs
// to a list of numbers or to a file's name.
func splitOption(text string) (head string, modifiers []string) {
	var fields []string
	for part := range strings.SplitSeq(text, ":") {
		isFile := strings.HasPrefix(strings.ToLower(part), "file=")
		for i, piece := range strings.Split(part, ",") {
			startsWord := piece != "" && piece[0] > '9'
			if i == 0 || startsWord && !isFile {
				fields = append(fields, piece)
			} else {
				fields[len(fields)-1] += "," + piece
			}
		}
	}
	return strings.ToLower(fields[0]), fields[1:]
}

// MapBy applies a value of --map-by. A value that starts with a colon keeps the pattern.
func (r *Request) MapBy(text string) error {
	m := &r.Mapping
	head, modifiers := splitOption(text)
	head = cmp.Or(map[string]string{"s": "slot", "n": "node"}[head], words.Expand(head, patternWords))
	if head != "" { // A new pattern discards the settings of an earlier one.
		m.Level = topo.Host
		m.Span = false
		m.File = ""
		m.Stride = 0
		m.Each = 0
		m.Devices = DeviceMapping{}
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
	case isDevice(head):
		if err := m.setDevice(head); err != nil {
			return err
		}
	case head == "ppr":
		if len(modifiers) < 2 {
			return errors.New("ppr takes a count and an object, as in ppr:2:socket")
		}
		if err := m.setPerObject(modifiers[0], modifiers[1]); err != nil {
			return err
		}
		modifiers = modifiers[2:]
	case strings.HasPrefix(head, "pe-list="):
		m.Pattern = BySlot
		modifiers = append([]string{head}, modifiers...)
	default:
		return fmt.Errorf("ranks cannot be mapped by %.40q; "+
			"choose slot, node, seq, rankfile:file=FILE, ppr:N:OBJECT, pe-list=LIST, device=gpu, %s", head, levelNames)
	}
	for _, word := range modifiers {
		if err := r.modifyMapping(word); err != nil {
			return err
		}
	}
	return nil
}

// setPerObject applies "ppr:COUNT:OBJECT".
func (m *Mapping) setPerObject(count, object string) (err error) {
	m.Each, err = hostlist.ParseCount(count)
	if isDevice(object) {
		return cmp.Or(m.setDevice(object), err)
	}
	word := words.Expand(object, levelWords+"node")
	level, ok := parseLevel(word)
	if !ok && word != "node" && word != "n" {
		return fmt.Errorf("%.40q is not an object; choose node, device=gpu, %s", object, levelNames)
	}
	m.Pattern, m.Level = PerObject, level
	return err
}

// isDevice reports whether a word has the form "device=CLASS".
func isDevice(word string) bool {
	name, _, hasValue := strings.Cut(word, "=")
	return hasValue && words.Expand(name, "device") == "device"
}

func (m *Mapping) setDevice(word string) error {
	if _, class, _ := strings.Cut(word, "="); !strings.EqualFold(class, "gpu") {
		return fmt.Errorf("ranks can be mapped by no other device than a GPU, such as %.40q; write device=gpu", class)
	}
	m.Pattern = ByDevice
	return nil
}

// modify applies NDEV, SHARED or INTERLEAVE.
func (d *DeviceMapping) modify(name, value string) (err error) {
	value = strings.ToLower(value)
	switch name {
	case "ndev":
		d.Count, err = hostlist.ParseCount(value)
	case "shared":
		if d.Shared, err = strconv.ParseBool(cmp.Or(value, "true")); err != nil {
			return fmt.Errorf("SHARED is true or false, and not %.40q", value)
		}
	default:
		level, isLevel := parseLevel(words.Expand(cmp.Or(value, "package"), levelWords))
		if !isLevel || level >= topo.Core {
			return fmt.Errorf("GPUs cannot be interleaved by %.40q; choose package, numa, l3cache, l2cache or l1cache",
				value)
		}
		d.Interleave = level
	}
	return err
}

// modifyMapping applies one modifier of --map-by.
func (r *Request) modifyMapping(word string) (err error) {
	const names = "pe pe-list span oversubscribe nooversubscribe hwtcpus corecpus nolocal ordered file inherit"
	name, value, _ := strings.Cut(word, "=")
	switch name = words.Expand(words.Expand(name, names), "ndev shared interleave"); name {
	case "ndev", "shared", "interleave":
		err = r.Mapping.Devices.modify(name, value)
	case "", "inherit": // Spawned ranks always inherit the mapping.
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
		mapsByCore := r.Mapping.Pattern == ByObject && r.Mapping.Level == topo.Core
		if stride, err := hostlist.ParseCount(word); stride == 1 && !mapsByCore {
			return nil
		} else if err == nil && mapsByCore {
			// Hydra's "core:4" starts a rank at every fourth core.
			r.Mapping.Pattern, r.Mapping.Level = BySlot, topo.Host
			r.Mapping.Stride = stride
			return nil
		}
		return fmt.Errorf("%.40q is not a modifier; choose PE=N, SPAN, "+
			"OVERSUBSCRIBE, NOOVERSUBSCRIBE, HWTCPUS, CORECPUS, NOLOCAL, ORDERED, FILE=PATH, NDEV=N, SHARED "+
			"or INTERLEAVE", word)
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

// BindTo applies a value of --bind-to. A value that starts with a colon keeps the level.
func (r *Request) BindTo(text string) error {
	head, modifiers := splitOption(strings.ToLower(text))
	head = words.Expand(head, levelWords+"none")
	b := Binding{Given: true}
	switch level, isLevel := parseLevel(head); {
	case head == "":
		b = r.Binding
	case isLevel:
		b.Level = level
	case head == "rr":
		b.Level = topo.Thread
		b.Sets = []idset.Set{}
	case head == "cpu-list" || head == "cpulist":
		b.Level = topo.Core
	case head == "user" && len(modifiers) == 1:
		sets, err := parseUserSets(modifiers[0])
		if err != nil {
			return err
		}
		b.Sets = sets
		modifiers = nil
	case head != "none" && head != "machine" && head != "board":
		if strings.HasPrefix(head, "gpu") {
			return errors.New("to bind ranks beside GPUs, write --gpus-per-rank 1, with no --bind-to")
		}
		return fmt.Errorf("ranks cannot be bound to %.40q; choose none, %s", head, levelNames)
	}
	r.Binding, r.Domains = b, nil
	for _, word := range modifiers {
		if err := r.modifyBinding(word); err != nil {
			return err
		}
	}
	return nil
}

// parseUserSets reads Hydra's "0,2+3,4-7": commas separate the sets of ranks, and "+" joins CPUs within one.
func parseUserSets(text string) (sets []idset.Set, err error) {
	for item := range strings.SplitSeq(text, ",") {
		set, err := idset.Parse(strings.ReplaceAll(item, "+", ","))
		if err != nil || len(set) == 0 {
			return nil, fmt.Errorf("%.40q names no CPUs; "+
				"write one set for each rank of a host, as in user:0,2+3,4-7", item)
		}
		sets = append(sets, set)
	}
	return sets, nil
}

// modifyBinding applies one modifier of --bind-to.
func (r *Request) modifyBinding(word string) error {
	word = words.Expand(word, "overload-allowed no-overload if-supported ordered")
	switch count, err := hostlist.ParseCount(word); {
	case word == "overload-allowed":
		r.Binding.Overload = true
	case word == "no-overload":
		r.Binding.Overload = false
	case word == "if-supported":
		r.Binding.IfSupported = true
	case word == "ordered":
		r.Mapping.Ordered = true
	case err == nil && r.Binding.Level >= topo.Core: // Hydra's "core:2" gives each rank two cores.
		r.Mapping.Width = count
	case count > 1 && r.Binding.Level != topo.Host:
		r.Domains, r.Binding = &Domains{Level: r.Binding.Level, Size: count, Order: Compact}, Binding{}
	case word != "" && count != 1:
		return fmt.Errorf("%.40q is not a modifier; "+
			"choose overload-allowed or if-supported, or a count after an object", word)
	}
	return nil
}

// RankBy applies a value of --rank-by.
func (r *Request) RankBy(text string) error {
	head, modifier, _ := strings.Cut(text, ":")
	head, modifier = words.Expand(head, levelWords+"slot node fill span"), words.Expand(modifier, "fill span")
	value := strings.TrimSuffix(head+":"+modifier, ":")
	level, isLevel := parseLevel(head)
	var numbering Numbering
	switch {
	case value == "slot":
		numbering = HostByHost
	case value == "node":
		numbering = RoundHosts
	case value == "fill" || isLevel && modifier == "fill":
		numbering = Fill
	case value == "span" || isLevel && modifier == "span":
		numbering = Span
	case isLevel && modifier == "":
		numbering = CycleObjects
	default:
		return fmt.Errorf("ranks cannot be numbered by %.40q; "+
			"choose slot, node, fill, span, or an object with :fill or :span if you like", text)
	}
	r.Ranking = Ranking{Numbering: numbering, Level: level}
	return nil
}
