package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// proving is the options of a job that is to end in a proof, in r.json.
const proving = "--oversubscribe --timeout 90 --kill-on deadlock --report r.json"

func TestRecorderBesideAProfiler(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		tool := build(t, name, "profiler.c", "-shared", "-fPIC")
		for _, job := range []string{
			"-x LD_PRELOAD=" + tool + " " + build(t, name, "hangs/ring.c"),
			build(t, name, "hangs/ring.c", tool),
			build(t, name, "hangs/ring.c", filepath.Join(work, "profiler.c")),
		} {
			here(t).run("rankrun %s -n 2 %s >out; [ $(grep -c 'tag 7' out) = 2 ] && cat r.json", proving, job).
				diagnosis().is("deadlock, proven", "0-1")
		}
	})
}

func TestRecorderWithAddressSanitizer(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		s := here(t)
		hello := build(t, name, "hello.c", "-fsanitize=address")
		ring := build(t, name, "hangs/ring.c", "-fsanitize=address")
		// replace_intrin is off because MPICH 5 itself copies past the end of a buffer.
		s.run("ASAN_OPTIONS=detect_leaks=0:replace_intrin=0 rankrun --oversubscribe -n 2 %s", hello).
			ok().prints(localGreetings(t, 2)...)
		s.run("ASAN_OPTIONS=replace_intrin=0 rankrun %s -n 2 %s; cat r.json", proving, ring).
			diagnosis().is("deadlock, proven", "0-1").finds(0, "MPI_Recv", "hangs/ring.c")
	})
}

// oldLibcSources returns commands that build the stub MPI library and write old.c. That program prints the
// C library's version if its calls go through the recorder, which gives a wildcard receive a status of its own.
func oldLibcSources(t *testing.T, compiler string) string {
	t.Helper()
	record, err := filepath.Abs("../../internal/inspect/record")
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`%s -shared -fPIC -nostdlib -fno-stack-protector -ftls-model=initial-exec \
			-I%s/c -o libstub.so %[2]s/testdata/stub/library.c
		echo '#include "%[2]s/testdata/stub/stub.h"
			char *gnu_get_libc_version();
			int main() {
				MPI_Init(0, 0), stub.reached = 0, MPI_Recv(0, 1, INT_TYPE, -2, 0, WORLD, (word)NO_STATUS);
				return stub.args[6] == NO_STATUS || puts(gnu_get_libc_version()) < 0;
			}' >old.c`, compiler, record)
}

func TestRecorderLoadsWithGlibc217(t *testing.T) {
	t.Parallel()
	root := need(t, filepath.Join(rig.Deps(), "oldlibc/x86_64-conda-linux-gnu/sysroot"))
	here(t).run(`%s
		gcc -w --sysroot=%s -B%[2]s/usr/lib64 -L%[2]s/usr/lib64 -o old old.c \
			-Wl,--dynamic-linker=%[2]s/lib64/ld-linux-x86-64.so.2 $PWD/libstub.so
		rankrun -n 1 env LD_BIND_NOW=1 LD_LIBRARY_PATH=%[2]s/lib64 ./old`, oldLibcSources(t, "gcc"), root).
		ok().prints("2.17").silent()
}

func TestRecorderIsIdleInOtherPrograms(t *testing.T) {
	t.Parallel()
	here(t).run(`rankrun -n 1 sh -c 'grep -c rankrun-recorder /proc/$$/maps | sed "s/[1-9]/loaded/"
		grep -c memfd /proc/$$/maps; ls /proc/$$/task | wc -l'`).
		ok().prints("loaded", "0", "1")
}

// bare copies rankrun to ~/bin, where it has no recorder beside it. It also hides all of /var/tmp but the tests' own
// files, so that no recorder is found in a cache there.
func bare(l lab) shell {
	l.t.Helper()
	l.user("head").run("mkdir bin; cp $(command -v rankrun) bin").ok()
	l.root("head").run(`mkdir /run/keep && mount --rbind /var/tmp /run/keep &&
		mount -t tmpfs -o mode=755 none /var/tmp &&
		for dir in %s; do mkdir /var/tmp/$dir && mount --rbind /run/keep/$dir /var/tmp/$dir; done`,
		filepath.Base(work)).ok()
	return l.user("head")
}

