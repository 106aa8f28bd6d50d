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
// that is seen to use hwloc 2. needs returns the libraries that a file names, and nil if it cannot be read.
func TopologyVariables(p Program, xmlPath string, needs func(path string) []string) []string {
	const mpich, hwloc2 = "libmpich.so.12", "libhwloc.so.15"
	if p.Library != mpich || xmlPath == "" || strings.Contains(xmlPath, " ") { // Mark separates by spaces.
		return nil
	}
	system := []string{"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"}
	for _, directory := range slices.Concat(p.absolute(p.libraryPath()), system) {
		if libraries := needs(path.Join(directory, mpich)); slices.Contains(libraries, hwloc2) {
			// Without the second, hwloc would take the file for that of another host, and bind nothing.
			return []string{"HWLOC_XMLFILE=" + xmlPath, "HWLOC_THISSYSTEM=1"}
		} else if libraries != nil {
			return nil
		}
	}
	return nil
}
