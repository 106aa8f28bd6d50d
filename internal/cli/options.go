package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/console"
	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/idset"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/place"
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
			apply: parsed(parseCount, func(c *command) *int { return &c.own().count })},
		{names: "-N -npernode", values: "N", help: "Put N ranks of each program on each host, within its slots.",
			apply: parsed(parseCount, func(c *command) *int { return &c.own().perHost })},
		{names: "-pernode", help: "The same as -N 1.", apply: flag(func(c *command) { c.own().perHost = 1 })},
		{names: "-ppn -perhost", values: "N", help: "Deal ranks round the hosts N at a time, whatever their slots.",
			apply: parsed(parseCount, func(c *command) *int { return &c.perHost })},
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

func envOptions() []option {
	shared, own := func(c *command) *variables { return &c.shared }, func(c *command) *variables { return &c.own().variables }
	return []option{
		{names: "-x", values: "NAME[=VALUE]", help: "Set a variable for this program and those after it. NAME alone passes this host's value; NAME* passes all that begin so.",
			apply: func(c *command, values []string) error { return c.export(&c.current().variables, values[0]) }},
		{names: "-genv", values: "NAME VALUE", pair: true, help: "Set a variable for all programs. NAME=VALUE works too.", apply: setVariable(shared)},
		{names: "-env", values: "NAME VALUE", pair: true, help: "Set a variable for this program.", apply: setVariable(own)},
		{names: "-genvall", help: "Pass on the whole environment. This is the default.", apply: choose(shared, envAll)},
		{names: "-envall", help: "The same, for this program.", apply: choose(own, envAll)},
		{names: "-genvlist", values: "A,B", help: "Pass on only these variables.", apply: choose(shared, envListed)},
		{names: "-envlist", values: "A,B", help: "The same, for this program.", apply: choose(own, envListed)},
		{names: "-genvnone", help: "Pass on no variable.", apply: choose(shared, envListed)},
		{names: "-envnone", help: "The same, for this program.", apply: choose(own, envListed)},
		{names: "--mca -gmca -omca", values: "KEY VALUE", help: "Set an Open MPI parameter. Those meant for the launcher are acted on, or draw a note.",
			apply: func(c *command, values []string) error { return c.setParameter("OMPI_MCA_", values[0], values[1]) }},
		{names: "--prtemca -gprtemca", values: "KEY VALUE", help: "Set a parameter of Open MPI 5's launcher.",
			apply: func(c *command, values []string) error { return c.setParameter("PRTE_MCA_", values[0], values[1]) }},
		{names: "--pmixmca -gpmixmca", values: "KEY VALUE", help: "Set a parameter of the ranks' PMIx library.",
			apply: func(c *command, values []string) error { return c.setParameter("PMIX_MCA_", values[0], values[1]) }},
		{names: "-iface", values: "NAME", help: "Have the TCP transports of Open MPI, libfabric and MPICH's ch3 use this network interface. For UCX, set UCX_NET_DEVICES.",
			apply: func(c *command, values []string) error { return c.useInterface(values[0]) }},
		{names: "--no-tune", variables: []string{"RANKRUN_NO_TUNE"}, help: "Let ranks search for fabrics and for the topology, even where no host has a fabric or a GPU.",
			apply: toggle(func(c *command) *bool { return &c.spec.NoTune })},
		{names: "-wdir -wd", values: "FOLDER", help: "Start this program in FOLDER. The default is the present one.",
			apply: parsed(parsePath, func(c *command) *string { return &c.own().dir })},
		{names: "--path", values: "FOLDERS", help: "Look for this program in FOLDERS before PATH.",
			apply: parsed(func(text string) ([]string, error) { return filepath.SplitList(text), nil }, func(c *command) *[]string { return &c.own().path })},
		{names: "--prefix", values: "FOLDER", help: "Put FOLDER/bin first in the ranks' PATH, and FOLDER/lib first in LD_LIBRARY_PATH.",
			apply: parsed(parsePath, func(c *command) *string { return &c.prefix })},
	}
}

func checkName(name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "= \t\n") {
		return fmt.Errorf("%.40q is not a name", name)
	}
	return nil
}

func setVariable(of func(*command) *variables) func(*command, []string) error {
	return func(c *command, values []string) error {
		of(c).set = append(of(c).set, values[0]+"="+values[1])
		return checkName(values[0])
	}
}

func choose(of func(*command) *variables, choice envChoice) func(*command, []string) error {
	return func(c *command, values []string) error {
		v := of(c)
		if v.choice = choice; len(values) > 0 {
			v.list = append(v.list, strings.Split(values[0], ",")...)
		}
		return nil
	}
}

func (c *command) export(to *variables, text string) error {
	name, _, hasValue := strings.Cut(text, "=")
	found := []string{text}
	if stem, wild := strings.CutSuffix(name, "*"); !hasValue {
		found = slices.DeleteFunc(slices.Clone(c.env), func(entry string) bool {
			return !strings.HasPrefix(entry, stem+"=") && (!wild || !strings.HasPrefix(entry, stem))
		})
	}
	if len(found) == 0 {
		c.note(fmt.Sprintf("%s is not set here, so it cannot be passed on", name))
	}
	to.set, to.exported = append(to.set, found...), append(to.exported, found...)
	return checkName(name)
}

// useInterface sets each library's variable for TCP. It leaves their choice of a faster fabric alone.
func (c *command) useInterface(name string) error {
	for _, variable := range []string{"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "OMPI_MCA_btl_tcp_if_include", "FI_TCP_IFACE", "FI_SOCKETS_IFACE"} {
		c.shared.set = append(c.shared.set, variable+"="+name)
	}
	return checkName(name)
}

