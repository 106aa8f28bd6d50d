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

// Against lists how hosts differ from those of a saved check, with what is known to hang MPI first.
// A host is compared with the saved one of its name, or else with the first. saved must not be empty.
func Against(saved, now []facts.Host) []Finding {
	var l list
	byName := map[string]facts.Host{}
	for _, h := range saved {
		byName[h.Name] = h
	}
	each := func(compare func(was, is facts.Host)) {
		for _, is := range now {
			was, known := byName[is.Name]
			if !known {
				was = saved[0]
			}
			compare(was, is)
		}
	}
	for _, limit := range facts.AllLimits()[:4] {
		each(func(was, is facts.Host) { l.compareLimit(limit, was, is) })
	}
	each(l.compareCPUs)
	each(func(was, is facts.Host) { l.compareVariables(Warning, facts.IsSearchPath, was, is) })
	each(l.compareFiles)
	each(func(was, is facts.Host) { l.compareVariables(Warning, facts.IsMPISetting, was, is) })
	each(l.comparePorts)
	for _, limit := range facts.AllLimits()[4:] {
		each(func(was, is facts.Host) { l.compareLimit(limit, was, is) })
	}
	each(func(was, is facts.Host) {
		l.compareVariables(Note, func(name string) bool { return !facts.IsSearchPath(name) && !facts.IsMPISetting(name) }, was, is)
	})
	return l.done()
}

func (l *list) differs(severity Severity, what, was, is, fix, host string) {
	if was != is {
		l.add(severity, fmt.Sprintf("%s is %s on %s, and was %s in the saved check.", what, is, those, was), fix, host)
	}
}

func (l *list) compareLimit(limit facts.Limit, was, is facts.Host) {
	severity, fix := Warning, raising(limit)
	if is.Limits.Of(limit) > was.Limits.Of(limit) {
		severity, fix = Note, "A higher limit seldom does harm. If this setting is the one that works, raise it in the other."
	}
	l.differs(severity, "The limit on "+string(limit), Amount(limit, was.Limits.Of(limit)), Amount(limit, is.Limits.Of(limit)), fix, is.Name)
}

func (l *list) compareCPUs(was, is facts.Host) {
	severity := Note
	if is.Cores < was.Cores && is.Cores < is.Ranks {
		severity = Warning
	}
	l.differs(severity, "The CPU mask", was.CPUs.String(), is.CPUs.String(), "See that the job is granted a core for each rank; rankrun plan shows the placement.", is.Name)
}

func (l *list) comparePorts(was, is facts.Host) {
	describe := func(h facts.Host) string {
		var ports []string
		for _, p := range h.Ports {
			ports = append(ports, p.String())
		}
		return cmp.Or(strings.Join(ports, ", "), "absent")
	}
	l.differs(Warning, "InfiniBand", describe(was), describe(is), "Have the ports checked, if the hosts should be alike.", is.Name)
}

// compareFiles takes a program or an MPI library of another name for the same one.
func (l *list) compareFiles(was, is facts.Host) {
	has := func(h facts.Host, f facts.File) bool {
		return slices.ContainsFunc(h.Files, func(own facts.File) bool { return own.App == f.App && own.Name == f.Name })
	}
	for _, f := range is.Files {
		if i := slices.IndexFunc(was.Files, func(old facts.File) bool {
			return old.App == f.App && (old.Name == f.Name || old.Role == f.Role && f.Role != facts.Library && !has(was, f) && !has(is, old))
		}); i >= 0 && f.Build != was.Files[i].Build {
			describe := func(f facts.File) string { return cmp.Or(f.Trouble, f.Path+" ("+f.Build+")") }
			l.differs(Warning, fmt.Sprintf("The %s %s", f.Role, f.Name), describe(was.Files[i]), strings.TrimPrefix(describe(f), "is "), "Load the same modules in both settings.", is.Name)
		}
	}
}

func (l *list) compareVariables(severity Severity, isWanted func(string) bool, was, is facts.Host) {
	const fix = "Set it alike in both: in the job script, or with -x. Some schedulers pass variables on only if asked, as by qsub -V."
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(was.Env)), maps.Keys(is.Env)))))
	var gained, lost []string
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !isWanted(name) }) {
		old, wasSet := was.Env[name]
		value, isSet := is.Env[name]
		switch {
		case !isSet && old == facts.Hidden:
			lost = append(lost, name)
		case !wasSet && value == facts.Hidden:
			gained = append(gained, name)
		default:
			l.differs(severity, name, shown(old, wasSet), shown(value, isSet), fix, is.Name)
		}
	}
	if lost != nil {
		l.add(severity, fmt.Sprintf("Set in the saved check, but not on %s: %s.", those, strings.Join(lost, ", ")), fix, is.Name)
	}
	if gained != nil {
		l.add(severity, fmt.Sprintf("Set on %s, but not in the saved check: %s.", those, strings.Join(gained, ", ")), fix, is.Name)
	}
}

func shown(value string, isSet bool) string {
	if !isSet {
		return "not set"
	}
	return strconv.Quote(value)
}
