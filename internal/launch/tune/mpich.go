package tune

import (
	"path"
	"slices"
	"strings"
)

// This file hands the topology to the MPICH of Debian and Ubuntu. Before version 4.1, MPICH does not ask its launcher
// for one, so it is told through hwloc's own variables.

// TopologyVariables returns the variables that make a program's MPICH read the topology from a file. They reach every
// hwloc in the rank, and hwloc 1 cannot read the file. So there are none unless the program itself names MPICH, and
// every copy of that which it might load uses hwloc 2. There are also none for a program that names hwloc, since it may
// want more devices than the file has, or load the topology of another machine.
//
// needs returns the libraries that a file names, and nil if it cannot be read.
func TopologyVariables(p Program, xmlPath string, needs func(path string) []string) []string {
	const mpich, hwloc2 = "libmpich.so.12", "libhwloc.so.15"
	if p.Library != mpich || xmlPath == "" || strings.Contains(xmlPath, " ") { // Mark separates by spaces.
		return nil
	}
	isSeen := false
	system := []string{"/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"}
	for _, directory := range slices.Concat(p.absolute(p.libraryPath()), system) {
		libraries := needs(path.Join(directory, mpich))
		if libraries != nil && !slices.Contains(libraries, hwloc2) {
			return nil
		}
		isSeen = isSeen || libraries != nil
	}
	isHwloc := func(library string) bool { return strings.HasPrefix(library, "libhwloc.") }
	if !isSeen || slices.ContainsFunc(p.Needed, isHwloc) {
		return nil
	}
	// Without the second, hwloc would take the file for that of another host, and bind nothing.
	return []string{"HWLOC_XMLFILE=" + xmlPath, "HWLOC_THISSYSTEM=1"}
}
