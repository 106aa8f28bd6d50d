package stack

import (
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/rankrun/rankrun/internal/base/words"
)

// plainName returns a function's name as its source has it.
func plainName(symbol string) string {
	const longest = 12 // as a power of two
	if name, err := demangle.ToString(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones, demangle.MaxLength(longest)); err == nil {
		return name
	}
	symbol, _, _ = strings.Cut(symbol, ".") // a copy that the compiler has made
	if module, name, ok := strings.Cut(symbol, "_MOD_"); ok {
		return strings.TrimPrefix(module, "__") + "::" + name
	}
	if symbol == "MAIN__" {
		return "the main program"
	}
	return symbol
}

// callName returns the MPI call that a function of the MPI library stands for, or "".
// One call has a name in each binding, such as PMPI_Recv_c, mpi_recv_f08ts_ and ompi_recv_f.
func callName(symbol string) string {
	symbol = strings.TrimPrefix(symbol, "rankrun_") // the recorder's wrapper
	name := strings.TrimRight(strings.ToLower(symbol), "_")
	switch name {
	case "ompi_mpi_init", "ompi_mpi_instance_init", "mpii_init_thread":
		return "MPI_Init"
	case "ompi_mpi_finalize", "mpii_finalize":
		return "MPI_Finalize"
	}
	prefix, name, _ := strings.Cut(name, "_")
	if name == "" || prefix != "mpi" && prefix != "pmpi" && (prefix != "ompi" || !strings.HasSuffix(name, "_f")) {
		return ""
	}
	for _, suffix := range []string{"_large", "_f08ts", "_f08", "_f", "_c"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return "MPI_" + strings.ToUpper(name[:min(1, len(name))]) + name[min(1, len(name)):]
}

// callAt returns the MPI call whose function holds an address, or "". A program may have its own mpi_setup,
// so outside the library only the profiling name counts, which MPI has if it is linked in.
func (m *module) callAt(address uint64) string {
	if m.kind != mpi && !m.isProgram {
		return ""
	}
	names := m.namesAt(address)
	i := slices.IndexFunc(names, func(name string) bool {
		return callName(name) != "" && (m.kind == mpi || strings.HasPrefix(strings.ToLower(name), "pmpi_"))
	})
	if i < 0 {
		return ""
	}
	return callName(names[i])
}

// isSystemSource reports whether a file is a compiler's or a library's header, or a module of Python's or mpi4py's.
func isSystemSource(file string) bool {
	return words.HasPrefix(file, "/usr/include/", "/usr/lib/", "<frozen ") || slices.ContainsFunc([]string{
		"/include/c++/", "/include/boost/", "/mpi/cxx/", "/mpicxx.h", "/mpi4py/", "/lib/python3",
	}, func(part string) bool { return strings.Contains(file, part) })
}
