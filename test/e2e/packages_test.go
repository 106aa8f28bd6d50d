package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

var packages = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("../../scripts/package", work+"/dist").CombinedOutput()
})

// packaged returns a pattern for the shell that names one package.
func packaged(t *testing.T, ending string) string {
	t.Helper()
	onlyInFull(t)
	t.Parallel()
	need(t, rig.Deps()+"/nfpm/bin/nfpm")
	if output, err := packages(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return work + "/dist/rankrun-*-linux-" + ending
}

// wantWorkingInstall has a user, whose PATH is only the system's and then directory, run a job on other hosts, and have
// a deadlock, a crash and a slow job explained.
func (l lab) wantWorkingInstall(directory, launcher string) {
	l.t.Helper()
	path := fmt.Sprintf("PATH=%s:/usr/bin:/bin; ", directory)
	run := path + launcher + " -H node1,node2"
	l.user("head").run("%s %s", run, build(l.t, rig.DebianMPICH, "hello.c")).ok().prints(greetings("node1", "node2")...)
	deadlock := build(l.t, rig.DebianOpenMPI, "deadlock.c")
	l.user("head").run("%s --kill-on deadlock %s", run, deadlock).exits(124).says("job is deadlocked", "deadlock.c:6")
	l.user("head").run("ulimit -c 0; %s --oversubscribe -n 4 %s", run, build(l.t, rig.DebianOpenMPI, "crash.c", "-O0")).
		exits(139).says("rank 3 on node. was killed by SIGSEGV", `crash\.c:7, in update_boundary`, "null pointer")
	l.user("head").run("%s --profile -x SLEEP=1 -x EXTRA=3 %s work 1 3", run, slowProgram(l.t, rig.DebianOpenMPI)).
		exits(0).says(`goes in waiting for rank 1 .*, which has more work, in\s+extra_work`)
}

func TestDeb(t *testing.T) {
	deb := packaged(t, runtime.GOARCH+".deb")
	l := newLab(t)
	const script = `for top in usr var/lib/dpkg; do
			mkdir -p /run/$top/{upper,work}; mount -t overlay overlay ` +
		`-o lowerdir=/$top,upperdir=/run/$top/upper,workdir=/run/$top/work /$top || exit
		done
		dpkg --no-triggers --log=/dev/null --path-include='*' -i %s`
	l.root("head").run(script, deb).exits(0)
	l.wantWorkingInstall("/usr/bin", "rankrun")
	l.wantWorkingInstall("/usr/lib/rankrun/bin", "mpirun")
	need(t, "/usr/share/modules/init/bash")
	l.user("head").run(`PATH=/usr/bin:/bin; rankrun info | grep ^Recorder; ls .cache/rankrun/*.so; `+
		`mpirun --version | grep -c rankrun
		source /usr/share/modules/init/bash; module load rankrun; type -p mpiexec; `+
		`%s -W warning -T ascii /usr/share/man/man1/rankrun.1.gz | sed 's/.\x08//g'`, need(t, "/usr/bin/mandoc")).
		shows(`^Recorder +/usr/lib/rankrun/rankrun-recorder\S+\n0\n/usr/lib/rankrun/bin/mpiexec\nRANKRUN\(1\)`,
			"--stall-after TIME", "EXIT STATUS")
	l.root("head").run(`test -s /usr/share/bash-completion/completions/rankrun && ` +
		`dpkg --no-triggers --log=/dev/null -P rankrun >/dev/null && find /run/usr/upper -path '*rankrun*'`).
		exits(0).prints()
}

func TestRPM(t *testing.T) {
	rpm := packaged(t, runtime.GOARCH+".rpm")
	const script = `%s --root $PWD/root -i %s && ` +
		`root/usr/lib/rankrun/bin/mpiexec --oversubscribe --kill-on deadlock -n 2 %s`
	here(t).run(script,
		need(t, "/usr/bin/rpm"), rpm, build(t, rig.DebianOpenMPI, "deadlock.c")).exits(124).says("job is deadlocked")
}

func TestTarIsUnpackedAnywhere(t *testing.T) {
	const script = `tar -xf %s; mv rankrun-* moved; source %s; module use moved/share/modulefiles; ` +
		`module load rankrun; type -p rankrun; rankrun info | grep ^Recorder
		objdump -T moved/lib/rankrun/*.so >symbols && grep -q __gmon_start__ symbols && ` +
		`! grep -E 'GLIBC_2\.(1[89]|[2-9][0-9])' symbols`
	here(t).run(script, packaged(t, runtime.GOARCH+".tar.gz"), need(t, "/usr/share/modules/init/bash")).
		exits(0).shows(`^\S+/moved/lib/rankrun/bin/rankrun\nRecorder +\S+/moved/lib/rankrun/rankrun-recorder\S+\n$`)
}

// exportSource makes a bare clone, and a copy of the modules that rankrun needs. It returns Go's directory.
var exportSource = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("bash", "-ec", `git clone -q --bare ../.. "$0/clone.git"; mkdir "$0/modules"
		cd "$(go env GOMODCACHE)/cache/download"; go -C "$OLDPWD" mod download
		cp -r --parents $(awk '/ v[0-9]/ { sub("require", ""); `+
		`print $1 "/@v" }' "$OLDPWD/../../go.mod") "$0/modules"; chmod -R a+rX "$0"/{clone.git,modules}; go env GOROOT`,
		work).CombinedOutput()
})

