package facts

import "github.com/rankrun/rankrun/internal/base/words"

// This file says which environment variables can change how an MPI job runs.

// IsSearchPath reports whether a variable decides which programs and libraries are loaded.
func IsSearchPath(name string) bool {
	switch name {
	case "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONPATH", "LOADEDMODULES", "CONDA_PREFIX", "OPAL_PREFIX":
		return true
	}
	return false
}

// IsMPISetting reports whether a variable is read by an MPI library, or by one of its transports.
func IsMPISetting(name string) bool {
	return words.HasPrefix(name,
		"OMPI_MCA_", "PMIX_MCA_", "PRTE_MCA_", // Open MPI
		"MPIR_CVAR_", "MPICH_", "I_MPI_", "MV2_", "MVP_", // the MPICH family
		"UCX_", "FI_", "PSM2_", "PSM3_", // transports
	)
}
