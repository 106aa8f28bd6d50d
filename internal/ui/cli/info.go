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
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the subcommand info, which prints what a bug report needs, and no secret.

type infoCommand struct{}

func (infoCommand) describe() description {
	return description{
		name:     "info",
		synopsis: "info",
		summary:  "info prints what a bug report needs.",
		about:    "Prints what a bug report needs to say about rankrun and about this host.",
		examples: []string{"info"},
	}
}

func (c infoCommand) run(in *invocation) (int, error) {
	o := in.options
	if len(o.Operands()) > 0 || o.Plan.LastGiven != "" {
		return 0, exit.Errorf(exit.Usage, "info takes no argument or option; write it as: rankrun info")
	}
	var text strings.Builder
	add := func(label string, values ...string) {
		if len(values) == 0 {
			values = []string{"none"}
		}
		for _, value := range values {
			fmt.Fprintf(&text, "%-12s%s\n", label, words.Printable(value))
			label = ""
		}
	}
	add("rankrun", fmt.Sprintf("%s, built with %s for %s", version(), runtime.Version(), runtime.GOARCH))
	add("System", c.system())
	add("MPI", c.libraries(o.Process.Getenv("PATH"))...)
	add("Scheduler", c.schedulers(o.Process.Getenv)...)
	add("Recorder", c.recorder(o.Job.HomeHangs))

	// The reaper takes over this process's children, so it must come after the steps that run other programs.
	basics := probe.Basics(true)
	limits, ptrace := probe.Prober{Reaper: proc.NewReaper()}.AsARank()
	add("Limits", words.Wrap(report.LimitsText(limits), 88)...)
	add("Ptrace", cmp.Or(ptrace, "allowed"))
	add("/dev/shm", cmp.Or(basics.Shm.Trouble, words.Size(basics.Shm.Free)+" free of "+words.Size(basics.Shm.Size)))
	var network []string
	for _, i := range basics.Interfaces {
		network = append(network, fmt.Sprintf("%s %s, MTU %d", i.Name, cmp.Or(i.Trouble(), "is up"), i.MTU))
	}
	for _, p := range basics.Ports {
		network = append(network, fmt.Sprintf("%s is %s, at %s", p.Name, p.State, p.Rate))
	}
	add("Network", network...)
	add("Settings", c.settings(o.Process.Env)...)
	machine, err := thisMachine(o.Process.Env)
	if err != nil {
		return 0, err
	}
	return 0, in.print(text.String() + "\nTopology: " + report.MachineText(machine))
}

// system returns the kernel's release, and the distribution if it names itself.
func (infoCommand) system() string {
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // It cannot fail.
	release, _ := os.ReadFile("/etc/os-release")
	_, rest, _ := strings.Cut(string(release), "PRETTY_NAME=")
	distribution, _, _ := strings.Cut(rest, "\n")
	distribution = strings.Trim(distribution, `"`)
	return strings.TrimSpace("Linux " + unix.ByteSliceToString(kernel.Release[:]) + " " + distribution)
}

// libraries asks each MPI launcher on a PATH for its version. A launcher that has several names is asked once.
func (infoCommand) libraries(searchPath string) (found []string) {
	upToVersion := regexp.MustCompile(`^.*?\d+\.\d[\w.]*`)
	var seen []os.FileInfo
	names := []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.mpich", "mpiexec.hydra"}
	for path, file := range otherPrograms(searchPath, names) {
		if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(file, other) }) {
			continue
		}
		seen = append(seen, file)
		version := upToVersion.FindString(strings.Join(strings.Fields(askVersion(path)), " "))
		if version == "" {
			continue
		}
		name := filepath.Base(path)
		plainNames := strings.NewReplacer(
			"HYDRA build details: Version:", "MPICH family, Hydra",
			name+" (OpenRTE)", "Open MPI",
			name+" (Open MPI)", "Open MPI",
		)
		found = append(found, plainNames.Replace(version)+" ("+path+")")
	}
	return found
}

func (infoCommand) schedulers(env alloc.Env) (found []string) {
	for _, s := range alloc.Schedulers() {
		if id := s.JobID(env); s.InJob(env) && id != "" {
			found = append(found, s.Name+", in job "+id)
		} else if s.InJob(env) {
			found = append(found, s.Name+", in an instance that has no job id")
		}
	}
	for _, s := range alloc.Installed() {
		if !s.InJob(env) {
			found = append(found, s.Name+" is installed ("+s.Path+"), and this is not one of its jobs")
		}
	}
	return found
}

func (infoCommand) recorder(homeHangs bool) string {
	library, err := record.VariantFor(false).Obtain(context.Background(), cacheDirectories(homeHangs))
	if err != nil {
		return "none: " + err.Error()
	}
	return cmp.Or(library.Path, "built for each job")
}

// settings returns the variables that bear on MPI. Values that may be secret are hidden.
func (infoCommand) settings(environ []string) (settings []string) {
	for name, value := range probe.Environment(environ) {
		if facts.IsMPISetting(name) || facts.IsSearchPath(name) && name != "PATH" {
			settings = append(settings, name+"="+value)
		}
	}
	slices.Sort(settings)
	return settings
}