// labWithGo also returns commands that give the lab's user Go. The lab has no route out, so they send git and Go to
// what exportSource has made.
func labWithGo(t *testing.T) (l lab, prepare string) {
	onlyInFull(t)
	t.Parallel()
	goRoot, err := exportSource()
	if err != nil {
		t.Fatalf("%v\n%s", err, goRoot)
	}
	const script = `git config --global url.file://%s/clone.git.insteadOf https://github.com/rankrun/rankrun
		git config --global safe.directory '*'; PATH=%s/bin:$PATH
		export GOPRIVATE=github.com/rankrun GOPROXY=file://%[1]s/modules GOSUMDB=off GOFLAGS=-modcacherw;`
	return newLab(t), fmt.Sprintf(script, work, strings.TrimSpace(string(goRoot)))
}

func TestGoInstall(t *testing.T) {
	l, goEnv := labWithGo(t)
	head := l.user("head")
	head.limit *= 3
	head.run("%s go install github.com/rankrun/rankrun/cmd/rankrun@HEAD && go/bin/rankrun --version", goEnv).
		exits(0).shows(`^rankrun v\d`)
	l.wantWorkingInstall("/srv/home/go/bin", "rankrun")
}

// The README's first steps, by a user who has nothing but git, make and Go.
func TestCloneAndBuild(t *testing.T) {
	l, goEnv := labWithGo(t)
	head := l.user("head")
	head.limit *= 3
	head.run(`%s git clone -q https://github.com/rankrun/rankrun && make -sC rankrun build &&
		mkdir bin && cp rankrun/bin/rankrun bin && rm -rf rankrun`, goEnv).exits(0)
	l.wantWorkingInstall("/srv/home/bin", "rankrun")
}

// With a binfmt_misc of its own, which takes Linux 6.7, a user namespace runs arm64 programs and all that they start.
func TestArm64UnderQemu(t *testing.T) {
	tar, qemu := packaged(t, "arm64.tar.gz"), need(t, "/usr/bin/qemu-aarch64")
	old := need(t, rig.Deps()+"/oldlibc-arm64/aarch64-conda-linux-gnu/sysroot")
	s := here(t)
	s.run("tar -xf %s --strip-components=1", tar).ok()
	s.run("%s bin/rankrun plan --topology 'package:2 core:2 pu:1' -n 2 --json", qemu).ok().shows(`"cpus": ?"2-3"`)
	deadlock := build(t, rig.DebianOpenMPI, "deadlock.c")
	s.run("rankrun %s -n 2 %s 2>/dev/null; %s bin/rankrun why --from r.json", proving, deadlock, qemu).
		ok().shows("job is deadlocked")
	const script = `%s
		aarch64-linux-gnu-gcc -w -no-pie -fPIC -B%s/usr/lib64 --sysroot=%[2]s -L%[2]s/usr/lib64 -L%[2]s/lib64 ` +
		`-o old old.c $PWD/libstub.so &&
		rankrun -n 1 env -u LD_PRELOAD %s -L %[2]s -E LD_BIND_NOW=1 ` +
		`-E LD_PRELOAD=$(ls $PWD/lib/rankrun/*.so | grep -v strict) ./old`
	s.run(script, oldLibcSources(t, "aarch64-linux-gnu-gcc"), old, qemu).ok().prints("2.17").silent()

	emulated := func(script string) result {
		return s.run(`cat >script <<'END'
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc || exit 77
echo ':arm64:M:18:\xb7\x00::%s:' >/proc/sys/fs/binfmt_misc/register || exit 77
%s
END
			unshare -Urm bash script`, qemu, script)
	}
	if emulated("true").status != 0 {
		skipped.Store("a binfmt_misc in a user namespace, for jobs on arm64", true)
		t.SkipNow()
	}
	examples := t.TempDir()
	compile := exec.Command("go", "build", "-o", examples, "../../examples/heat", "../../examples/deadlock")
	compile.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	emulated("bin/rankrun --oversubscribe -n 2 " + examples + "/heat").ok().shows(`^after \d+ steps`)
	emulated("bin/rankrun --oversubscribe -n 2 --stall-after 5s --kill-on stall "+examples+"/deadlock").
		exits(124).says("deadlocked", `deadlock/main.go:\d+`)
}
