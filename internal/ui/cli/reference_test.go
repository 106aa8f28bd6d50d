package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file makes docs/options.md from the tables, and checks that it is current.

var update = flag.Bool("update", false, "rewrite docs/options.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../../docs/options.md"
	if *update {
		if err := os.WriteFile(path, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(page) != reference() {
		t.Error("docs/options.md differs from the option table; run: make docs")
	}
}

func reference() string {
	cell := strings.NewReplacer("<", `\<`, "*", `\*`, "[", `\[`).Replace
	var page strings.Builder
	page.WriteString("# Options\n\n<!-- Made from the table in internal/ui/cmdline by `make docs`. -->\n\n")
	page.WriteString("```\n" + usage() + "```\n\n" + introduction())
	for _, section := range cmdline.Sections() {
		fmt.Fprintf(&page, "\n## %s\n\n| Option | Meaning | Variable |\n|---|---|---|\n", section.Title)
		for _, o := range section.Options {
			fmt.Fprintf(&page, "| %s | %s | %s |\n", asCode(heading(o)), cell(o.Help), asCode(o.Variables...))
		}
	}
	page.WriteString("\n## Open MPI parameters for the launcher\n\n" + parametersIntroduction)
	page.WriteString("\n| Parameter | Meaning |\n|---|---|\n")
	for _, p := range cmdline.Parameters() {
		fmt.Fprintf(&page, "| %s | %s |\n", asCode(strings.Fields(p.Names)...), cell(p.Help))
	}
	for _, section := range cmdline.OtherSections() {
		fmt.Fprintf(&page, "\n## %s\n\n| Option | Remark |\n|---|---|\n", section.Title)
		for _, o := range section.Options {
			fmt.Fprintf(&page, "| %s | %s |\n", asCode(heading(o)), cell(o.Help))
		}
	}
	return page.String()
}

func asCode(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.ReplaceAll(strings.Join(words, "`, `"), "|", `\|`) + "`"
}

const parametersIntroduction = "rankrun reads these parameters from the following places. " +
	"A later place overrides an earlier one.\n\n" +
	"1. `openmpi-mca-params.conf` and `prte-mca-params.conf` of the Open MPI whose `ompi_info` is on PATH.\n" +
	"2. `~/.openmpi/mca-params.conf` and `~/.prte/mca-params.conf`.\n" +
	"3. Variables that start with `OMPI_MCA_` or `PRTE_MCA_`.\n" +
	"4. `--tune`, `--mca` and `--prtemca`.\n\n" +
	"`HYDRA_HOST_FILE` names a default host file too, which is read as for `-f`. If it is not set, rankrun uses\n" +
	"`I_MPI_HYDRA_HOST_FILE`, in which a host without a count has `I_MPI_PERHOST` slots.\n\n" +
	"Outside Slurm, `HYDRA_LAUNCH_EXTRA_ARGS`,\n" +
	"`HYDRA_LAUNCHER_EXTRA_ARGS` and `I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS` mean the same as `plm_rsh_args`.\n"
