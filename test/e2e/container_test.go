package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/test/rig"
)

// containers is a lab whose user has Apptainer, and a rankrun that is installed as a package installs it.
type containers struct {
	lab
	library, image string
}

func imageSources() []string {
	return []string{"hello.c", "large.c", "hangs/ring.c", "hangs/threads_blocked.c", "failures/null.c", "slow.c"}
}

var images sync.Map // library → func() ([]byte, error)

// newContainers makes an image that holds some programs of a library, which no host has at that path.
func newContainers(t *testing.T, name string) containers {
	t.Helper()
	onlyInFull(t)
	need(t, filepath.Join(rig.Deps(), "apptainer/bin/apptainer"))
	argv := []string{filepath.Join(work, "image-"+name)}
	for _, source := range imageSources() {
		argv = append(argv, build(t, name, source))
	}
	assemble, _ := images.LoadOrStore(name, sync.OnceValues(exec.Command(filepath.Join(work, "make-image"), argv...).
		CombinedOutput))
	if output, err := assemble.(func() ([]byte, error))(); err != nil {
		t.Fatalf("make-image: %v\n%s", err, output)
	}
	c := containers{newLab(t, "--isolate", "-n", "2"), name, argv[0]}
	for _, host := range []string{"head", "node1", "node2"} {
		c.root(host).run(`mount -t tmpfs -o mode=755 none /usr/local && cd /usr/local &&
			mkdir -m 755 bin lib{,/rankrun} &&
			install %s/rankrun bin && install %[1]s/rankrun-recorder* lib/rankrun`, work).ok()
	}
	return c
}

// run runs a script in which IMAGE is the image, and each of some sources stands for its program in the image.
func (c containers) run(script string, values ...any) result {
	c.t.Helper()
	pairs := []string{"IMAGE", c.image}
	for _, source := range imageSources() {
		pairs = append(pairs, source, "/opt/app/"+filepath.Base(build(c.t, c.library, source)))
	}
	script = strings.NewReplacer(pairs...).Replace(fmt.Sprintf(script, values...))
	r := c.user("head").run("PATH=/usr/local/bin:%s/apptainer/bin:$PATH; %s", rig.Deps(), script)
	return r.check(!strings.Contains(r.stderr, "ld.so") && !strings.Contains(r.stderr, "INFO:") &&
		!strings.Contains(r.stderr, "WARNING:"), "no complaint of the loader or of the runtime")
}

func (c containers) explainsHang(hosts, container string) {
	c.t.Helper()
	c.run("rankrun %s %s %s hangs/ring.c >out; cat r.json", proving, hosts, container).
		diagnosis().is("deadlock, proven", "0-1").finds(0, "MPI_Recv", "hangs/ring.c")
}

func TestContainersAreExplained(t *testing.T) {
	onlyInFull(t)
	each(t, []string{rig.DebianOpenMPI, rig.DebianMPICH}, func(t *testing.T, name string) {
		c := newContainers(t, name)
		for _, way := range []struct{ hosts, container string }{
			{"-n 2", "apptainer exec --no-home IMAGE"},
			{"-n 2", "singularity run --cleanenv IMAGE"},
			{"-n 2", "apptainer exec --contain IMAGE"},
			{"-n 2", "apptainer exec --pid IMAGE"},
			{"-n 2", "apptainer exec --containall IMAGE"},
			{"-n 2", "apptainer exec --compat --sharens IMAGE"},
			{"-H node1,node2", "apptainer exec --containall IMAGE"},
		} {
			job := "rankrun --oversubscribe --timeout 90 " + way.hosts
			// MPICH 4.0 often hangs in MPI_Finalize over TCP, by a fault of its own, so only the results are awaited.
			c.run("%s --stall-after 3s --kill-on stall %s large.c", job, way.container).prints("0 of 2: 3", "1 of 2: 3")
			c.explainsHang(way.hosts, way.container)
			c.run("%s --report r.json %s failures/null.c >out; cat r.json", job, way.container).
				says(`\d+ \| .*HERE`).diagnosis().failed("signal", "1").finds(1, "", "failures/null.c")

			p := c.run("%s -x SLEEP=1 -x EXTRA=3 --stall-after 3s --kill-on stall --profile-file p.json %s slow.c "+
				"work 1 2 >out; cat p.json", job, way.container).profile()
			b := p.blames("1", profile.Work, "extra_work")
			p.check(strings.HasSuffix(b.File, "slow.c") && b.Line > 0 && p.Calls[0].Call == "MPI_Allreduce" &&
				p.Calls[0].Function == "main" && p.Calls[0].Line > 0, "the lines of the work and of the wait")
		}
	})
}

// Without --profile no stack is taken, so the places of the calls are looked up only after the image has gone.
func TestContainersPlacesOutlastTheImage(t *testing.T) {
	t.Parallel()
	c := newContainers(t, rig.DebianOpenMPI)
	c.run("apptainer -s build --mksquashfs-args '-noI -noD -noF' job.sif IMAGE").ok()
	p := c.run(sleeping + ` -n 2 apptainer -s exec --unsquash job.sif slow.c work 1 3 >out
		rankrun profile --json $(rankrun ps --all | awk '/slow/ { print $1 }')`).profile()
	p.check(len(p.Calls) > 0 && strings.HasSuffix(p.Calls[0].File, "slow.c") && p.Calls[0].Line > 0,
		"the line of the wait")
}

