package cli

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
)

const usage = `rankrun [run] OPTIONS PROGRAM ARGUMENTS [: OPTIONS PROGRAM ARGUMENTS]...
rankrun why [JOB] [--json] [--report FILE] [--from FILE]
rankrun ps [JOB] [--json]
rankrun check OPTIONS [PROGRAM] [--json] [--mpi] [--save | --against FILE]
rankrun plan OPTIONS [PROGRAM] [--json | --svg]
rankrun topo [FILE] [--json | --svg]
rankrun clean [--host LIST | --hostfile FILE]
rankrun info
`

const introduction = `run starts an MPI job. why explains one that is stuck, and ps lists jobs and
their ranks. JOB is an id from ps, a scheduler's job id or a launcher's pid.
check tests the hosts and the network that run would use. plan shows where ranks
would go, and topo draws a machine. clean removes the processes and files that
killed jobs have left. info prints what a bug report needs.
Every option takes one dash or two, and --option=value works too.
All after a program's name belongs to that program, up to a lone colon.
`

func (o option) heading() string {
	return strings.TrimSpace(strings.Join(o.spellings(), ", ") + " " + o.values)
}

func (o option) description() string {
	if len(o.variables) == 0 {
		return o.help
	}
	return o.help + " Variable: " + strings.Join(o.variables, ", ") + "."
}

// Help returns the text of --help.
func Help() string {
	var text strings.Builder
	text.WriteString("Usage:\n  " + strings.ReplaceAll(strings.TrimSpace(usage), "\n", "\n  ") + "\n\n" + introduction)
	for _, s := range sections() {
		fmt.Fprintf(&text, "\n%s:\n", s.title)
		for _, o := range s.options {
			fmt.Fprintf(&text, "  %s\n%s", o.heading(), wrap(o.description(), "        "))
		}
	}
	return text.String()
}

func wrap(text, indent string) string {
	const width = 80
	return indent + strings.Join(words.Wrap(text, width-1-len(indent)), "\n"+indent) + "\n"
}

// Reference returns the manual's page of options.
func Reference() string {
	var page strings.Builder
	cell := strings.NewReplacer("<", `\<`, "*", `\*`, "[", `\[`)
	code := func(words []string) string {
		if len(words) == 0 {
			return ""
		}
		return "`" + strings.ReplaceAll(strings.Join(words, "`, `"), "|", `\|`) + "`"
	}
	page.WriteString("# Options\n\n<!-- Made from the table in internal/ui/cli by `make docs`. -->\n\n```\n" + usage + "```\n\n" + introduction)
	for _, s := range sections() {
		fmt.Fprintf(&page, "\n## %s\n\n| Option | Meaning | Variable |\n|---|---|---|\n", s.title)
		for _, o := range s.options {
			fmt.Fprintf(&page, "| %s | %s | %s |\n", code([]string{o.heading()}), cell.Replace(o.help), code(o.variables))
		}
	}
	page.WriteString("\n## Open MPI parameters for the launcher\n\n" + settingsIntroduction + "\n| Parameter | Meaning |\n|---|---|\n")
	for _, s := range settings() {
		fmt.Fprintf(&page, "| %s | %s |\n", code(strings.Fields(s.names)), cell.Replace(s.help))
	}
	return page.String()
}

const settingsIntroduction = "rankrun reads these from the following places. A later one wins.\n\n" +
	"1. `openmpi-mca-params.conf` and `prte-mca-params.conf` of the Open MPI whose `ompi_info` is on PATH.\n" +
	"2. `~/.openmpi/mca-params.conf` and `~/.prte/mca-params.conf`.\n" +
	"3. Variables that start with `OMPI_MCA_` or `PRTE_MCA_`.\n" +
	"4. `--mca` and `--prtemca`.\n\n" +
	"`HYDRA_HOST_FILE` names a default host file too, which is read as for `-f`; or else\n" +
	"`I_MPI_HYDRA_HOST_FILE`, in which a bare name has `I_MPI_PERHOST` slots. Outside Slurm, `HYDRA_LAUNCH_EXTRA_ARGS`,\n" +
	"`HYDRA_LAUNCHER_EXTRA_ARGS` and `I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS` stand for `plm_rsh_args`.\n"
