package stack

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file finds what a stack can say for or against a proof.

// stemOf returns the name of a library up to its version or its ending: libc of libc-2.17.so. It is "" for a program.
func stemOf(name string) string {
	if !strings.Contains(name, ".so") {
		return ""
	}
	return name[:strings.IndexAny(name, ".-")]
}

// isMPIComponent reports whether a file's name is that of a part of an MPI library, or of a transport below one.
func isMPIComponent(name string) bool {
	stem := stemOf(name)
	return strings.HasSuffix(name, "-fi.so") || words.HasPrefix(stem, "mca_", "libmca_", "libuct_", "libucs_", "libucm_", "libucc_", "libsharp_") ||
		words.HasPrefix(name, "libopen-pal", "libopen-rte", "libopen-orted") ||
		slices.Contains(strings.Fields(`libompitrace libpmi libpmi2 libpmix libpals libhwloc libnuma libnl
			libevent libevent_core libevent_pthreads libucp libucs libuct libucm libucc libhcoll libsharp libmxm
			libfabric libpsm2 libpsm_infinipath libinfinipath libcxi libefa libugni libportals libpami libxpmem
			libibverbs librdmacm libmlx4 libmlx5 libcuda libgdrapi libhsa libze_loader libze_intel_gpu`), stem)
}

// isSystemFile reports whether a file's name is that of the loader, a language's runtime, Python or mpi4py.
func isSystemFile(name string) bool {
	return words.HasPrefix(name, "[", "libpython", "python", "MPI.") ||
		slices.Contains(strings.Fields(`ld libc libpthread libdl librt libm libgcc_s libstdc++ libc++ libc++abi
			libgfortran libifcore libifcoremt libgomp libomp libiomp5 libasan libtsan libffi`), stemOf(name))
}

func (s site) isMPIs() bool { return s.module.kind == mpi || isMPIComponent(s.module.name) }

// isWaiting reports whether a site is in one of the C library's functions that
// MPI libraries call while they wait, or in a tool's function of such a name.
func (s site) isWaiting() bool {
	waits := strings.Fields(`sched_yield poll ppoll __poll_chk select epoll_wait epoll_pwait clock_gettime gettimeofday syscall
		pthread_cond_wait pthread_cond_timedwait pthread_mutex_lock pthread_mutex_unlock pthread_spin_lock`)
	return slices.ContainsFunc(s.module.namesAt(s.offset), func(name string) bool { return slices.Contains(waits, name) })
}

// isLibrarys reports whether a site is known to be no code of the program's.
func (s site) isLibrarys() bool {
	if s.module.kind == users {
		return s.isWaiting()
	}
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
	} else {
		for i, s := range t.sites {
			if s.isMPIs() {
				inner = t.sites[:i+1]
			}
		}
	}
	isForeign := func(s site) bool { return !s.isLibrarys() }
	v.OnlyLibrary = len(t.sites) > 0 && !slices.ContainsFunc(inner, isForeign)
	innermost := slices.IndexFunc(t.sites, site.isMPIs)
	v.InWaitLoop = innermost == 0 || innermost > 0 && t.sites[innermost-1].isWaiting()
	v.LibrarysThread = t.complete && innermost >= 0 && !slices.ContainsFunc(t.sites, isForeign)
}
