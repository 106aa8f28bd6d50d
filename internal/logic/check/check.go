// Package check turns the facts about hosts into findings, each with a message and a fix. It touches no file, network
// or clock: package probe gathers the facts, and tries the paths that Rounds asks for.
//
// Each entry point applies the rules that suit its occasion:
//
//   - Of applies all, for rankrun check.
//   - AtLaunch applies those that need only the facts that every launch gathers.
//   - OfStuckJob applies those that can explain messages that do not arrive.
//   - Builds compares the program and its libraries between hosts.
//   - Against compares hosts with those of a saved check.
//
// A rule is a method of findingList, in the file for its subject. Where no value is right as such, as for an MTU, a
// rule takes what most hosts have as the standard and reports the others.
package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file holds the entry points that apply several rules.

// Of returns all findings about a cluster.
func Of(c *facts.Cluster) []Finding {
	var l findingList
	l.addNetwork(c)
	if c.Refusal != "" {
		reason, fix, _ := strings.Cut(c.Refusal, "\n")
		l.add(Fault, "The ranks cannot be placed: "+reason+".", cmp.Or(fix, "Try the options with rankrun plan."))
	}
	for _, h := range c.Hosts {
		l.addBasics(h)
		l.addCPUs(h)
		l.addDirectories(h)
		l.addClockAndPtrace(h)
		l.addLowLimits(h)
	}
	l.addUnevenLimits(c.Hosts)
	l.addUnevenGPUs(c.Hosts)
	l.addSoftware(c.Hosts)
	l.addHostNames(c.Hosts)
	l.addSpeeds(c)
	l.addCoverage(c)
	return l.bySeverity()
}

// AtLaunch returns what is wrong with hosts of which only the Basics, the Ranks and the settings that choose
// interfaces are known.
func AtLaunch(hosts []facts.Host) []Finding {
	var l findingList
	for _, h := range hosts {
		l.addBasics(h)
	}
	l.addExposedClashes(hosts, Clashes(hosts))
	return l.bySeverity()
}

// OfStuckJob returns what may explain a job whose messages do not arrive.
func OfStuckJob(c *facts.Cluster) []Finding {
	var l findingList
	l.addNetwork(c)
	for _, h := range c.Hosts {
		l.addBasics(h)
	}
	l.addUnevenLimits(c.Hosts)
	return slices.DeleteFunc(l.bySeverity(), func(f Finding) bool { return f.Severity == Note })
}
