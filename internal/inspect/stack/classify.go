package stack

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file tells from a file's name whose code it holds: the user's, MPI's or the system's.

// A moduleKind says whose code a module is.
type moduleKind int

const (
	userModule   moduleKind = iota // the program, or a library that is not known to be one of the others
	systemModule                   // the loader, a language's runtime, or a component below the MPI library
	mpiModule                      // the MPI library, its bindings, or the recorder
	noModule                       // no file is mapped at the address
)

func kindOf(name string) moduleKind {
	const anonymous = "." // the name that path.Base gives a mapping with no path
	switch {
	case IsMPILibrary(name) || strings.Contains(name, "rankrun-recorder"):
		return mpiModule
	case name == anonymous || isMPIComponent(name) || isSystemFile(name):
		return systemModule
	}
	return userModule
}

// IsMPILibrary reports whether a file's name is that of an MPI library, or of its bindings.
func IsMPILibrary(name string) bool {
	return words.HasPrefix(name, "libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx")
}

// libraryStem returns a library's name without its version and suffix, such as libc for libc-2.17.so. It returns "" for
// a program.
func libraryStem(name string) string {
	if !strings.Contains(name, ".so") {
		return ""
	}
	return name[:strings.IndexAny(name, ".-")]
}

// isMPIComponent reports whether a file's name is that of a part of an MPI library, or of a transport below one.
func isMPIComponent(name string) bool {
	stem := libraryStem(name)
	return strings.HasSuffix(name, "-fi.so") ||
		words.HasPrefix(stem, "mca_", "libmca_", "libuct_", "libucs_", "libucm_", "libucc_", "libsharp_") ||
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
			libgfortran libifcore libifcoremt libgomp libomp libiomp5 libasan libtsan libffi`), libraryStem(name))
}

// isSystemSource reports whether a file is a compiler's or a library's header, a module of Python's or mpi4py's, or
// lies where conda-forge builds its packages.
func isSystemSource(file string) bool {
	return words.HasPrefix(file, "/usr/include/", "/usr/lib/", "<frozen ") || slices.ContainsFunc([]string{
		"/include/c++/", "/include/boost/", "/mpi/cxx/", "/mpicxx.h", "/mpi4py/", "/lib/python3",
		"/usr/local/src/conda/", "/feedstock_root/",
	}, func(part string) bool { return strings.Contains(file, part) })
}

// isPackaged reports whether a path is one at which only the system's package manager, or Python's, installs files.
func isPackaged(path string) bool {
	return words.HasPrefix(path, "/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib/", "/lib64/", "/bin/") ||
		strings.Contains(path, "/site-packages/") || strings.Contains(path, "/lib-dynload/")
}

// isThreadPool reports whether a file's name is that of a library whose threads work only when the program calls it.
func isThreadPool(name string) bool {
	return words.HasPrefix(libraryStem(name), "libopenblas", "libscipy_openblas", "libmkl_") ||
		slices.Contains([]string{"libgomp", "libomp", "libiomp5", "libtbb"}, libraryStem(name))
}
