// Package check turns the facts about hosts into findings. It is pure.
package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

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
	Message  string   `json:"message"` // with the evidence
	Fix      string   `json:"fix"`
}

// A list collects findings. Hosts of which the same is said share one.
type list struct {
	findings []Finding
	index    map[[2]string]int
}

// those stands in a message for the hosts of its finding. No name holds it.
const those = "\x00"

func (l *list) add(severity Severity, message, fix string, hosts ...string) {
	key := [2]string{message, fix}
	i, known := l.index[key]
	if !known {
		if l.index == nil {
			l.index = map[[2]string]int{}
		}
		i, l.index[key], l.findings = len(l.findings), len(l.findings), append(l.findings, Finding{severity, []string{}, message, fix})
	}
	l.findings[i].Hosts = append(l.findings[i].Hosts, hosts...)
}

// done returns the findings in the order in which they came.
func (l *list) done() []Finding {
	for i := range l.findings {
		f, seen := &l.findings[i], map[string]bool{}
		f.Hosts = slices.DeleteFunc(f.Hosts, func(name string) bool { was := seen[name]; seen[name] = true; return was })
		f.Message = strings.ReplaceAll(f.Message, those, Names(f.Hosts))
	}
	return l.findings
}

// sorted returns the findings, the worst first.
func (l *list) sorted() []Finding {
	order := []Severity{Fault, Warning, Note}
	slices.SortStableFunc(l.findings, func(a, b Finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	return l.done()
}

// Names returns a few hosts one by one, and many folded into ranges.
func Names(hosts []string) string {
	if folded := hostlist.Fold(hosts); len(hosts) > 4 && len(folded) < 60 {
		return folded
	}
	return words.List(hosts)
}

// Of returns all findings about a cluster.
func Of(c *facts.Cluster) []Finding {
	var l list
	l.addNetwork(c)
	if c.Refusal != "" {
		reason, fix, _ := strings.Cut(c.Refusal, "\n")
		l.add(Fault, "The ranks cannot be placed: "+reason+".", cmp.Or(fix, "Try the options with rankrun plan."))
	}
	for _, h := range c.Hosts {
		l.addBasics(h)
		l.addHost(h)
	}
	l.addUnevenLimits(c.Hosts)
	l.addSoftware(c.Hosts)
	l.addNames(c.Hosts)
	l.addSpeeds(c)
	l.addCoverage(c)
	return l.sorted()
}

// AtLaunch returns what is wrong with hosts of which only the Basics, the Ranks and the choice of interfaces are known.
func AtLaunch(hosts []facts.Host) []Finding {
	var l list
	for _, h := range hosts {
		l.addBasics(h)
	}
	l.addExposedClashes(hosts, Clashes(hosts))
	return l.sorted()
}

// OfStuckJob returns what may explain a job whose messages do not arrive.
func OfStuckJob(c *facts.Cluster) []Finding {
	var l list
	l.addNetwork(c)
	for _, h := range c.Hosts {
		l.addBasics(h)
	}
	l.addUnevenLimits(c.Hosts)
	return slices.DeleteFunc(l.sorted(), func(f Finding) bool { return f.Severity == Note })
}

// HasFault reports whether any finding is one.
func HasFault(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Fault })
}

// A vote is hosts by what each has of something.
type vote[T comparable] struct {
	values []T // in the order of their first hosts
	hosts  map[T][]string
}

func (v *vote[T]) cast(host string, value T) {
	if v.hosts == nil {
		v.hosts = map[T][]string{}
	}
	if v.hosts[value] == nil {
		v.values = append(v.values, value)
	}
	v.hosts[value] = append(v.hosts[value], host)
}

// outcome returns what most hosts have, or in a tie the first, and what others have.
func (v *vote[T]) outcome() (usual T, odd []T) {
	if len(v.values) == 0 {
		return usual, nil
	}
	usual = slices.MaxFunc(v.values, func(a, b T) int { return len(v.hosts[a]) - len(v.hosts[b]) })
	return usual, slices.DeleteFunc(slices.Clone(v.values), func(value T) bool { return value == usual })
}

// votes are several, by subject.
type votes[K, T comparable] struct {
	subjects []K
	on       map[K]*vote[T]
}

func (v *votes[K, T]) cast(subject K, host string, value T) {
	if v.on == nil {
		v.on = map[K]*vote[T]{}
	}
	if v.on[subject] == nil {
		v.subjects, v.on[subject] = append(v.subjects, subject), &vote[T]{}
	}
	v.on[subject].cast(host, value)
}
