package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the options and parameters about reaching other hosts, through a remote shell or a scheduler.

// remoteOptions is what those options leave for the Spec's builder to decide from.
type remoteOptions struct {
	launcher      string // the value of -launcher
	launcherTyped bool   // it is from the command line
	program       string // the value of -launcher-exec
	programTyped  bool   // it is from the command line
	customShell   bool   // plm_rsh_agent differs from Open MPI's default

	plm selection // Open MPI's components that may start hosts
	ras selection // Open MPI's components that may read an allocation

	disabled    map[string]bool     // by a scheduler's name: its DisableParameter is on
	starterArgs map[string][]string // by a scheduler's name: the value of its ArgsParameter
	ownTask     *bool               // whether the scheduler starts this host too; nil if the user has not said
}

// allLocal reports whether every host is to be taken for this one.
func (r remoteOptions) allLocal() bool { return r.launcher == "fork" }

func remoteRows() []Option {
	return []Option{
		{
			Names: "-launcher -bootstrap", Values: "NAME",
			Variables: []string{"HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER"},
			Help: "Start other hosts through ssh or rsh, even in a batch job, or through " + hydraNames() +
				". With fork, every rank starts on this host.",
			apply: oneValue((*parser).useLauncher),
		},
		{
			Names: "-launcher-exec -bootstrap-exec", Values: "PROGRAM",
			Variables: []string{"HYDRA_BOOTSTRAP_EXEC", "HYDRA_LAUNCHER_EXEC"},
			Help: "Run PROGRAM in place of ssh. If -launcher names a scheduler, run it in place of that scheduler's " +
				"command.",
			apply: oneValue((*parser).useLauncherProgram),
		},
		{
			Names: "-rmk", Values: "NAME", Variables: []string{"HYDRA_RMK"},
			Help:  "Take the hosts from " + hydraNames() + ". With user, ignore the scheduler's allocation.",
			apply: oneValue((*parser).useAllocation),
		},
		{
			Names: "--ports", Values: "RANGE", Variables: []string{"MPIEXEC_PORT_RANGE", "RANKRUN_PORTS"},
			Help: "Listen for connections from other hosts on one of these TCP ports, as in 50000-50100. The " +
				"default is any port.",
			apply: store(parsePorts, func(p *parser) *idset.Set { return &p.Job.Ports }),
		},
		{
			Names: "--fanout", Values: "N", Variables: []string{"RANKRUN_FANOUT"},
			Help: "Let each host pass on rankrun's traffic for at most N hosts directly below it. The default is " +
				"16, but a job of up to 64 hosts is served by the first host alone, except under Grid Engine.",
			apply: store(hostlist.ParseCount, func(p *parser) *int { return &p.Job.Fanout }),
		},
		{
			Names: "--start-timeout", Values: "TIME", Variables: []string{"RANKRUN_START_TIMEOUT"},
			Help: "Give up on a host if one stage of starting it, such as logging in, takes this long. The default " +
				"is 30s.",
			apply: store(parseStartTimeout, func(p *parser) *time.Duration { return &p.Job.Shell.Timeout }),
		},
		{
			Names: "--link-timeout", Values: "TIME", Variables: []string{"RANKRUN_LINK_TIMEOUT"},
			Help:  "End the job when a host has been unreachable for this long. The default is 60s, and 0 means never.",
			apply: store(parseLinkTimeout, func(p *parser) *time.Duration { return &p.Job.LinkTimeout }),
		},
	}
}

func shellParameters() []Parameter {
	return []Parameter{
		{
			Names: "plm_rsh_agent plm_ssh_agent orte_rsh_agent",
			Help:  "The remote shell, with any arguments. Separate alternatives with colons.",
			apply: (*parser).useShells,
		},
		{
			Names: "plm_rsh_args plm_ssh_args",
			Help:  "Further arguments for the remote shell.",
			apply: func(p *parser, value string) (err error) {
				p.Job.Shell.Args, err = splitWords(value)
				return err
			},
		},
		{
			Names: "plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn",
			Help:  "Have the first host start all other hosts itself.",
			apply: boolean(func(p *parser, on bool) { p.Job.FlatStart = on }),
		},
	}
}

// Shell returns how to run a command on another host. -launcher-exec wins over -launcher, whichever comes first.
func (o *Options) Shell() remote.Shell {
	shell := o.Job.Shell
	if o.remote.program != "" {
		shell.Commands = [][]string{{o.remote.program}}
	}
	return shell
}

func (p *parser) useLauncher(name string) error {
	// Intel's launcher also knows a scheduler by the name of its command.
	name = cmp.Or(map[string]string{"srun": "slurm", "pbsdsh": "pbs", "blaunch": "lsf", "qrsh": "sge"}[name], name)
	switch name {
	case "ssh", "rsh":
		p.Job.Shell.Commands = [][]string{{name}}
	case "fork":
	default:
		if _, err := p.hydraScheduler(name, "ssh, rsh, fork"); err != nil {
			return err
		}
	}
	p.remote.launcher = name
	p.remote.launcherTyped = p.onCommandLine
	return nil
}

func (p *parser) useLauncherProgram(path string) (err error) {
	p.remote.programTyped = p.onCommandLine
	p.remote.program, err = parsePath(path)
	return err
}

// useShells takes plm_rsh_agent, a list of remote shells of which the first that is installed is used. It overrides
// an earlier -launcher-exec.
func (p *parser) useShells(value string) error {
	p.remote.program = ""
	p.remote.programTyped = false
	p.remote.customShell = !isDefaultAgent(value)

	// Where the shells have arguments, only a colon between spaces separates them, for "ssh -J gate:2222" is one.
	separator := ":"
	if strings.ContainsAny(value, " \t") {
		separator = " : "
	}
	var commands [][]string
	for alternative := range strings.SplitSeq(value, separator) {
		argv, err := splitWords(alternative)
		if err != nil {
			return err
		}
		if len(argv) > 0 {
			commands = append(commands, argv)
		}
	}
	if commands == nil {
		commands = [][]string{{"ssh"}}
	}
	p.Job.Shell.Commands = commands
	return nil
}

// isDefaultAgent reports whether a value of plm_rsh_agent only spells out what Open MPI would do anyway, as
// parameter files often do. Such a value must not turn a scheduler's starter off.
func isDefaultAgent(value string) bool {
	value = strings.ReplaceAll(value, " ", "")
	return slices.Contains([]string{"", "ssh:rsh", "rsh:ssh"}, value) ||
		slices.ContainsFunc(alloc.Schedulers(), func(s *alloc.Scheduler) bool { return s.RshAgent == value })
}

// parsePorts takes a list of ranges, or Hydra's LOW:HIGH.
func parsePorts(text string) (idset.Set, error) {
	ports, err := idset.Parse(strings.ReplaceAll(text, ":", "-"))
	if err != nil || len(ports) == 0 || ports[0].Lo == 0 || ports[len(ports)-1].Hi > math.MaxUint16 {
		return nil, fmt.Errorf("%.40q is not a range of ports; write one such as 50000-50100", text)
	}
	return ports, nil
}

func parseStartTimeout(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("no host can start in no time; write a limit such as 30s")
	}
	return d, err
}

func parseLinkTimeout(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d > 0 && d < 2*time.Second {
		err = errors.New("hosts report once a second; write a limit of at least 2s")
	}
	return d, err
}
