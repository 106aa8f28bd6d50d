package rig

import (
	"os"
	"path/filepath"
)

// This file builds programs that call libpmix themselves.

// A PMIx is one installation of libpmix.
type PMIx struct{ Name, Prefix string }

// PMIxLibraries returns one installation of each generation that is packaged as a library of its own, installed or not.
func PMIxLibraries() []PMIx {
	return []PMIx{
		debianPMIx(),
		{"pmix4", filepath.Join(Deps(), OpenMPI50)},
		{"pmix5", filepath.Join(Deps(), OpenMPI5)},
		PMIx6(),
	}
}

func debianPMIx() PMIx {
	found, _ := filepath.Glob("/usr/lib/*/pmix2") // The pattern is valid.
	return PMIx{"debian", append(found, "/usr/lib/pmix2")[0]}
}

// PMIx6 returns the newest generation. No packaged Open MPI has it, but Open MPI 5 runs with it preloaded.
func PMIx6() PMIx { return PMIx{"pmix6", filepath.Join(Deps(), "pmix6")} }

// Library returns the path of the shared object.
func (p PMIx) Library() string { return p.Prefix + "/lib/libpmix.so.2" }

// Compile builds a C source into dir, and returns the program's path. All users may run it.
// It uses Debian's headers, because conda-forge packages none for PMIx 5 and 6, whose ABI is the same.
func (p PMIx) Compile(source, dir string) (string, error) {
	program := filepath.Join(dir, filepath.Base(source)+"-"+p.Name)
	err := run(nil, "gcc", "-g", "-o", program, source,
		"-I"+debianPMIx().Prefix+"/include", p.Library(), "-Wl,-rpath,"+p.Prefix+"/lib")
	if err != nil {
		return "", err
	}
	return program, os.Chmod(program, 0o755)
}
