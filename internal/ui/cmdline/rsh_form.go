package cmdline

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file recognises the command line of MVAPICH's mpirun_rsh, in order to refuse it clearly.

const forRsh = "that is the form of MVAPICH's mpirun_rsh, which rankrun does not read; " +
	"write it as: rankrun -n 4 -hosts node1,node2 -genv NAME=VALUE ./program"

// checkForRshForm refuses a command whose first word is no program, if it begins with a variable, or with a host for
// each rank and then a variable or a program.
func (p Process) checkForRshForm(s *segment, app jobinfo.App) error {
	setsPath := func(entry string) bool { return strings.HasPrefix(entry, "PATH=") }
	isSoughtElsewhere := app.DirGiven || app.Prefix != "" || s.path != nil || slices.ContainsFunc(app.Set, setsPath)
	if len(s.argv) < 2 || isSoughtElsewhere {
		return nil
	}
	isNoName := func(word string) bool {
		_, err := hostlist.ParseName(word)
		return err != nil
	}
	isRsh := isAssignment(s.argv[0])
	if n := s.count; n > 0 && n < len(s.argv) && !s.namesHosts() && !slices.ContainsFunc(s.argv[:n], isNoName) {
		// One word alone is more likely a wrapper or a program that only other hosts have.
		isRsh = (n > 1 || p.CalledAs == "mpirun_rsh") && (isAssignment(s.argv[n]) || p.findProgram(s.argv[n]) != "")
	}
	if !isRsh || p.findProgram(s.argv[0]) != "" {
		return nil
	}
	return exit.Errorf(exit.NotFound, "%.80s is not a program on PATH\nIf it is a host or a variable, %s",
		s.argv[0], forRsh)
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && name != "" && name == strings.ToUpper(name) && !strings.ContainsAny(name, "/.-")
}
