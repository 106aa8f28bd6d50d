package facts

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/words"
)

// IsSearchPath reports whether a variable decides which programs and libraries are loaded.
func IsSearchPath(name string) bool {
	return slices.Contains([]string{"LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONPATH", "LOADEDMODULES", "CONDA_PREFIX", "OPAL_PREFIX"}, name)
}

// IsMPISetting reports whether a variable is read by an MPI library, or by one of its transports.
func IsMPISetting(name string) bool {
	return words.HasPrefix(name, "OMPI_MCA_", "PMIX_MCA_", "PRTE_MCA_", "MPIR_CVAR_", "MPICH_", "I_MPI_", "MV2_", "MVP_", "UCX_", "FI_", "PSM2_", "PSM3_")
}