// A rank writes thread ids of its own pid namespace, and a proof must account for each of its threads.
func TestContainersThreadsAreToldApart(t *testing.T) {
	t.Parallel()
	newContainers(t, rig.DebianOpenMPI).
		run("rankrun %s -n 2 apptainer exec --pid IMAGE hangs/threads_blocked.c >out; cat r.json", proving).
		diagnosis().is("deadlock, proven", "0-1")
}

func TestContainersWithNewerLibraries(t *testing.T) {
	onlyInFull(t)
	each(t, []string{rig.OpenMPI5, rig.MPICH5}, func(t *testing.T, name string) {
		c := newContainers(t, name)
		// The libraries lie in the image's /var/tmp, which a mount would cover.
		const container = "apptainer exec --no-mount tmp --writable-tmpfs "
		for _, option := range []string{"", "--cleanenv --contain", "--pid", "--containall"} {
			c.run("rankrun --timeout 90 --oversubscribe -H node1:2,node2:2 %s IMAGE large.c", container+option).
				exits(0).prints(perRank(4, func(rank int) string { return fmt.Sprint(rank, " of 4: 10") })...)
		}
		c.explainsHang("-n 2", container+"--containall IMAGE")
	})
}

func TestContainersInOtherSettings(t *testing.T) {
	t.Parallel()
	c := newContainers(t, rig.DebianMPICH)
	// This image has no libdl, libpthread or librt.
	c.run(`make-image bare /usr/bin/true; find bare -name 'libdl*' -o -name 'libpthread*' -o -name 'librt*'
		rankrun -n 1 apptainer exec bare sh -c 'grep -q rankrun-recorder /proc/$$/maps && echo loaded'`).
		ok().prints("loaded").silent()
	c.run(`echo 'export LD_PRELOAD=libc.so.6 UCX_MODULES=own' >bare/.singularity.d/env/90-environment.sh
		HIDDEN=1 rankrun -n 1 -x 'GIVEN=$a "b" \c' apptainer exec -e bare sh -c \
			'printf "%%s\n" "${LD_PRELOAD%%%%/*}" $UCX_MODULES "$GIVEN" $HIDDEN'`).
		ok().prints("libc.so.6:", "own", `$a "b" \c`)

	c.run(`printf '#!/bin/sh\nexport APPTAINER_BIND=/srv\nOPTIONS="--containall"\n' >job; chmod +x job
		echo 'exec apptainer exec $OPTIONS IMAGE "$@"' >>job`).ok()
	c.explainsHang("-n 2", "./job")
	c.explainsHang("-n 2", "env APPTAINER_CLEANENV=1 apptainer exec IMAGE")
	// This job uses TCP, over which MPICH 4.0 can hang in MPI_Finalize. So its program is one that never gets there.
	c.run("rankrun %s -n 2 apptainer exec --pid IMAGE hangs/ring.c 2>&1 | grep -c 'Add --sharens'", proving).prints("1")
	c.run("rankrun -n 1 apptainer exec --net --network none IMAGE sh -c true").fails(0, "Leave out --net")
	c.run("cp /bin/true own; rankrun -n 1 apptainer exec --contain IMAGE ~/own").exits(255).says("add --bind")
	c.run("rankrun -n 1 apptainer exec --contain --bind ~ IMAGE ~/own").ok()

	c.root("head").run("mount -o remount,noexec /dev/shm").ok()
	c.explainsHang("-n 2", "apptainer exec --contain IMAGE")
	c.run("rankrun -n 1 apptainer run bare true; rankrun ps --all").shows(` bare +1 `, ` ring-c-mpich4 +2 `)
}

func TestContainersAreChecked(t *testing.T) {
	t.Parallel()
	c := newContainers(t, rig.DebianMPICH)
	const check = "rankrun check -q -H node1,node2 "
	c.run(check+"apptainer exec IMAGE hello.c | xargs").
		shows("the image "+c.image, "in it the program /opt/app/hello", "in it the MPI library /lib/\\S+/libmpich")
	c.run(check+"--json apptainer exec IMAGE /opt/absent").
		finding("fault", "/opt/absent cannot be run in the image", "node1", "node2")
	c.run("make-image bare /usr/bin/true; cp IMAGE/opt/app/hello* bare/opt/app").ok()
	c.run(check+"--json apptainer exec bare hello.c").
		finding("fault", `libmpich\S+ is not found in the image bare`, "node1", "node2")
	c.run("rankrun -n 1 apptainer exec bare hello.c").fails(127, `not found in its container`, "--bind")
	c.run("ssh node1 ln -s IMAGE /tmp/image; "+check+"--json apptainer run /tmp/image").
		finding("fault", "will not work on node2: there is no file /tmp/image", "node2")
	c.run("echo damaged >job.sif; "+check+"--json apptainer run job.sif").
		finding("fault", "job.sif will not work .* format not recognized", "node1", "node2")
}

func TestRanksInUserNamespaces(t *testing.T) {
	t.Parallel()
	s, large := here(t), build(t, rig.DebianMPICH, "large.c")
	if s.run("unshare --user --map-root-user true").status != 0 {
		t.Skip("this user may make no user namespace")
	}
	const job = "rankrun --oversubscribe --timeout 60 -n 2 %s unshare --user --map-root-user %s"
	s.run(job, "", large).ok().prints("0 of 2: 3", "1 of 2: 3")
	// rankrun does not know what a program in front of it does, so it can only give advice.
	const cure = "-x UCX_POSIX_USE_PROC_LINK=n -x UCX_MODULES=^cma"
	r := s.run(job, "nice", large)
	r.check(r.status != 0 && strings.Contains(r.stderr, cure), "a failure, and its cure")
	s.run(job, cure+" nice", large).ok().prints("0 of 2: 3", "1 of 2: 3")
}
