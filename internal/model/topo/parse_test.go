package topo

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
)

func maskOf(cpus idset.Set) string {
	bits := make([]uint32, cpus[len(cpus)-1].Hi/32+1)
	for cpu := range cpus.All() {
		bits[cpu/32] |= 1 << (cpu % 32)
	}
	var words []string
	for i, word := range slices.Backward(bits) {
		if word == 0 && i > 0 {
			words = append(words, "")
		} else {
			words = append(words, fmt.Sprintf("0x%08x", word))
		}
	}
	return strings.Join(words, ",")
}

func (n *node) xml(version int) string {
	kind := [2][Levels]string{
		{
			"Machine", "NUMANode", "Socket",
			`Cache" depth="3`, `Cache" depth="2`, `Cache" cache_type="1" depth="1`, "Core", "PU",
		},
		{"Machine", "Group", "Package", "L3Cache", "L2Cache", "L1Cache", "Core", "PU"},
	}[version-1][n.level]
	text := fmt.Sprintf("<object type=\"%s\" cpuset=%q>\n", kind, maskOf(n.cpus))
	if n.level == NUMA && version == 2 { // memory hangs beside the CPUs
		text += fmt.Sprintf("<object type=\"NUMANode\" cpuset=%q/>\n", maskOf(n.cpus))
	}
	for _, part := range n.parts {
		text += part.xml(version)
	}
	text += "</object>\n"
	if n.level != Host {
		return text
	}
	const prolog = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc.dtd\">\n"
	if version == 1 {
		return prolog + "<topology>\n" + text + "</topology>"
	}
	return prolog + "<topology version=\"2.0\">\n" + text + "</topology>"
}

// lstopo joins an only part to its line with a plus.
func (n *node) lstopo(indent string, counts *[Levels]int) string {
	formats := [Levels]string{
		"Machine (%dGB)", "NUMANode L#%d (P#7 16GB)", "Package L#%d", "L3 L#%d (8MB)", "L2 L#%d (512KB)",
		"L1d L#%[1]d (32KB) + L1i L#%[1]d (32KB)", "Core L#%d", "PU L#%d",
	}
	text := fmt.Sprintf(formats[n.level], counts[n.level])
	counts[n.level]++
	if n.level == Thread {
		return text + fmt.Sprintf(" (P#%v)\n", n.cpus)
	}
	if len(n.parts) == 1 {
		return text + " + " + n.parts[0].lstopo(indent, counts)
	}
	text += "\n"
	for _, part := range n.parts {
		text += indent + "  " + part.lstopo(indent+"  ", counts)
	}
	return text
}

// rewrapped loses the indents, and wraps lines at any space.
func rewrapped(text string, width int, quote string) string {
	var out []string
	for line := range strings.Lines(text) {
		out = append(out, quote)
		for word := range strings.FieldsSeq(line) {
			if len(out[len(out)-1])+len(word) > width {
				out = append(out, quote)
			}
			out[len(out)-1] += word + " "
		}
	}
	return strings.Join(out, "\n")
}

func TestEveryFormatGivesTheSameMachine(t *testing.T) {
	const devices = "  HostBridge L#0\n    PCIBridge\n      PCI 8086:10c9\n        Net L#0 \"eth0\"\n"
	rapid.Check(t, func(t *rapid.T) {
		tree, _ := drawTree(t)
		text := tree.lstopo("", new([Levels]int)) + devices
		narrow := rewrapped(text, rapid.IntRange(1, 78).Draw(t, "width"), "")
		quoted := rewrapped(text, 72, "> ")
		for _, source := range []string{tree.xml(1), tree.xml(2), text, narrow, quoted} {
			m, err := Parse(source)
			tree.expect(t, source, m, err)
			if !slices.Equal(m.Granted, tree.cpus) {
				t.Fatalf("%v are granted, want %v", m.Granted, tree.cpus)
			}
		}
	})
}

func hwloc(attributes, rest string) string {
	text := `<topology><object type="Machine" ` + attributes + `>`
	for cpu := range 4 {
		text += fmt.Sprintf(`<object type="PU" cpuset="%s"/>`, maskOf(idset.Of(cpu)))
	}
	return text + "</object>" + rest + "</topology>"
}

func TestDescriptions(t *testing.T) {
	for _, c := range []struct {
		text  string
		level Level
		want  string
	}{
		{"package:2 core:2 pu:2", Core, "[0-1 2-3 4-5 6-7]"},
		{"package:2 core:2 pu:2", NUMA, "[0-7]"},
		{"Socket:2 numa:2 core:2", NUMA, "[0-1 2-3 4-5 6-7]"},
		{"numa:2 pack:2\ncore:1", NUMA, "[0-1 2-3]"},
		{"Package:2 [NUMANode(memory=1024)] L3Cache:2(size=8388608) Core:1 PU:2", NUMA, "[0-3 4-7]"},
		{"package:1 die:2 l3:1 core:2", L3, "[0-1 2-3]"},
		{"pu:3", Core, "[0 1 2]"},
		{hwloc(`allowed_cpuset="0x0000000e" online_cpuset="0x00000007"`, ""), Core, "[1 2]"},
		{hwloc(`allowed_cpuset="0xf...f"`, `<object type="PCIDev"/>`), Core, "[0 1 2 3]"},
		{hwloc("", `<object type="Cache" depth="1" cache_type="2" cpuset="0x3"/>`), L1, "[]"},
		{hwloc("", `<object type="NUMANode" cpuset="0xf"/><object type="NUMANode" cpuset="0x3"/>`+
			`<object type="NUMANode" cpuset="0xc"/><object type="NUMANode" cpuset="0x0"/>`), NUMA, "[0-1 2-3]"},
		{"Machine\n Package L#0\n  NUMANode L#0 (P#0)\n  Core L#0 + PU L#0 (P#0)\n" +
			" Package L#1\n  NUMANode L#1 (P#1)\n  Core L#1 + PU L#1 (P#1)", NUMA, "[0 1]"},
		{"Machine\n Package P#0\n  Core P#0\n   PU P#0\n   PU P#2\n  Core P#4 + PU P#1", Core, "[0,2 1]"},
	} {
		if got := sets(mustParse(t, c.text), c.level); got != c.want {
			t.Errorf("%s: the %vs are %s, want %s", c.text, c.level, got, c.want)
		}
	}
}

