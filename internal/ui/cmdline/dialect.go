package cmdline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the dialects, and what each makes of a list of hosts. library.go finds a program's own dialect.

// A Dialect says whose meaning an option has where launchers differ.
type Dialect string

// The dialects.
const (
	NoDialect Dialect = "" // each option means what it does in the first of the launchers below that has it
	OpenMPI   Dialect = "openmpi"
	Hydra     Dialect = "hydra"
	Intel     Dialect = "intel"
	PALS      Dialect = "pals"
)

func parseDialect(name string) (Dialect, error) {
	if d := Dialect(strings.ToLower(name)); slices.Contains([]Dialect{OpenMPI, Hydra, Intel, PALS}, d) {
		return d, nil
	}
	return NoDialect, fmt.Errorf("%.40q is not a dialect; choose openmpi, hydra (for MPICH and MVAPICH), intel or pals",
		name)
}

// launcher returns the name of the launcher whose dialect it is.
func (d Dialect) launcher() string {
	return map[Dialect]string{
		OpenMPI: "Open MPI's mpirun", Hydra: "MPICH's mpiexec", Intel: "Intel's mpiexec", PALS: "Cray's mpiexec",
	}[d]
}

// wraps reports whether the launcher starts its list of hosts again, where Open MPI's refuses the ranks that are left.
func (d Dialect) wraps() bool { return d == Hydra || d == Intel || d == PALS }

// IsStandIn reports whether rankrun was called through a link that has another launcher's name.
func IsStandIn(calledAs string) bool { return words.HasPrefix(calledAs, "mpirun", "mpiexec") }

// chooseDialect runs before anything else is read, since the meaning of the rest depends on it. It leaves any mistake
// for the parser to find.
func (p *parser) chooseDialect(args []string) {
	preview := &parser{Options: defaults(p.Process), table: p.table, isPreview: true}
	_ = preview.readArgs(args)
	p.firstCommand = preview.segments[0].argv
	inherited, _ := parseDialect(p.Process.Getenv(dialectVariable))
	p.Dialect = cmp.Or(preview.Dialect, inherited)
	if p.Dialect == NoDialect && IsStandIn(p.Process.CalledAs) {
		p.Dialect = p.Process.dialectOf(p.firstCommand)
	}
}

// programsDialect returns that of the first program's own launcher, unless a dialect has been chosen. It reads files.
func (o *Options) programsDialect() Dialect {
	if o.Dialect != NoDialect || o.Process.CalledAs == "" {
		return o.Dialect
	}
	return o.Process.dialectOf(o.firstCommand)
}

// remarkOnSlots is for a job with more ranks than slots.
func (o *Options) remarkOnSlots() string {
	if d := o.programsDialect(); o.Dialect == NoDialect && d.wraps() {
		return fmt.Sprintf("%s would run them. With --dialect %s, options mean what they do there.", d.launcher(), d)
	}
	return ""
}

// reading returns a list as the dialect's launcher reads it. Intel's heeds counts and repeated names only in a machine
// file, and otherwise gives each host a rank for each core.
func (d Dialect) reading(list *hostlist.List, isMachineFile bool) *hostlist.List {
	if !d.wraps() {
		return list
	}
	read := &hostlist.List{Source: list.Source, Style: hostlist.Hydra, Entries: list.Entries}
	if d == Intel && !isMachineFile {
		read.Entries = nil
		for _, mentions := range hostlist.Group(list.Entries, false, hostlist.Host.Key) {
			entry := mentions[0]
			entry.Slots = hostlist.AllCores
			read.Entries = append(read.Entries, entry)
		}
	}
	return read
}

// otherReading returns a note if the program's own launcher would put ranks on other hosts of a list, and else "".
func (o *Options) otherReading(s *segment, list *hostlist.List, isMachineFile bool) string {
	hasCount := func(entry hostlist.Entry) bool { return entry.Slots != 0 } // That shows what its author means.
	if o.Dialect != NoDialect || s.perHost+o.hosts.perHost > 0 || slices.ContainsFunc(list.Entries, hasCount) {
		return ""
	}
	ours := list.Turns()
	differs := func(d Dialect) bool { return !slices.Equal(d.reading(list, isMachineFile).Turns(), ours) }
	if s.count > 0 && len(ours) == 1 || !differs(Hydra) && !differs(Intel) {
		return ""
	}
	d := o.programsDialect()
	if !differs(d) {
		return ""
	}
	return fmt.Sprintf("%s gives the hosts of %s other numbers of ranks than rankrun does\n"+
		"Add --dialect %s for its meaning, or --dialect openmpi to keep this one without a note.",
		d.launcher(), list.Source, d)
}
