package cli

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file makes the manual page that `rankrun --print man` prints.

const manPageEnd = `.SH EXIT STATUS
That of the first rank to fail, or the code of MPI_Abort; 128+N for signal N;
124 for \-\-timeout and \-\-kill\-on; 126 and 127 as in a shell;
2 for a bad command line or input file; 1 for any other failure.
why exits with 0 whenever it could look, and check with 1 when it finds a fault.
.SH FILES
.TP
.I ~/.cache/rankrun
The recorder, and the topology of each host.
It may be removed while no job runs.
.TP
.I ~/.local/state/rankrun/jobs
How to reach the jobs that run.
.SH SEE ALSO
The manual, in share/doc/rankrun.
`

func manPage() string {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "^", `\(ha`)
	// Each line starts with the empty character \&, so that roff does not take a leading dot for a request.
	paragraph := func(text string) string {
		return `\&` + strings.ReplaceAll(roff.Replace(strings.TrimSpace(text)), "\n", "\n"+`\&`) + "\n"
	}
	var page strings.Builder
	fmt.Fprintf(&page, ".TH RANKRUN 1 \"\" \"rankrun %s\"\n", version())
	page.WriteString(".SH NAME\nrankrun \\- start MPI programs, and explain them when they hang\n")
	page.WriteString(".SH SYNOPSIS\n.nf\n" + paragraph(usage()) + ".fi\n")
	page.WriteString(".SH DESCRIPTION\n" + paragraph(introduction()))
	page.WriteString(".SH OPTIONS\n")
	for _, section := range cmdline.Sections() {
		fmt.Fprintf(&page, ".SS %s\n", section.Title)
		for _, o := range section.Options {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s", roff.Replace(heading(o)), paragraph(helpWithVariables(o)))
		}
	}
	return page.String() + manPageEnd
}
