package stack

import (
	"slices"

	"github.com/rankrun/rankrun/internal/words"
)

// This file finds what a stack can say for or against a proof.

// isMPIComponent reports whether a file's name is that of a part of an MPI library, or of a transport below one.
func isMPIComponent(name string) bool {
	return words.HasPrefix(name,
		"mca_", "libmca_", "libopen-", "libompi", "libpmi", "libpals", "libevent", "libhwloc", "libnuma", "libnl-",
		"libucp", "libucs", "libuct", "libucm", "libucc", "libhcoll", "libsharp", "libmxm",
		"libfabric", "libpsm", "libinfinipath", "libcxi", "libefa", "libugni", "libportals", "libpami", "libxpmem",
		"libibverbs", "librdmacm", "libmlx", "libverbs-", "librxm-", "libtcp-fi", "libshm-fi",
		"libcuda.", "libgdrapi", "libhsa-runtime", "libze_")
}

// isLibrarys reports whether a site is known to be no code of the program's.
func (s site) isLibrarys() bool {
	return s.module.kind == mpi || s.module.kind == system && !s.module.isPython() && !s.signal
}

// recordedCall returns the site of the recorder's wrapper for the call that the request describes, or -1.
// That call is the one that returns to the same address, from the same part of the stack.
func (t *backtrace) recordedCall() int {
	for i := 1; i < len(t.sites) && t.Caller != 0; i++ {
		caller := t.sites[i]
		holdsFrame := t.sites[0].values[stackPointer] <= t.Frame && t.Frame < caller.values[stackPointer]
		if caller.pc == t.Caller && holdsFrame && t.sites[i-1].module.kind == mpi {
			return i - 1
		}
	}
	return -1
}

// confirm fills in the fields of a View that a proof rests on.
func (t *backtrace) confirm(v *View) {
	inner := t.sites
	if at := t.recordedCall(); at >= 0 {
		v.InRecordedCall, inner = true, t.sites[:at]
	}
	v.OnlyLibrary = len(t.sites) > 0 && !slices.ContainsFunc(inner, func(s site) bool { return !s.isLibrarys() })
	v.InComponent = slices.ContainsFunc(t.sites, func(s site) bool {
		return s.module.kind == mpi || isMPIComponent(s.module.name)
	})
}