func TestCoreKindsInXML(t *testing.T) {
	for _, c := range []struct{ measure, first, second, want string }{
		{"CoreType", "IntelCore", "IntelAtom", "2-3"},
		{"LinuxCapacity", "400", "1024", "0-1"},
		{"FrequencyMaxMHz", "4700", "3500", "2-3"},
		{"FrequencyMaxMHz", "4700", "4600", ""},
	} {
		const kind = `<cpukind cpuset=%q><info name=%q value=%q/></cpukind>`
		kinds := fmt.Sprintf(kind, "0x3", c.measure, c.first) + fmt.Sprintf(kind, "0xc", c.measure, c.second)
		if got := mustParse(t, hwloc("", kinds)).Slow.String(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	const first = "Machine\nCore L#0 + PU L#0 (P#0)\n"
	var groups strings.Builder
	for i := range 100 {
		fmt.Fprintf(&groups, "Group%d L#0\n", i)
	}
	for _, c := range []struct{ text, want string }{
		{"", "describes no machine"},
		{"\x7fELF\x00\xff", "describes no machine"},
		{strings.Repeat("x", MaxText+1), "limit of 16 MiB"},
		{"pakage:2 core:8", `"pakage" is not a level`},
		{"package:2 core:", `"core:" has no count`},
		{"core:0", "has no count"},
		{"core:8 package:2", "out of order"},
		{"package:2 socket:2", "twice"},
		{"package:9999 core:9223372036854775807", "limit of 16384 CPUs"},
		{"<html></html>", "not hwloc's"},
		{"<topology/>", "has no CPU"},
		{"<topology>" + strings.Repeat(`<object type="Group">`, 100000), "deeper than the limit of 64"},
		{hwloc("", "\n"+`<object type="Cor"/>`), `line 2: "Cor" is not a type`},
		{hwloc("", `<object type="Core" cpuset="0xg"/>`), `"0xg" is not a cpuset`},
		{hwloc("", `<object type="Core"/>`), "is not a cpuset"},
		{hwloc("", `<object type="Core" cpuset="0x1`+strings.Repeat(",", 600)+`"/>`), "limit of 16384 CPUs"},
		{hwloc("", strings.Repeat(`<object type="Core" cpuset="0x1"/>`, MaxCPUs+1)), "limit of 16384 cores"},
		{hwloc("", `<object type="PU" cpuset="0x30"/>`), "a PU has 2 CPUs"},
		{hwloc("", `<object type="PU" cpuset="0x1"/>`), "same number"},
		{hwloc("", "") + hwloc("", ""), "second machine"},
		{hwloc(`allowed_cpuset="0x0"`, ""), "has no CPU"},
		{first + "Core L#1", "cut short"},
		{first + "Core L#1 + PU L#1", "cut short"},
		{first + "Core L#1 + PU L#1 (P#1", "line 3: \"(P#1\" is not a whole CPU number"},
		{first + "Core L#1 + PU L#1 (P#16384)", "below 16384"},
		{first + "Core L#2 + PU L#2 (P#2)", "line 3: Core L#2 stands where L#1 belongs"},
		{first + first, "two machines"},
		{"Core L#0 + PU L#0\nCore L#1 + PU L#1", "has no (P#n)"},
		{groups.String(), "deeper than the limit of 64"},
	} {
		_, err := Parse(c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 250 {
			t.Errorf("%.100q: got %.300v, want %q", c.text, err, c.want)
		}
	}
}

func TestXMLCutAtAnyByteIsRefused(t *testing.T) {
	threads := []*node{{level: Thread, cpus: idset.Of(0)}, {level: Thread, cpus: idset.Of(70)}}
	tree := &node{parts: []*node{{level: NUMA, parts: []*node{{level: Core, parts: threads}}}}}
	tree.gather()
	for _, text := range []string{tree.xml(1), tree.xml(2)} {
		mustParse(t, text)
		for end := range len(text) {
			if _, err := Parse(text[:end]); err == nil || !strings.Contains(err.Error(), "lstopo machine.xml") {
				t.Fatalf("%q: got %v", text[:end], err)
			}
		}
	}
}

// Placement relies on every Machine being sound, whatever its source.
func TestDamagedTextGivesASoundMachineOrAReason(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree, _ := drawTree(t)
		text := rapid.SampledFrom([]string{
			tree.xml(1), tree.xml(2), tree.lstopo("", new([Levels]int)), "package:2 [numa] l3:2 core:3 pu:2",
		}).Draw(t, "text")
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		typed := rapid.StringMatching(`[0-9f,:#()<" \n]{0,2}`).Draw(t, "typed")
		lost := rapid.IntRange(0, 80).Draw(t, "lost")
		m, err := Parse(text[:at] + typed + text[min(len(text), at+lost):])
		if err != nil {
			return
		}
		expectSound(t, m)
		if m.Granted.Len() != len(m.CPUs) {
			t.Fatalf("only %v of %v are granted", m.Granted, m.CPUs)
		}
	})
}
