package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// checkFormat is the version of a check in JSON.
const checkFormat = 1

// A Check is the outcome of rankrun check.
type Check struct {
	*facts.Cluster
	Against     string          // the file that it was compared with, if any
	Differences []check.Finding // from that
	Findings    []check.Finding
}

// JSON returns the differences and the findings in one list, and all the facts.
func (c Check) JSON() string {
	text, _ := json.Marshal(struct { // it holds nothing that JSON lacks
		Format   int             `json:"format"`
		Findings []check.Finding `json:"findings"`
		*facts.Cluster
	}{checkFormat, append(append([]check.Finding{}, c.Differences...), c.Findings...), c.Cluster})
	return string(text) + "\n"
}

// ReadHosts returns the hosts of a check in JSON.
func ReadHosts(text string) ([]facts.Host, error) {
	var saved struct {
		Format int          `json:"format"`
		Hosts  []facts.Host `json:"hosts"`
	}
	switch err := json.Unmarshal([]byte(text), &saved); {
	case saved.Format > checkFormat:
		return nil, fmt.Errorf("it has format %d, and this rankrun reads format %d; use a newer one", saved.Format, checkFormat)
	case err != nil && strings.HasPrefix(strings.TrimSpace(text), "{"):
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	case len(saved.Hosts) == 0:
		return nil, errors.New("it is not a saved check of any host; make one with rankrun check --save FILE")
	}
	return saved.Hosts, nil
}

// Save replaces a file with the check, in the form that its name's ending asks for.
func (c Check) Save(path string) error { return Write(path, byEnding(path, c.Text, c.JSON, c.HTML)()) }

func (c Check) summary() string {
	count := func(severity check.Severity) (n int) {
		for _, f := range c.Findings {
			if f.Severity == severity {
				n++
			}
		}
		return n
	}
	hosts := words.Count(len(c.Hosts)+len(c.Unreached), "host")
	if count(check.Fault)+count(check.Warning) == 0 {
		return "No fault was found on " + hosts + "."
	}
	return fmt.Sprintf("The check of %s found %s and %s.", hosts, words.Count(count(check.Fault), "fault"), words.Count(count(check.Warning), "warning"))
}

// hostLines has a line for each set of hosts that agree, and for each network.
func (c Check) hostLines() (lines []string) {
	names := map[string][]string{}
	for _, h := range c.Hosts {
		text := fmt.Sprintf("%s on %s; %s", words.Count(h.Ranks, "rank"), words.Count(h.Cores, "core"), limitsText(h.Limits, facts.AllLimits()[:4]))
		for _, port := range h.Ports {
			text += "; " + port.String()
		}
		if names[text] == nil {
			lines = append(lines, text)
		}
		names[text] = append(names[text], h.Name)
	}
	for i, text := range lines {
		lines[i] = check.Names(names[text]) + ": " + text
	}
	for _, n := range check.Networks(c.Paths) {
		working := len(slices.DeleteFunc(slices.Clone(n.Paths), func(p facts.Path) bool { return p.Trouble != "" }))
		text := fmt.Sprintf("%s: %d of %s work", n.Name, working, words.Count(len(n.Paths), "connection"))
		if n.Bandwidth > 0 {
			text += ", with " + check.Speed(n.Latency, n.Bandwidth)
		}
		if n.Name == facts.ThroughMPI && c.MPILinked != "" {
			text += ", through " + c.MPILinked
		}
		lines = append(lines, text)
	}
	return lines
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

func (c Check) comparison() string {
	if len(c.Differences) == 0 {
		return "Nothing differs from " + c.Against + "."
	}
	return "What differs from " + c.Against + ", with what is likeliest to hang a job first:"
}

// Text returns the check for a terminal.
func (c Check) Text() string {
	var p page
	if c.Against != "" {
		p.add("", c.comparison())
		p.findings(c.Differences)
		p.WriteString("\n")
	}
	p.add("", c.summary())
	p.findings(c.Findings)
	p.WriteString("\nChecked:\n")
	for _, line := range c.hostLines() {
		subject, rest, _ := strings.Cut(line, ": ")
		p.add("  "+words.Printable(subject)+": ", rest)
	}
	return p.String()
}

func (p *page) findings(findings []check.Finding) {
	for _, f := range findings {
		p.WriteString("\n")
		p.add(fmt.Sprintf("%-9s", f.Severity), f.Message)
		p.add("         Fix: ", f.Fix)
	}
}
