package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// A realProgram is one of Debian's, with a healthy run and a mistake that its users make. Scripts run in a copy of
// testdata/applications.
type realProgram struct {
	needs   string // a file of its package
	prepare string // a script

	healthy string // the arguments of either launcher
	result  string // a script that prints what the run has computed, given its output in the file out
	sample  string // a pattern that the result must match

	strictFinds string // a pattern for the errors that --strict finds in it, if it has any

	beforeHang, hangs string   // a script, and the arguments of rankrun
	verdict, culprits string   // as for diagnosis.is
	says              []string // patterns for the place and the advice
	saysNot           string
}

func realPrograms() map[string]realProgram {
	const python, petsc = "/usr/bin/python3 ", "/usr/lib/petscdir/petsc3.18/x86_64-linux-gnu-real"
	const mdrun = "-n 4 gmx_mpi mdrun -ntomp 1 -reprod -dlb no -nobackup"
	return map[string]realProgram{
		"LAMMPS": {
			needs:   "/usr/bin/lmp",
			healthy: "-n 3 lmp -in melt.lammps -log none -screen none -var rounds 3",
			result:  "cat energies; rm energies", sample: `energies 300 -\d`,
			hangs: "-n 1 env VERBOSE=1 lmp -in forgotten.lammps -screen none : " +
				"-n 2 env VERBOSE=0 lmp -in forgotten.lammps -screen none",
			verdict: "mismatch", culprits: "0",
			says:    []string{`in LAMMPS_NS::\S+ \(liblammps`, "Run::command", "debug symbols for liblammps"},
			saysNot: `lmp\+0x|Post the receive|compile with -g`,
		},
		"GROMACS": {
			needs: "/usr/bin/gmx_mpi", prepare: "./water.sh", healthy: mdrun,
			result: "md5sum confout.gro; grep -A1 'Total Energy' md.log", sample: `Total Energy`,
			beforeHang: "rm confout.gro; mkfifo confout.gro", hangs: mdrun, // as if its file system did not answer
			verdict: "straggler", culprits: "0",
			says:    []string{`in gmx_\w+ \(libgromacs`, "the named pipe /.*/confout.gro", "uses its other end"},
			saysNot: "compile with -g",
		},
		"Quantum ESPRESSO": {
			needs: "/usr/bin/pw.x", healthy: "-n 3 pw.x -in silicon.espresso",
			result: "grep '^!' out", sample: `total energy += +-15\.\d+ Ry`,
			strictFinds: `ERROR \(leak\)[^$]*MPI_Comm_split`,
			beforeHang:  "mkfifo input; exec <>input", hangs: "-n 3 pw.x silicon.espresso", // -in is missing
			verdict: "straggler", culprits: "0",
			says:    []string{`reading stdin at pw.x\+0x`, "give the job a file", "debug symbols for pw.x"},
			saysNot: "compile with -g",
		},
		"petsc4py": {
			needs: petsc + "/lib/python3", healthy: "-x PETSC_DIR=" + petsc + " -n 3 " + python + "norm.py",
			result: "cat out", sample: "norm 3.0",
			hangs:   "-x PETSC_DIR=" + petsc + " -n 3 " + python + "norm.py alone",
			verdict: "mismatch", culprits: "0",
			says:    []string{`norm.py:11, in <module> 11 \| .* HERE inside VecNorm`, "differ inside PETSc"},
			saysNot: "same count and type|compile with -g|different orders",
		},
		"h5py": {
			needs:   "/usr/lib/python3/dist-packages/h5py/_debian_h5py_mpi",
			healthy: "-n 3 " + python + "traces.py", result: "cat out", sample: "0 10 20",
			hangs: "-n 3 " + python + "traces.py alone", verdict: "deadlock", culprits: "0",
			says: []string{`traces.py:13, in <module> 13 \| .* HERE`, "inside h5py's close, which calls H5",
				"differ inside HDF5"},
			saysNot: "compile with -g|different orders",
		},
		"OpenCoarrays": {
			needs: "/usr/bin/caf", prepare: "caf -g -O2 images.f90 -o images",
			healthy: "-n 3 ./images", result: "cat out", sample: "total 6",
			strictFinds: `ERROR \(buffering\)[^$]*tag 424242`, // Each image tells the others that it has stopped.
			hangs:       "-n 3 ./images alone", verdict: "mismatch", culprits: "0",
			says:    []string{`images.f90:12, in images 12 \| .* HERE`, "the same collective calls"},
			saysNot: "different orders",
		},
		"PyTorch": {
			needs:   "/usr/lib/python3/dist-packages/torch",
			healthy: "-n 3 " + python + "train.py", result: "cat out; rm -f rendezvous", sample: `weights \[\[0\.\d+`,
			hangs: "-n 3 " + python + "train.py uneven", verdict: "unknown", culprits: "1",
			says:    []string{`rank 1: waiting in gloo.*train.py:22, in <module> 22 \| .* HERE`, "at different places"},
			saysNot: "compile with -g|MPI_Init",
		},
	}
}

func TestRealPrograms(t *testing.T) {
	onlyInFull(t)
	for name, p := range realPrograms() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			need(t, p.needs)
			s := here(t)
			s.run("cp %s/* . && { %s\n:; } >prepared 2>&1 || cat prepared >&2", filepath.Join(work, "applications"),
				p.prepare).ok()
			p.runHealthy(s, library(t, rig.DebianOpenMPI).Launcher)
			p.runHanging(s)
		})
	}
}

// runHealthy wants mpirun's result, and no word from rankrun, although its watchdog is set to be hasty, or the
// program is checked.
func (p realProgram) runHealthy(s shell, mpirun string) {
	s.t.Helper()
	run := func(launcher string) result {
		s.t.Helper()
		const script = "%s --oversubscribe %s >out 2>err || cat err >&2; " +
			"grep -v ' share ' err | grep -A30 ^rankrun >&2; %s"
		return s.run(script, launcher, p.healthy, p.result).exits(0)
	}
	theirs, ours := run(mpirun+" --allow-run-as-root"), run("rankrun --stall-after 4s --kill-on stall")
	ours.check(ours.stdout == theirs.stdout, "mpirun's result:\n%s", theirs.stdout).shows(p.sample)
	strict := run("rankrun --strict")
	strict.check(strict.stdout == theirs.stdout, "mpirun's result under --strict:\n%s", theirs.stdout)
	ours.silent()
	if p.strictFinds == "" {
		strict.silent()
	} else {
		strict.says(p.strictFinds, "has found 1 error")
	}
}

func (p realProgram) runHanging(s shell) {
	s.t.Helper()
	script := fmt.Sprintf(`%s
		rankrun %s --stall-after 5s %s >out 2>said; status=$?; cat r.json; tr -s ' \n' ' ' <said >&2; exit $status`,
		p.beforeHang, stalling, p.hangs)
	d := s.run(script).exits(124).says("as --kill-on").says(p.says...).diagnosis()
	// Whether a proof comes first depends on the machine's load.
	d.check(d.Verdict == p.verdict && d.Culprits.String() == p.culprits, "%s, of %s", p.verdict, p.culprits)
	_, report, _ := strings.Cut(d.stderr, "rankrun: The job")
	d.check(!regexp.MustCompile(p.saysNot).MatchString(report), "nothing like %q", p.saysNot)
}
