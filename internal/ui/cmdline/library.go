package cmdline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/agent/program"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file finds out which MPI a program uses, and so which launcher its user is used to.

// dialectOf returns the dialect of a command's MPI library or, if it names none, of the MPI on PATH. It returns
// NoDialect if there is neither, or if a file hangs.
func (p Process) dialectOf(argv []string) Dialect {
	const maxWords = 16 // A wrapper, such as numactl with its options, may stand before the program.
	dialect, _ := hung.Within(parameterTimeout, "", func() (Dialect, error) {
		for _, word := range argv[:min(len(argv), maxWords)] {
			if linkage := program.ReadLinkage(p.findProgram(word)); linkage.MPILibrary != "" {
				return p.dialectOfLibrary(linkage), nil
			}
		}
		return p.dialectOnPath(), nil
	})
	return dialect
}

// findProgram returns the path of an executable file, or "".
func (p Process) findProgram(name string) string {
	directories := []string{""}
	if !strings.Contains(name, "/") {
		directories = append(filepath.SplitList(p.Getenv("PATH")), "")
	}
	for _, directory := range directories {
		path := p.resolve(filepath.Join(directory, name))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

func (p Process) dialectOfLibrary(linkage program.Linkage) Dialect {
	switch name := linkage.MPILibrary; {
	case words.HasPrefix(name, "libmpich"):
		return Hydra
	case words.HasPrefix(name, "libmpifort_", "libmpi_cray", "libmpi_gnu", "libmpi_intel", "libmpi_nvidia",
		"libmpi_amd", "libmpi_aocc", "libmpi_gtl"):
		return PALS
	case words.HasPrefix(name, "libmpi_abi"): // Any library may stand behind the standard ABI.
		return p.dialectOnPath()
	case !strings.HasSuffix(name, ".so.12") && !strings.HasSuffix(name, ".so.0"):
		return OpenMPI
	}
	// MPICH and Intel MPI give their libraries the same names, so the one that the loader would find decides.
	for _, directory := range slices.Concat(linkage.RunPath, filepath.SplitList(p.Getenv("LD_LIBRARY_PATH"))) {
		if p.holds(directory, "libmpi_ilp64.so", "../libmpi_ilp64.so") {
			return Intel
		} else if p.holds(directory, linkage.MPILibrary) {
			break
		}
	}
	return Hydra
}

func (p Process) dialectOnPath() Dialect {
	for _, directory := range filepath.SplitList(p.Getenv("PATH")) {
		// A distribution puts several MPIs in one directory, and links mpicc to the one that is chosen.
		compiler, _ := filepath.EvalSymlinks(p.resolve(filepath.Join(directory, "mpicc")))
		switch {
		case p.holds(directory, "hydra_bstrap_proxy"):
			return Intel
		case p.holds(directory, "ompi_info") && !strings.Contains(filepath.Base(compiler), "mpich"):
			return OpenMPI
		case p.holds(directory, "hydra_pmi_proxy"):
			return Hydra
		case p.holds(directory, "palsig"):
			return PALS
		}
	}
	return NoDialect
}

// holds reports whether a directory has a file with any of the names.
func (p Process) holds(directory string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(p.resolve(filepath.Join(directory, name)))
		return err == nil
	})
}
