package check

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds a Finding, and the list in which rules collect them.

// A Severity is how much a Finding matters.
type Severity string

// The severities, the worst first.
const (
	Fault   Severity = "fault" // a job will fail or hang
	Warning Severity = "warning"
	Note    Severity = "note"
)

// A Finding is something to know about some hosts.
type Finding struct {
	Severity Severity `json:"severity"`
	Hosts    []string `json:"hosts"`
	Message  string   `json:"message"` // it includes the evidence
	Fix      string   `json:"fix"`
}

// HasFault reports whether any finding is a Fault.
func HasFault(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Fault })
}

// Names lists a few hosts one by one, and folds many into ranges if that is short enough.
func Names(hosts []string) string {
	const maxListed, maxFoldedLength = 4, 59
	if folded := hostlist.Fold(hosts); len(hosts) > maxListed && len(folded) <= maxFoldedLength {
		return folded
	}
	return words.List(hosts)
}

// theHosts is a placeholder in a message, for the names of all hosts that the finding turns out to concern.
// No real name can contain it.
const theHosts = "\x00"

// A findingList collects findings. Hosts that get the same message and fix share one finding.
type findingList struct {
	findings []Finding
	index    map[findingKey]int
}

type findingKey struct{ message, fix string }

func (l *findingList) add(severity Severity, message, fix string, hosts ...string) {
	if l.index == nil {
		l.index = map[findingKey]int{}
	}
	key := findingKey{message, fix}
	if _, known := l.index[key]; !known {
		l.index[key] = len(l.findings)
		l.findings = append(l.findings, Finding{Severity: severity, Hosts: []string{}, Message: message, Fix: fix})
	}
	f := &l.findings[l.index[key]]
	f.Hosts = append(f.Hosts, hosts...)
}

// inOrder completes the findings, and returns them in the order in which they were added.
func (l *findingList) inOrder() []Finding {
	for i := range l.findings {
		f := &l.findings[i]
		f.Hosts = withoutRepeats(f.Hosts)
		f.Message = strings.ReplaceAll(f.Message, theHosts, Names(f.Hosts))
	}
	return l.findings
}

// bySeverity completes the findings, and returns the worst first.
func (l *findingList) bySeverity() []Finding {
	order := []Severity{Fault, Warning, Note}
	slices.SortStableFunc(l.findings, func(a, b Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	return l.inOrder()
}

func withoutRepeats(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		isRepeat := seen[name]
		seen[name] = true
		return isRepeat
	})
}
