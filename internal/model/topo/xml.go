package topo

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// maxNesting bounds elements within elements. A real machine nests about 15.
const maxNesting = 64

// A document is hwloc's XML, of version 1, 2 or 3, as far as it has been read.
type document struct {
	survey
	usable  []idset.Set // the machine's lists of online and allowed CPUs
	kind    idset.Set   // the CPUs of the open cpukind
	speeds  map[string]map[int]idset.Set
	isHwloc bool
}

func parseXML(text string) (*Machine, error) {
	d := &document{speeds: map[string]map[int]idset.Set{"LinuxCapacity": {}, "FrequencyMaxMHz": {}}}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil } // it is decoded already
	for depth := 0; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return d.finish()
		}
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth > maxNesting {
				err = fmt.Errorf("elements nest deeper than the limit of %d", maxNesting)
			} else {
				err = d.element(token)
			}
		case xml.EndElement:
			if depth--; token.Name.Local == "cpukind" {
				d.kind = nil
			}
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			err = fmt.Errorf("the XML is damaged or cut short (%.100s)", syntax.Msg)
		}
		if line, _ := decoder.InputPos(); err != nil {
			return nil, fmt.Errorf("line %d: %w; save it again with: lstopo machine.xml", line, err)
		}
	}
}

func attribute(e xml.StartElement, name string) string {
	if i := slices.IndexFunc(e.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return e.Attr[i].Value
	}
	return ""
}

func (d *document) element(e xml.StartElement) (err error) {
	switch e.Name.Local {
	case "topology":
		d.isHwloc = true
	case "object":
		return d.object(e)
	case "cpukind":
		d.kind, err = parseMask(attribute(e, "cpuset"))
	case "info":
		name, value := attribute(e, "name"), attribute(e, "value")
		if speed, _ := strconv.Atoi(value); d.speeds[name] != nil && d.kind != nil {
			d.speeds[name][speed] = d.speeds[name][speed].Union(d.kind)
		}
		if name == "CoreType" && value == "IntelAtom" {
			d.slow = d.slow.Union(d.kind)
		}
	}
	return err
}

func (d *document) object(e xml.StartElement) error {
	kind := attribute(e, "type")
	level, known := levelOf(kind)
	switch kind {
	case "Machine", "System":
		return d.root(e)
	case "Cache": // as version 1 names them all
		const instruction = "2"
		depth, _ := strconv.Atoi(attribute(e, "depth"))
		if level, known = cacheLevel(depth); !known || attribute(e, "cache_type") == instruction {
			return nil
		}
	case "Bridge", "PCIDev", "OSDev", "Misc", "MemCache":
		return nil
	}
	if !known {
		return fmt.Errorf("%.40q is not a type of object", kind)
	}
	if level == ignored {
		return nil
	}
	cpus, err := parseMask(attribute(e, "cpuset"))
	if err != nil {
		return err
	}
	if level == Thread {
		if cpus.Len() != 1 {
			return fmt.Errorf("a PU has %d CPUs in its cpuset", cpus.Len())
		}
		d.cpus = append(d.cpus, cpus[0].Lo)
	}
	return d.add(level, cpus)
}

func (d *document) root(e xml.StartElement) error {
	if len(d.cpus) > 0 {
		return errors.New("a second machine begins")
	}
	for _, name := range []string{"online_cpuset", "allowed_cpuset"} {
		if text := attribute(e, name); text != "" {
			cpus, err := parseMask(text)
			if err != nil {
				return err
			}
			d.usable = append(d.usable, cpus)
		}
	}
	return nil
}

func (d *document) finish() (*Machine, error) {
	if !d.isHwloc {
		return nil, errors.New("it is XML, but not hwloc's; make it with: lstopo machine.xml")
	}
	for _, usable := range d.usable {
		d.cpus = slices.DeleteFunc(d.cpus, func(cpu int) bool { return !usable.Has(cpu) })
	}
	for _, measure := range []string{"LinuxCapacity", "FrequencyMaxMHz"} {
		if d.slow == nil {
			d.slow = slowOnes(d.speeds[measure])
		}
	}
	return d.machine()
}

// parseMask reads "0x000000ff,,0x00000003": words of 32 CPUs, the highest first.
// "0xf...f" in front stands for all further CPUs.
func parseMask(text string) (idset.Set, error) {
	if strings.Count(text, ",") >= MaxCPUs/32 {
		return nil, fmt.Errorf("a cpuset reaches past the limit of %d CPUs", MaxCPUs)
	}
	var cpus idset.Set
	words := strings.Split(text, ",")
	for i, word := range slices.Backward(words) {
		base := 32 * (len(words) - 1 - i)
		if word == "0xf...f" && i == 0 {
			return cpus.Union(idset.Range(base, MaxCPUs-1)), nil
		}
		bits, err := strconv.ParseUint(strings.TrimPrefix(word, "0x"), 16, 32)
		if err != nil && (word != "" || text == "") {
			return nil, fmt.Errorf("%.40q is not a cpuset", text)
		}
		for cpu := base; bits != 0; cpu, bits = cpu+1, bits>>1 {
			if last := len(cpus) - 1; bits&1 == 1 && last >= 0 && cpus[last].Hi == cpu-1 {
				cpus[last].Hi = cpu
			} else if bits&1 == 1 {
				cpus = append(cpus, idset.Span{Lo: cpu, Hi: cpu})
			}
		}
	}
	return cpus, nil
}
