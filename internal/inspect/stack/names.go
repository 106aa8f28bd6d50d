package stack

import (
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// This file turns symbols into the names that a user knows: those of source functions and of MPI calls.

// fortranMain is what a Fortran main program is called, since the compiler does not keep its name.
const fortranMain = "the main program"

// sourceName returns a function's name as its C++, Fortran or C source has it.
func sourceName(symbol string) string {
	const maxLengthLog2 = 12
	name, err := demangle.ToString(symbol,
		demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones, demangle.MaxLength(maxLengthLog2))
	if err == nil {
		return name
	}
	symbol, _, _ = strings.Cut(symbol, ".") // A suffix such as .part.0 marks a copy that the compiler has made.
	if module, name, ok := strings.Cut(symbol, "_MOD_"); ok {
		return strings.TrimPrefix(module, "__") + "::" + name
	}
	if symbol == "MAIN__" {
		return fortranMain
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

// callAt returns the MPI call whose function holds an address, or "". In the MPI library any name of a call counts. In
// a program, into which MPI may be linked, only the PMPI_ name counts, because the program may have its own function
// with a name such as mpi_setup.
func (m *module) callAt(address uint64) string {
	if m.kind != mpiModule && !m.isProgram {
		return ""
	}
	names := m.namesAt(address)
	i := slices.IndexFunc(names, func(name string) bool {
		return callName(name) != "" && (m.kind == mpiModule || strings.HasPrefix(strings.ToLower(name), "pmpi_"))
	})
	if i < 0 {
		return ""
	}
	return callName(names[i])
}
