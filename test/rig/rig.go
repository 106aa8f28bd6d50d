// Package rig builds rankrun and MPI programs for the tests and the benchmark. It runs compilers, and writes only into
// the directories that it is given, and temporary ones.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Library is one installation of MPI. scripts/install-deps provides them all.
type Library struct {
	Name     string
	OpenMPI  bool // or else of the MPICH family
	Major    int
	Launcher string
	Python   string // with mpi4py built for this library; empty if there is none

	cc, cxx, fortran string
	lib              string // where a program must look for the library
}

// The libraries' names.
const (
	DebianOpenMPI = "openmpi4"
	DebianMPICH   = "mpich4"
	OpenMPI5      = "openmpi5"
	MPICH5        = "mpich5"
	OldPMIx       = "openmpi41" // holds PMIx 3, which has its own encoding
	MVAPICH       = "mvapich"
	IntelMPI      = "intelmpi" // only its runtime is packaged, so programs are compiled with MPICH's header

	// Only the full run needs these. Each holds a PMIx that differs from all others on the wire.
	OpenMPI31 = "openmpi31" // PMIx 2.1
	OpenMPI40 = "openmpi40" // PMIx 3.1.5, which looks for its neighbours only in a host's entry; built for CUDA
	OpenMPI50 = "openmpi50" // a late PMIx 4.2, which reads the reply about a group as PMIx 5 does
)

// Deps returns the directory into which scripts/install-deps puts conda-forge's packages.
func Deps() string { return cmp.Or(os.Getenv("RANKRUN_DEPS"), "/var/tmp/rankrun-deps") }

// Libraries returns all libraries, installed or not.
func Libraries() []Library {
	conda := func(name string, openMPI bool, major int) Library {
		prefix := filepath.Join(Deps(), name)
		l := Library{
			Name: name, OpenMPI: openMPI, Major: major, Launcher: prefix + "/bin/mpiexec",
			cc: prefix + "/bin/mpicc", cxx: prefix + "/bin/mpicxx", fortran: prefix + "/bin/mpifort",
			lib: prefix + "/lib",
		}
		if name == OpenMPI5 || name == MPICH5 {
			l.Python = prefix + "/bin/python"
		}
		return l
	}
	return []Library{
		{
			Name: DebianOpenMPI, OpenMPI: true, Major: 4,
			Launcher: "/usr/bin/mpirun.openmpi", Python: "/usr/bin/python3",
			cc: "/usr/bin/mpicc.openmpi", cxx: "/usr/bin/mpicxx.openmpi", fortran: "/usr/bin/mpifort.openmpi",
		},
		{
			Name: DebianMPICH, Major: 4, Launcher: "/usr/bin/mpiexec.mpich",
			cc: "/usr/bin/mpicc.mpich", cxx: "/usr/bin/mpicxx.mpich", fortran: "/usr/bin/mpifort.mpich",
		},
		conda(OpenMPI5, true, 5),
		conda(MPICH5, false, 5),
		conda(OldPMIx, true, 4),
		conda(MVAPICH, false, 4),
		conda(IntelMPI, false, 2021),
		conda(OpenMPI31, true, 3),
		conda(OpenMPI40, true, 4),
		conda(OpenMPI50, true, 5),
	}
}

// Installed reports whether programs can be built with the library.
func (l Library) Installed() bool {
	_, err := os.Stat(l.Launcher)
	return err == nil
}

// Env returns the variables that a job needs besides, as the library's own set-up script would set them.
func (l Library) Env() []string {
	if l.Name != IntelMPI {
		return nil
	}
	return []string{"I_MPI_ROOT=" + filepath.Dir(l.lib), "FI_PROVIDER_PATH=" + l.lib, "FI_PROVIDER=tcp"}
}

// WithStandardABI returns the library as MPI 5's standard ABI has it, for C alone. Only MPICH 5 has that.
func (l Library) WithStandardABI() Library {
	l.Name += "abi"
	l.cc += "_abi"
	l.cxx, l.fortran, l.Python = "", "", ""
	return l
}

// Compile builds a C, C++ or Fortran source into dir, optimised and with debug information, and returns the program's
// path.
func (l Library) Compile(source, dir string, flags ...string) (string, error) {
	name := strings.Join(slices.Concat([]string{filepath.Base(source), l.Name}, flags), "-")
	program := filepath.Join(dir, regexp.MustCompile(`\W+`).ReplaceAllString(name, "-"))
	compiler := l.cc
	args := slices.Concat([]string{"-g", "-O2", "-pthread", "-o", program, source}, flags)
	switch filepath.Ext(source) {
	case ".cpp":
		compiler = l.cxx
	case ".f", ".f90":
		modules, err := os.MkdirTemp("", "modules")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(modules)
		compiler = l.fortran
		args = append(args, "-J"+modules)
	}
	if l.Name == IntelMPI {
		headers, _ := filepath.Glob("/usr/include/*/mpich") // The pattern is valid.
		compiler = "gcc"
		args = append(args, "-I"+strings.Join(headers, ""), "-L"+l.lib, "-lmpi")
	}
	if l.lib != "" {
		args = append(args, "-Wl,-rpath,"+l.lib)
	}
	systemCompilers := []string{
		"OMPI_CC=gcc", "OMPI_CXX=g++", "OMPI_FC=gfortran",
		"MPICH_CC=gcc", "MPICH_CXX=g++", "MPICH_FC=gfortran",
	}
	return program, run(systemCompilers, compiler, args...)
}

// BuildRankrun builds the static binary into dir, with the recorder beside it as a package has it, and returns its
// path.
func BuildRankrun(dir string, flags ...string) (string, error) {
	path, err := BuildGo(dir, "cmd/rankrun", flags...)
	if err != nil {
		return "", err
	}
	return path, run(nil, path, "--build-recorder", dir)
}

// BuildStandIn builds the stand-in for Torque, OpenPBS and LSF into dir, and returns
// the path to give to test/lab/cluster with --stand-in.
func BuildStandIn(dir string) (string, error) {
	return BuildGo(dir, "test/lab/standin")
}

// BuildGo builds one of the project's programs into dir, and returns its path.
func BuildGo(dir, pkg string, flags ...string) (string, error) {
	path := filepath.Join(dir, filepath.Base(pkg))
	importPath := "github.com/rankrun/rankrun/" + pkg
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{importPath})
	cgo := "CGO_ENABLED=0"
	if slices.Contains(flags, "-race") { // the race detector's runtime needs it
		cgo = "CGO_ENABLED=1"
	}
	return path, run([]string{cgo}, "go", args...)
}

func run(env []string, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}

// Env returns the environment for a job on this host: one with no setting of the
// caller's, in which the libraries' TCP traffic stays on the loopback address.
func Env(home string) []string {
	return []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + home, "LC_ALL=C",
		"OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo", "FI_SOCKETS_IFACE=lo",
	}
}

// HPCCInput returns hpcc's input for a matrix of some order, on a grid of ranks.
// hpcc reads the first word of each line.
func HPCCInput(order, rows, columns int) string {
	const values = "- - HPL.out 8 1 %d 1 80 0 1 %d %d 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 1200 0 40 "
	return strings.ReplaceAll(fmt.Sprintf(values, order, rows, columns), " ", "\n")
}
