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

// This file parses hwloc's XML, of versions 1, 2 and 3.

// The names under which hwloc gives the speed of a kind of core.
const (
	infoCapacity  = "LinuxCapacity"
	infoFrequency = "FrequencyMaxMHz"
)

// An xmlParser holds what has been read of a document. It needs no tree, since
// every object lists its CPUs, and the PUs come in logical order.
type xmlParser struct {
	builder
	usable   []idset.Set            // the machine's lists of online and of allowed CPUs
	kindCPUs idset.Set              // the CPUs of the open cpukind element
	speeds   map[string]cpusBySpeed // by the name of the measure
	isHwloc  bool
	devices  xmlDevices
}

func parseXML(text string) (*Machine, error) {
	p := &xmlParser{speeds: map[string]cpusBySpeed{infoCapacity: {}, infoFrequency: {}}, devices: newXMLDevices()}
	decoder := xml.NewDecoder(strings.NewReader(text))
	// The text is UTF-8 by now, whatever encoding its header names.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	depth := 0
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return p.finish()
		}
		switch token := token.(type) {
		case xml.StartElement:
			depth++
			if depth > maxNesting {
				err = fmt.Errorf("elements nest deeper than the limit of %d", maxNesting)
			} else if err = p.element(token); err == nil {
				err = p.devices.start(token, depth)
			}
		case xml.EndElement:
			depth--
			if token.Name.Local == "cpukind" {
				p.kindCPUs = nil
			}
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			err = fmt.Errorf("the XML is damaged or cut short (%.100s)", syntax.Msg)
		}
		if err != nil {
			line, _ := decoder.InputPos()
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

func (p *xmlParser) element(e xml.StartElement) (err error) {
	switch e.Name.Local {
	case "topology":
		p.isHwloc = true
	case "object":
		return p.object(e)
	case "cpukind":
		p.kindCPUs, err = parseMask(attribute(e, "cpuset"))
	case "info":
		name, value := attribute(e, "name"), attribute(e, "value")
		if speed, _ := strconv.Atoi(value); p.speeds[name] != nil && p.kindCPUs != nil {
			p.speeds[name][speed] = p.speeds[name][speed].Union(p.kindCPUs)
		}
		if name == "CoreType" && value == "IntelAtom" {
			p.slow = p.slow.Union(p.kindCPUs)
		}
	}
	return err
}

func (p *xmlParser) object(e xml.StartElement) error {
	kind := attribute(e, "type")
	level, known := levelOf(kind)
	switch kind {
	case "Machine", "System":
		return p.root(e)
	case "Cache": // Version 1 has this one type for all caches.
		const instruction = "2"
		depth, _ := strconv.Atoi(attribute(e, "depth"))
		level, known = cacheLevel(depth)
		if !known || attribute(e, "cache_type") == instruction {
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
		p.cpus = append(p.cpus, cpus[0].Lo)
	}
	return p.add(level, cpus)
}

// root reads the element of the whole machine.
func (p *xmlParser) root(e xml.StartElement) error {
	if len(p.cpus) > 0 {
		return errors.New("a second machine begins")
	}
	for _, name := range []string{"online_cpuset", "allowed_cpuset"} {
		if text := attribute(e, name); text != "" {
			cpus, err := parseMask(text)
			if err != nil {
				return err
			}
			p.usable = append(p.usable, cpus)
		}
	}
	return nil
}

func (p *xmlParser) finish() (*Machine, error) {
	if !p.isHwloc {
		return nil, errors.New("it is XML, but not hwloc's; make it with: lstopo machine.xml")
	}
	for _, usable := range p.usable {
		p.cpus = slices.DeleteFunc(p.cpus, func(cpu int) bool { return !usable.Has(cpu) })
	}
	// Unless the type of a core has marked it as slow, the first measure that shows a difference decides.
	for _, measure := range []string{infoCapacity, infoFrequency} {
		if p.slow == nil {
			p.slow = p.speeds[measure].slow()
		}
	}
	m, err := p.build()
	if err != nil {
		return nil, err
	}
	p.devices.sort()
	for i, gpu := range p.devices.GPUs {
		isItsSocket := func(cpus idset.Set) bool { return len(cpus.Intersect(gpu.Near)) > 0 }
		if at := slices.IndexFunc(p.groups[Socket], isItsSocket); at >= 0 {
			p.devices.GPUs[i].Socket = p.groups[Socket][at]
		}
	}
	m.Devices = p.devices.Devices
	return m, nil
}

// parseMask reads a mask such as "0x000000ff,,0x00000003". Each word holds 32 CPUs,
// and the highest comes first. An empty word is zero, and "0xf...f" in front stands
// for all further CPUs.
func parseMask(text string) (idset.Set, error) {
	if strings.Count(text, ",") >= MaxCPUs/32 {
		return nil, fmt.Errorf("a cpuset reaches past the limit of %d CPUs", MaxCPUs)
	}
	var cpus idset.Builder
	words := strings.Split(text, ",")
	for i, word := range slices.Backward(words) {
		base := 32 * (len(words) - 1 - i)
		if word == "0xf...f" && i == 0 {
			cpus.AddSet(idset.Range(base, MaxCPUs-1))
			break
		}
		bits, err := strconv.ParseUint(strings.TrimPrefix(word, "0x"), 16, 32)
		isOmittedZero := word == "" && text != ""
		if err != nil && !isOmittedZero {
			return nil, fmt.Errorf("%.40q is not a cpuset", text)
		}
		for bit := 0; bits>>bit != 0; bit++ {
			if bits>>bit&1 == 1 {
				cpus.Add(base + bit)
			}
		}
	}
	return cpus.Set(), nil
}
