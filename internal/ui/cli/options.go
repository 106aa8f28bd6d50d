package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// An option is one row of the table.
type option struct {
	names     string // its spellings, with their usual dashes; one or two always work
	values    string // a word for each value that it takes
	pair      bool   // its two values may be joined by "="
	variables []string
	help      string
	apply     func(c *command, values []string) error
}

func (o option) spellings() []string { return strings.Fields(o.names) }

func (o option) isNamed(name string) bool {
	for spelling := range strings.FieldsSeq(o.names) {
		if strings.TrimLeft(spelling, "-") == name {
			return true
		}
	}
	return false
}

type section struct {
	title   string
	options []option
}

func sections() []section {
	return []section{
		{"Ranks and hosts", rankOptions()}, {"Placement", placementOptions()}, {"Older spellings", legacyOptions()}, {"plan and topo", planOptions()},
		{"Environment", envOptions()}, {"Input and output", outputOptions()},
		{"Other hosts", shellOptions()}, {"Ending", endingOptions()}, {"Stuck jobs", watchOptions()}, {"check", checkOptions()},
		{"rankrun itself", ownOptions()},
	}
}

func options() (table []option) {
	for _, s := range sections() {
		table = append(table, s.options...)
	}
	return table
}

// flag makes the apply of an option with no value.
func flag(set func(*command)) func(*command, []string) error {
	return func(c *command, _ []string) error {
		set(c)
		return nil
	}
}

// toggle makes the apply of an option with no value, whose variable is true or false.
func toggle(field func(*command) *bool) func(*command, []string) error {
	return func(c *command, values []string) (err error) {
		if *field(c) = true; len(values) > 0 {
			*field(c), err = parseSwitch(values[0])
		}
		return err
	}
}

// parsed makes the apply of an option whose one value goes into a field.
func parsed[T any](read func(string) (T, error), field func(*command) *T) func(*command, []string) error {
	return func(c *command, values []string) (err error) {
		*field(c), err = read(values[0])
		return err
	}
}

func parsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("the path is empty; check the variable that should hold it")
	}
	return text, nil
}

func hostFile(style hostlist.Style) func(string) (hostSource, error) {
	return func(text string) (hostSource, error) {
		path, err := parsePath(text)
		return hostSource{path, style}, err
	}
}

func ownHostFile(style hostlist.Style) func(*command, []string) error {
	return func(c *command, values []string) (err error) {
		if earlier := c.own().hostFile.path; earlier != "" && earlier != values[0] {
			return fmt.Errorf("the host file %s is named already; put all hosts in one file", earlier)
		}
		c.own().hostFile, err = hostFile(style)(values[0])
		return err
	}
}

func hostOption(style hostlist.Style) func(*command, []string) error {
	return func(c *command, values []string) error {
		entries, err := hostlist.ParseOption(values[0])
		c.own().hostOption, c.own().hostStyle = append(c.own().hostOption, entries...), style
		return err
	}
}

func rankOptions() []option {
	return []option{
		{names: "-n -np -c", values: "N", help: "Start N ranks of the program. The default is one for each slot.",
			apply: parsed(hostlist.ParseCount, func(c *command) *int { return &c.own().count })},
		{names: "-N -npernode", values: "N", help: "Put N ranks of each program on each host, within its slots.",
			apply: parsed(hostlist.ParseCount, func(c *command) *int { return &c.own().perHost })},
		{names: "-pernode", help: "The same as -N 1.", apply: flag(func(c *command) { c.own().perHost = 1 })},
		{names: "-ppn -perhost", values: "N", help: "Deal ranks round the hosts N at a time, whatever their slots.",
			apply: parsed(hostlist.ParseCount, func(c *command) *int { return &c.perHost })},
		{names: "-H --host", values: "LIST", help: "Use these hosts, as in a:4,b:4. A bare name is one slot. Beside a host file, pick from it.",
			apply: hostOption(hostlist.Option)},
		{names: "--hostfile -machinefile", values: "FILE", help: "Use the hosts in FILE. A bare name has a slot for each core.",
			apply: ownHostFile(hostlist.File)},
		{names: "-hosts -hostlist", values: "LIST", help: "Like --host, but go round the list again while ranks are left.",
			apply: hostOption(hostlist.Hydra)},
		{names: "-f", values: "FILE", help: "Like --hostfile, but a bare name is one slot, and the file is gone round again while ranks are left.",
			apply: ownHostFile(hostlist.Hydra)},
		{names: "--default-hostfile", values: "FILE", help: "The host file of a job that names none.",
			apply: parsed(hostFile(hostlist.File), func(c *command) *hostSource { return &c.defaultHosts })},
		{names: "--app -configfile", values: "FILE", help: "Read programs from FILE, one with its options on each line.",
			apply: parsed(parsePath, func(c *command) *string { return &c.appFile })},
		{names: "--oversubscribe", help: "Allow more ranks than slots.", apply: mapAs(":oversubscribe")},
		{names: "--nooversubscribe", help: "Refuse more ranks than slots, whatever a variable says.", apply: mapAs(":nooversubscribe")},
		{names: "--use-hwthread-cpus", help: "Count hardware threads as cores.", apply: mapAs(":hwtcpus")},
		{names: "-nolocal", help: "Put no rank on this host.", apply: mapAs(":nolocal")},
	}
}

