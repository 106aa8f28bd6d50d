package e2e

import (
	"path/filepath"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// These tests want every call to reach what it would reach without the recorder, and still to be recorded.

func TestSerialStubsBesideARealLibrary(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		s, parallel := here(t), build(t, name, "harm/plugins.c", "-DPARALLEL", "-shared", "-fPIC")
		const script = `gcc -DSTUBS -shared -fPIC -o libstubs.so %s && ` +
			`gcc -DSERIAL -shared -fPIC -o serial.so %[1]s $PWD/libstubs.so && gcc -o host %[1]s -ldl`
		s.run(script, filepath.Join(work, "harm/plugins.c")).ok()
		for _, first := range []string{"./serial.so", parallel} {
			s.run("rankrun %s -n 2 ./host ./serial.so %s %s", proving, parallel, first).
				exits(124).prints("7 3", "7 3").says("job is deadlocked")
		}
	})
}

func TestBehindAnABITranslator(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		const script = `gcc -DTRANSLATOR -shared -fPIC -o libtranslator.so %s -ldl && ` +
			`gcc -o program %[1]s $PWD/libtranslator.so &&
			ADAPTER=%s rankrun %s -n 2 ./program`
		here(t).run(script, filepath.Join(work, "harm/translator.c"),
			build(t, name, "harm/translator.c", "-DADAPTER", "-shared", "-fPIC"), proving).
			exits(124).prints("0 got 1", "1 got 0").says("job is deadlocked")
	})
}

func TestFeatureTestsComeOutAsWithoutTheRecorder(t *testing.T) {
	each(t, append(someLibraries(), "no MPI"), func(t *testing.T, name string) {
		s := here(t)
		program, want := "./features", "0"
		if name == "no MPI" {
			want = "1"
			s.run("gcc -pthread -Wl,-z,now -o features %s -ldl", filepath.Join(work, "harm/features.c")).ok()
		} else {
			program = build(t, name, "harm/features.c", "-Wl,--no-as-needed")
		}
		s.run("%s >alone && rankrun -n 1 %[1]s | diff - alone && cut -c1 alone | head -1", program).
			ok().prints(want)
	})
}

func TestProgramWithoutTheCLibrary(t *testing.T) {
	t.Parallel()
	here(t).run(`printf '#include <sys/syscall.h>\n_start() { asm("syscall" :: "a"(SYS_exit), "D"(7)); }' | `+
		`gcc -w -nostdlib -pie -xc -o bare - &&
		rankrun -n 1 -x LD_BIND_NOW=1 ./bare`).fails(7, "exited with status 7")
}

// The recorder knows MPICH by MPIR_Dup_fn, which this copy lacks.
func TestUnknownLibraryIsLeftAlone(t *testing.T) {
	t.Parallel()
	const script = `sed 's/MPIR_Dup_fn/MPIR_Dup_xx/g' /usr/lib/*/libmpich.so.12 >libmpich.so.12
		rankrun --oversubscribe -x LD_LIBRARY_PATH=$PWD --stall-after 2s --kill-on stall -n 2 %s 2>&1 | tr -s ' \n' ' '`
	here(t).run(script, build(t, rig.DebianMPICH, "hangs/ring.c")).
		shows("ring.c:", "the recorder did not start: either it does not know this MPI library")
}

func TestSessionsAreNamedAsTheReasonForNoRecord(t *testing.T) {
	each(t, []string{rig.OpenMPI5, rig.MPICH5}, func(t *testing.T, name string) {
		session := build(t, name, "harm/session.c")
		const script = `rankrun --oversubscribe --timeout 90 --stall-after 2s --kill-on stall -n 2 %s 2>&1 | ` +
			`tr -s ' \n' ' '`
		here(t).run(script, session).
			shows("sum 1 sum 1", "session.c:", "the program uses MPI sessions", "as --kill-on stall asks")
	})
}

func TestBarriersAreAddedInCleanUpFunctions(t *testing.T) {
	t.Parallel()
	worldAttribute := build(t, rig.DebianMPICH, "harm/world_attribute.c")
	here(t).run("rankrun --oversubscribe --timeout 90 --sync-collectives 1 -n 2 %s", worldAttribute).
		ok().prints("right")
}

// MPICH itself has room for no more communicators than the recorder.
func TestBarriersAreAddedPastTheRecordersLimit(t *testing.T) {
	t.Parallel()
	manyCommunicators := build(t, rig.DebianOpenMPI, "harm/many_communicators.c")
	here(t).run("rankrun --oversubscribe --timeout 90 --sync-collectives 3 -n 2 %s", manyCommunicators).
		ok().prints("right")
}
