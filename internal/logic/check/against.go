package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file compares hosts with those of a saved check.

// Against returns how hosts differ from those of a saved check, with what is known to hang MPI first.
// A host is compared with the saved one of its name, or else with the first. saved must not be empty.
func Against(saved, now []facts.Host) []Finding {
	savedByName := map[string]facts.Host{}
	for _, h := range saved {
		savedByName[h.Name] = h
	}
	var l findingList
	forEachHost := func(compare func(was, is facts.Host)) {
		for _, is := range now {
			was, known := savedByName[is.Name]
			if !known {
				was = saved[0]
			}
			compare(was, is)
		}
	}
	isOtherVariable := func(name string) bool { return !facts.IsSearchPath(name) && !facts.IsMPISetting(name) }

	for _, limit := range facts.MajorLimits() {
		forEachHost(func(was, is facts.Host) { l.compareLimit(limit, was, is) })
	}
	forEachHost(l.compareCPUs)
	forEachHost(func(was, is facts.Host) { l.compareVariables(Warning, facts.IsSearchPath, was, is) })
	forEachHost(l.compareFiles)
	forEachHost(func(was, is facts.Host) { l.compareVariables(Warning, facts.IsMPISetting, was, is) })
	forEachHost(l.comparePorts)
	forEachHost(l.compareGPUs)
	for _, limit := range facts.MinorLimits() {
		forEachHost(func(was, is facts.Host) { l.compareLimit(limit, was, is) })
	}
	forEachHost(func(was, is facts.Host) { l.compareVariables(Note, isOtherVariable, was, is) })
	return l.inOrder()
}

// A change is something that is compared, with its saved and its present value in words.
type change struct{ what, was, is string }

// addChange adds a finding if the values differ.
func (l *findingList) addChange(severity Severity, c change, fix, host string) {
	if c.was != c.is {
		message := fmt.Sprintf("%s is %s on %s, and was %s in the saved check.", c.what, c.is, theHosts, c.was)
		l.add(severity, message, fix, host)
	}
}

func (l *findingList) compareLimit(limit facts.Limit, was, is facts.Host) {
	saved, present := was.Limits.Of(limit), is.Limits.Of(limit)
	c := change{"The limit on " + string(limit), Amount(limit, saved), Amount(limit, present)}
	if present > saved {
		const fix = "A higher limit seldom does harm. If this setting is the one that works, raise it in the other."
		l.addChange(Note, c, fix, is.Name)
	} else {
		l.addChange(Warning, c, howToRaise(limit), is.Name)
	}
}

func (l *findingList) compareCPUs(was, is facts.Host) {
	const fix = "See that the job is granted a core for each rank; rankrun plan shows the placement."
	severity := Note
	if is.Cores < was.Cores && is.Cores < is.Ranks {
		severity = Warning
	}
	l.addChange(severity, change{"The CPU mask", was.CPUs.String(), is.CPUs.String()}, fix, is.Name)
}

func (l *findingList) comparePorts(was, is facts.Host) {
	const fix = "Have the ports checked, if the hosts should be alike."
	describe := func(h facts.Host) string {
		var ports []string
		for _, p := range h.Ports {
			ports = append(ports, p.String())
		}
		return cmp.Or(strings.Join(ports, ", "), "absent")
	}
	l.addChange(Warning, change{"The RDMA hardware", describe(was), describe(is)}, fix, is.Name)
}

func (l *findingList) compareFiles(was, is facts.Host) {
	describe := func(f facts.File) string { return cmp.Or(f.Trouble, f.Path+" ("+f.Build+")") }
	for _, f := range is.Files {
		saved, found := savedCounterpart(f, was, is)
		if !found || f.Build == saved.Build {
			continue
		}
		// A file's Trouble may begin with "is", which the message has already.
		c := change{fmt.Sprintf("The %s %s", f.Role, f.Name), describe(saved), strings.TrimPrefix(describe(f), "is ")}
		l.addChange(Warning, c, "Load the same modules in both settings.", is.Name)
	}
}

// savedCounterpart returns the saved file that has f's name. For the program and the MPI library it also accepts one
// in the same role that f has replaced, since another MPI's library has another name.
func savedCounterpart(f facts.File, was, is facts.Host) (facts.File, bool) {
	has := func(h facts.Host, f facts.File) bool {
		return slices.ContainsFunc(h.Files, func(own facts.File) bool { return own.App == f.App && own.Name == f.Name })
	}
	for _, saved := range was.Files {
		isReplaced := saved.Role == f.Role && f.Role != facts.Library && !has(was, f) && !has(is, saved)
		if saved.App == f.App && (saved.Name == f.Name || isReplaced) {
			return saved, true
		}
	}
	return facts.File{}, false
}

// compareVariables gives each variable a finding, except that those with hidden values are only listed by name.
func (l *findingList) compareVariables(severity Severity, isWanted func(name string) bool, was, is facts.Host) {
	const fix = "Set it alike in both: in the job script, or with -x. " +
		"Some schedulers pass variables on only if asked, as by qsub -V."
	names := slices.AppendSeq(slices.Collect(maps.Keys(was.Env)), maps.Keys(is.Env))
	slices.Sort(names)
	var gained, lost []string
	for _, name := range slices.Compact(names) {
		saved, wasSet := was.Env[name]
		present, isSet := is.Env[name]
		switch {
		case !isWanted(name):
		case !isSet && saved == facts.Hidden:
			lost = append(lost, name)
		case !wasSet && present == facts.Hidden:
			gained = append(gained, name)
		default:
			l.addChange(severity, change{name, valueText(saved, wasSet), valueText(present, isSet)}, fix, is.Name)
		}
	}
	if lost != nil {
		message := fmt.Sprintf("Set in the saved check, but not on %s: %s.", theHosts, strings.Join(lost, ", "))
		l.add(severity, message, fix, is.Name)
	}
	if gained != nil {
		message := fmt.Sprintf("Set on %s, but not in the saved check: %s.", theHosts, strings.Join(gained, ", "))
		l.add(severity, message, fix, is.Name)
	}
}

func valueText(value string, isSet bool) string {
	if !isSet {
		return "not set"
	}
	return strconv.Quote(value)
}