func shellOptions() []option {
	return []option{
		{names: "-launcher -bootstrap", values: "NAME", variables: []string{"HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER"},
			help:  "Start other hosts through ssh or rsh, even in a batch job, or through " + hydraNames() + ". With fork, every rank starts on this host.",
			apply: func(c *command, values []string) error { return c.useLauncher(values[0]) }},
		{names: "-launcher-exec -bootstrap-exec", values: "PROGRAM", variables: []string{"HYDRA_BOOTSTRAP_EXEC", "HYDRA_LAUNCHER_EXEC"},
			help: "Run PROGRAM in place of ssh, or of the command of the scheduler that -launcher names.",
			apply: func(c *command, values []string) (err error) {
				c.programTyped = c.typed
				c.shellProgram, err = parsePath(values[0])
				return err
			}},
		{names: "-rmk", values: "NAME", variables: []string{"HYDRA_RMK"}, help: "Take the hosts from " + hydraNames() + ". With user, pay no heed to an allocation.",
			apply: func(c *command, values []string) error { return c.useAllocation(values[0]) }},
		{names: "--ports", values: "RANGE", variables: []string{"MPIEXEC_PORT_RANGE", "RANKRUN_PORTS"}, help: "Take other hosts' calls on one of these TCP ports, as in 50000-50100. The default is any.",
			apply: parsed(parsePorts, func(c *command) *idset.Set { return &c.spec.Ports })},
		{names: "--fanout", values: "N", variables: []string{"RANKRUN_FANOUT"}, help: "Let each host relay for at most N others. The default is 16.",
			apply: parsed(hostlist.ParseCount, func(c *command) *int { return &c.spec.Fanout })},
		{names: "--start-timeout", values: "TIME", variables: []string{"RANKRUN_START_TIMEOUT"}, help: "Give up on a host when a stage of its start takes this long. The default is 30s.",
			apply: parsed(parseLimit, func(c *command) *time.Duration { return &c.spec.Shell.Timeout })},
		{names: "--link-timeout", values: "TIME", variables: []string{"RANKRUN_LINK_TIMEOUT"}, help: "End the job when a host has been out of reach this long. The default is 60s; 0 is never.",
			apply: parsed(parseSilence, func(c *command) *time.Duration { return &c.spec.LinkTimeout })},
	}
}

func parseLimit(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("no host can start in no time; write a limit such as 30s")
	}
	return d, err
}

func parseSilence(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d > 0 && d < 2*time.Second {
		err = errors.New("hosts report once a second; write a limit of at least 2s")
	}
	return d, err
}

// parseTimeout takes Hydra's -1 for no limit.
func parseTimeout(text string) (time.Duration, error) {
	if text == "-1" {
		return 0, nil
	}
	return parseDuration(text)
}

func endingOptions() []option {
	return []option{
		{names: "--timeout", values: "TIME", variables: []string{"MPIEXEC_TIMEOUT", "RANKRUN_TIMEOUT"}, help: "Report on the job after TIME, and end it with status 124. TIME is seconds, or as in 90s, 10m, 2h.",
			apply: parsed(parseTimeout, func(c *command) *time.Duration { return &c.spec.Timeout })},
		{names: "--get-stack-traces", help: "Report where the ranks are at the time limit, even if they have not called MPI_Init. For an MPI job that is the default.",
			apply: flag(func(c *command) { c.spec.WantsTraces = true })},
		{names: "--grace", values: "TIME", variables: []string{"RANKRUN_GRACE"}, help: "Wait this long between TERM and KILL. The default is 2s.",
			apply: parsed(parseDuration, func(c *command) *time.Duration { return &c.spec.Grace })},
	}
}

func ownOptions() []option {
	return []option{
		{names: "--allow-run-as-root", help: "Not needed: root may run jobs.", apply: flag(func(*command) {})},
		{names: "-q --quiet", help: "Leave out notes about the command line.", apply: flag(func(c *command) { c.spec.Quiet = true })},
		{names: "-v --verbose", help: "Tell of each host's start, and of what is set to shorten MPI_Init.", apply: flag(func(c *command) { c.spec.Verbose = true })},
		{names: "-V --version", help: "Print the version.", apply: flag(func(c *command) { c.version = true })},
		{names: "--print", values: "WHAT", help: "Print the manual page (man), or the script that completes commands in bash (completion).",
			apply: parsed(parseDocument, func(c *command) *func() string { return &c.document })},
		{names: "-h --help", help: "Print this list.", apply: flag(func(c *command) { c.help = true })},
	}
}