func TestRecorderIsBuiltOnceAndSentOn(t *testing.T) {
	t.Parallel()
	head := bare(newLab(t))
	hello := build(t, rig.DebianMPICH, "hello.c")
	ring := build(t, rig.DebianOpenMPI, "hangs/ring.c")
	head.run(`printf '#!/bin/sh\necho >>~/compiled; exec /usr/bin/gcc "$@"\n' >bin/gcc; chmod +x bin/gcc
		PATH=~/bin:$PATH
		for i in $(seq 50); do rankrun --sync-collectives 1 -n 1 %s & done | sort | uniq -c | xargs
		wc -l <compiled`, hello).
		ok().prints("50 "+greetings("head")[0], "1")
	head.run("truncate -s 9000 .cache/rankrun/*.so; bin/rankrun --sync-collectives 1 -n 1 %s", hello).
		ok().prints(greetings("head")...)
	// No other host sees this cache.
	head.run("XDG_CACHE_HOME=/tmp/cache bin/rankrun %s -H node1,node2 %s; cat r.json", proving, ring).
		diagnosis().is("deadlock, proven", "0-1")
}

func TestRecorderInHardPlaces(t *testing.T) {
	const noexec = "mount --bind /srv/home /srv/home && mount -o remount,bind,noexec /srv/home"
	mounts := map[string]string{
		"noexec home":    noexec,
		"read-only home": strings.Replace(noexec, "noexec", "ro", 1),
		"noexec all":     noexec + " && mount -o remount,noexec /tmp && mount -o remount,noexec /dev/shm",
	}
	each(t, []string{"noexec home", "read-only home", "noexec all"}, func(t *testing.T, mount string) {
		l := newLab(t)
		head := bare(l)
		l.root("head").run("cp home/bin/rankrun /run && " + mounts[mount]).ok()
		ring := build(t, rig.DebianOpenMPI, "hangs/ring.c")
		head.run("cd /tmp; /run/rankrun %s -n 2 %s; cat r.json", proving, ring).
			diagnosis().is("deadlock, proven", "0-1").finds(0, "MPI_Recv", "hangs/ring.c")
	})
}

func TestJobsRunWithoutTheRecorder(t *testing.T) {
	t.Parallel()
	head := bare(newLab(t))
	hello := build(t, rig.DebianMPICH, "hello.c")
	ring := build(t, rig.DebianMPICH, "hangs/ring.c")
	head.run("mkdir broken; printf '#!/bin/sh\necho no licence >&2; exit 1\n' >broken/gcc; chmod +x broken/gcc").ok()
	for start, reason := range map[string]string{
		"PATH=/absent bin/rankrun %s":      "no C compiler is on PATH",
		"PATH=~/broken bin/rankrun %s":     "gcc could not build it: no licence",
		"rankrun %s env -u LD_PRELOAD":     "drop(s|ped) LD_PRELOAD",
		"RANKRUN_NO_RECORD=yes rankrun %s": "--no-record has turned the recorder off",
	} {
		head.run(start+" %s", "--oversubscribe -n 2", hello).ok().prints(greetings("head", "head")...).silent()
		const stalling = "--oversubscribe -n 2 --stall-after 2s --kill-on stall"
		head.run(start+" %s 2>errors; tr -s ' \\n' ' ' <errors >&2", stalling, ring).
			says("ring.c:", "no calls are on record", reason)
		r := head.run(start+" %s", "--oversubscribe -n 2 --sync-collectives 1", hello).
			says("--sync-collectives", reason)
		r.check(r.status != 0, "a failure")
	}
}

func TestSyncCollectives(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		const script = "for n in 0 4 1; do rm -f awake; rankrun --oversubscribe --sync-collectives $n -n 2 %s; done"
		here(t).run(script, build(t, name, "ahead.c")).ok().shows(`^[4-8]\n3\n0\n$`)
	})
}

func TestCrashShowsLastCalls(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		here(t).run("rankrun --oversubscribe -n 2 %s crash", build(t, name, "fault.c")).exits(139).
			says(`rank 1 .* SIGSEGV(?s:.*)last MPI calls.*\n +MPI_Init\n +MPI_Barrier #1\n`)
	})
}