func parsePattern(text string) (console.Pattern, error) {
	return console.Pattern(text), console.Pattern(text).Check()
}

func outputOptions() []option {
	return []option{
		{names: "--tag-output", help: "Start each line with its job, rank and stream, as in [1,0]<stdout>:",
			apply: flag(func(c *command) { c.spec.Format.Tag = true })},
		{names: "-l -prepend-rank", help: "Start each line with its rank, as in [0].", apply: flag(func(c *command) { c.spec.Format.Prefix = "[%r] " })},
		{names: "-prepend-pattern", values: "PATTERN", help: "Start each line with PATTERN: %r is the rank, %h the host, %p its number, %g the job's, %t the time.",
			apply: parsed(parsePattern, func(c *command) *console.Pattern { return &c.spec.Format.Prefix })},
		{names: "--timestamp-output", help: "Start each line with the date and time.", apply: flag(func(c *command) { c.spec.Format.Timestamp = true })},
		{names: "--output-filename", values: "FOLDER", help: "Also write each rank's output to FOLDER/1/rank.N/stdout and stderr. FOLDER:nocopy writes only there.",
			apply: func(c *command, values []string) error { return c.outputFolder(values[0]) }},
		{names: "-outfile-pattern -outfile", values: "PATTERN", help: "Write ranks' stdout to the files that PATTERN names, not to rankrun's.",
			apply: parsed(parsePattern, func(c *command) *console.Pattern { return &c.spec.Format.Files[msg.Stdout] })},
		{names: "-errfile-pattern -errfile", values: "PATTERN", help: "The same for stderr.",
			apply: parsed(parsePattern, func(c *command) *console.Pattern { return &c.spec.Format.Files[msg.Stderr] })},
		{names: "--merge-stderr-to-stdout", help: "Give each rank one stream for both.", apply: flag(func(c *command) { c.spec.MergeStderr = true })},
		{names: "--output", values: "A,B", help: "Open MPI 5's spelling of these: tag, timestamp, merge-stderr-to-stdout, dir=FOLDER.",
			apply: func(c *command, values []string) error { return c.output(values[0]) }},
		{names: "--stdin", values: "RANK", help: "Give stdin to this rank, to all or to none. The default is rank 0.",
			apply: parsed(parseReaders, func(c *command) *idset.Set { return &c.spec.Input })},
	}
}

func (c *command) outputFolder(text string) (err error) {
	folder, onlyCopy := strings.CutSuffix(text, ":nocopy")
	c.spec.Format.OnlyCopy = onlyCopy
	c.spec.Format.Folder, err = parsePath(folder)
	return err
}

func (c *command) output(directives string) error {
	for directive := range strings.SplitSeq(directives, ",") {
		name, value, _ := strings.Cut(directive, "=")
		switch strings.ToLower(name) {
		case "tag":
			c.spec.Format.Tag = true
		case "timestamp":
			c.spec.Format.Timestamp = true
		case "merge", "merge-stderr-to-stdout":
			c.spec.MergeStderr = true
		case "dir", "directory":
			if err := c.outputFolder(value); err != nil {
				return err
			}
		default:
			return fmt.Errorf("%.40q is not known; choose from tag, timestamp, merge-stderr-to-stdout and dir=FOLDER", directive)
		}
	}
	return nil
}

func parseReaders(text string) (idset.Set, error) {
	switch rank, err := strconv.Atoi(text); {
	case text == "all":
		return idset.Range(0, place.MaxRanks-1), nil
	case text == "none":
		return nil, nil
	case err == nil && rank >= 0 && rank < place.MaxRanks:
		return idset.Of(rank), nil
	}
	return nil, fmt.Errorf("%.40q is not a rank; write a number, all or none", text)
}

func shellOptions() []option {
	return []option{
		{names: "-launcher -bootstrap", values: "NAME", variables: []string{"HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER"},
			help:  "Start other hosts through ssh or rsh, even in a batch job, or through sge, pbs, lsf or slurm. With fork, every rank starts on this host.",
			apply: func(c *command, values []string) error { return c.useLauncher(values[0]) }},
		{names: "-launcher-exec -bootstrap-exec", values: "PROGRAM", variables: []string{"HYDRA_BOOTSTRAP_EXEC", "HYDRA_LAUNCHER_EXEC"},
			help: "Run PROGRAM in place of ssh, or of the command of the scheduler that -launcher names.",
			apply: func(c *command, values []string) (err error) {
				c.programTyped = c.typed
				c.shellProgram, err = parsePath(values[0])
				return err
			}},
		{names: "-rmk", values: "NAME", variables: []string{"HYDRA_RMK"}, help: "Take the hosts from sge, pbs, lsf or slurm. With user, pay no heed to an allocation.",
			apply: func(c *command, values []string) error { return c.useAllocation(values[0]) }},
		{names: "--ports", values: "RANGE", variables: []string{"MPIEXEC_PORT_RANGE", "RANKRUN_PORTS"}, help: "Take other hosts' calls on one of these TCP ports, as in 50000-50100. The default is any.",
			apply: parsed(parsePorts, func(c *command) *idset.Set { return &c.spec.Ports })},
		{names: "--fanout", values: "N", variables: []string{"RANKRUN_FANOUT"}, help: "Let each host relay for at most N others. The default is 16.",
			apply: parsed(parseCount, func(c *command) *int { return &c.spec.Fanout })},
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
