package report

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file holds the outcome of rankrun check, and lays it out for a terminal.

// A Check is the outcome of rankrun check.
type Check struct {
	*facts.Cluster
	Against     string          // the file that it was compared with, if any
	Differences []check.Finding // from that file
	Findings    []check.Finding
}

// Text returns the check for a terminal.
func (c Check) Text() string {
	var w textWriter
	if c.Against != "" {
		w.paragraph("", c.comparisonHeading())
		w.findings(c.Differences)
		w.WriteString("\n")
	}
	w.paragraph("", c.summary())
	w.findings(c.Findings)
	w.WriteString("\nChecked:\n")
	for _, line := range c.checkedLines() {
		subject, rest, _ := strings.Cut(line, ": ")
		w.paragraph("  "+words.Printable(subject)+": ", rest)
	}
	return w.String()
}

func (w *textWriter) findings(findings []check.Finding) {
	for _, f := range findings {
		w.WriteString("\n")
		w.paragraph(fmt.Sprintf("%-9s", f.Severity), f.Message)
		w.paragraph("         Fix: ", f.Fix)
	}
}

func (c Check) comparisonHeading() string {
	if len(c.Differences) == 0 {
		return "Nothing differs from " + c.Against + "."
	}
	return "What differs from " + c.Against + ", with what is likeliest to hang a job first:"
}

func (c Check) summary() string {
	count := map[check.Severity]int{}
	for _, f := range c.Findings {
		count[f.Severity]++
	}
	faults, warnings := count[check.Fault], count[check.Warning]
	hosts := words.Count(len(c.Hosts)+len(c.Unreached), "host")
	if faults+warnings == 0 {
		return "No fault was found on " + hosts + "."
	}
	return fmt.Sprintf("The check of %s found %s and %s.",
		hosts, words.Count(faults, "fault"), words.Count(warnings, "warning"))
}

// checkedLines says what has been checked: a line for each set of hosts that are alike, and one for each network.
func (c Check) checkedLines() (lines []string) {
	var descriptions []string
	hostsOf := map[string][]string{}
	for _, h := range c.Hosts {
		text := describeHost(h)
		if hostsOf[text] == nil {
			descriptions = append(descriptions, text)
		}
		hostsOf[text] = append(hostsOf[text], h.Name)
	}
	for _, text := range descriptions {
		lines = append(lines, check.Names(hostsOf[text])+": "+text)
	}
	for _, n := range check.Networks(c.Paths) {
		lines = append(lines, n.Name+": "+c.describeNetwork(n))
	}
	return lines
}

func describeHost(h facts.Host) string {
	parts := []string{
		words.Count(h.Ranks, "rank") + " on " + words.Count(h.Cores, "core"),
		limitsText(h.Limits, facts.MajorLimits()),
	}
	if granted := h.GPUs.Granted(); granted < len(h.GPUs) {
		parts = append(parts, fmt.Sprintf("%v, %d granted", h.GPUs, granted))
	} else if granted > 0 {
		parts = append(parts, h.GPUs.String())
	}
	for _, port := range h.Ports {
		parts = append(parts, port.String())
	}
	for _, f := range h.Files {
		switch {
		case f.Trouble != "":
		case f.Role == facts.Image:
			parts = append(parts, "the image "+f.Name)
		case f.Image != "" && f.Role != facts.Library:
			parts = append(parts, fmt.Sprintf("in it the %s %s", f.Role, f.Path))
		}
	}
	return strings.Join(parts, "; ")
}

func (c Check) describeNetwork(n check.Network) string {
	working := 0
	for _, p := range n.Paths {
		if p.Trouble == "" {
			working++
		}
	}
	text := fmt.Sprintf("%d of %s work", working, words.Count(len(n.Paths), "connection"))
	if n.Bandwidth > 0 {
		text += ", with " + check.Speed(n.Latency, n.Bandwidth)
	}
	if n.Name == facts.ThroughMPI && c.MPILinked != "" {
		text += ", through " + c.MPILinked
	}
	return text
}

func limitsText(limits facts.Limits, which []facts.Limit) string {
	var parts []string
	for _, limit := range which {
		parts = append(parts, string(limit)+" "+check.Amount(limit, limits.Of(limit)))
	}
	return strings.Join(parts, ", ")
}

// LimitsText returns all limits in a line.
func LimitsText(limits facts.Limits) string { return limitsText(limits, facts.AllLimits()) }
