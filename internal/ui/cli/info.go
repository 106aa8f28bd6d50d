package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/launch/agent"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// info prints what a bug report needs, and no secret.
func (c *command) info() (int, error) {
	if argv := c.current().argv; len(argv) > 0 || c.planOption != "" {
		return 0, exit.Errorf(exit.Usage, "info takes no argument or option; write it as: rankrun info")
	}
	var text strings.Builder
	line := func(label string, values ...string) {
		if len(values) == 0 {
			values = []string{"none"}
		}
		for _, value := range values {
			fmt.Fprintf(&text, "%-12s%s\n", label, words.Printable(value))
			label = ""
		}
	}
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // it cannot fail
	line("rankrun", fmt.Sprintf("%s, built with %s for %s", version(), runtime.Version(), runtime.GOARCH))
	line("System", strings.TrimSpace("Linux "+unix.ByteSliceToString(kernel.Release[:])+" "+distribution()))
	line("MPI", c.librariesOnPath()...)
	line("Scheduler", c.schedulers()...)
	if library, err := record.Obtain(context.Background(), c.cacheDirectories()); err != nil {
		line("Recorder", "none: "+err.Error())
	} else {
		line("Recorder", cmp.Or(library.Path, "built for each job"))
	}
	basics := probe.Basics(true)
	limits, ptrace := probe.Prober{Reaper: proc.NewReaper()}.AsARank()
	line("Limits", words.Wrap(report.LimitsText(limits), 88)...)
	line("Ptrace", cmp.Or(ptrace, "allowed"))
	line("/dev/shm", cmp.Or(basics.Shm.Trouble, words.Size(basics.Shm.Free)+" free of "+words.Size(basics.Shm.Size)))
	var network, settings []string
	for _, i := range basics.Interfaces {
		network = append(network, fmt.Sprintf("%s %s, MTU %d", i.Name, cmp.Or(i.Trouble(), "is up"), i.MTU))
	}
	for _, p := range basics.Ports {
		network = append(network, fmt.Sprintf("%s is %s, at %s", p.Name, p.State, p.Rate))
	}
	line("Network", network...)
	for name, value := range probe.Environment(c.env) {
		if facts.IsMPISetting(name) || facts.IsSearchPath(name) && name != "PATH" {
			settings = append(settings, name+"="+value)
		}
	}
	slices.Sort(settings)
	line("Settings", settings...)
	machine, err := agent.ThisMachine()
	if err != nil {
		return 0, err
	}
	return 0, printOut(text.String() + "\nTopology: " + report.MachineText(machine))
}

func distribution() string {
	text, _ := os.ReadFile("/etc/os-release") // then it is not named
	_, rest, _ := strings.Cut(string(text), "PRETTY_NAME=")
	name, _, _ := strings.Cut(rest, "\n")
	return strings.Trim(name, `"`)
}

// librariesOnPath asks each launcher for its version, once whatever its names.
func (c *command) librariesOnPath() (found []string) {
	self, _ := os.Stat(proc.Self)
	seen := []os.FileInfo{self}
	for _, directory := range filepath.SplitList(c.get("PATH")) {
		for _, name := range []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.mpich", "mpiexec.hydra"} {
			path := filepath.Join(directory, name)
			info, err := os.Stat(path)
			if err != nil || !filepath.IsAbs(path) || slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				continue
			}
			seen = append(seen, info)
			banner := strings.Join(strings.Fields(askVersion(path)), " ")
			if version := regexp.MustCompile(`^.*?\d+\.\d[\w.]*`).FindString(banner); version != "" {
				names := strings.NewReplacer("HYDRA build details: Version:", "MPICH family, Hydra", name+" (OpenRTE)", "Open MPI", name+" (Open MPI)", "Open MPI")
				found = append(found, names.Replace(version)+" ("+path+")")
			}
		}
	}
	return found
}

func (c *command) schedulers() (found []string) {
	for _, s := range alloc.Schedulers() {
		if s.InJob(c.get) {
			found = append(found, s.Name+", in job "+s.JobID(c.get))
		}
	}
	for _, s := range alloc.Installed() {
		if !s.InJob(c.get) {
			found = append(found, s.Name+" is installed ("+s.Path+"), and this is not one of its jobs")
		}
	}
	return found
}
