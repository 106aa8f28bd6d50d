package cli

import (
	"fmt"
	"strings"
)

func parseDocument(name string) (func() string, error) {
	switch name {
	case "man":
		return manPage, nil
	case "completion":
		return completion, nil
	}
	return nil, fmt.Errorf("%.40q is not known; choose man or completion", name)
}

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
	paragraph := func(text string) string {
		return `\&` + strings.ReplaceAll(roff.Replace(strings.TrimSpace(text)), "\n", "\n"+`\&`) + "\n"
	}
	var page strings.Builder
	fmt.Fprintf(&page, ".TH RANKRUN 1 \"\" \"rankrun %s\"\n.SH NAME\nrankrun \\- start MPI programs, and explain them when they hang\n", version())
	page.WriteString(".SH SYNOPSIS\n.nf\n" + paragraph(usage) + ".fi\n.SH DESCRIPTION\n" + paragraph(introduction) + ".SH OPTIONS\n")
	for _, s := range sections() {
		fmt.Fprintf(&page, ".SS %s\n", s.title)
		for _, o := range s.options {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s", roff.Replace(o.heading()), paragraph(o.description()))
		}
	}
	return page.String() + manPageEnd
}

// completionScript takes the commands, the options, and the cases that count an option's values.
const completionScript = `# Completion for bash. In zsh, run first: autoload bashcompinit && bashcompinit
_rankrun() {
	local word=${COMP_WORDS[COMP_CWORD]} values=0 program='' i
	for ((i = 1; i < COMP_CWORD; i++)); do
		if ((values)); then
			((values--))
		elif [[ ${COMP_WORDS[i]} == : ]]; then
			program=''
		elif [[ -z $program ]]; then
			case ${COMP_WORDS[i]/#--/-} in
%[3]s			-* | %[4]s) ;;
			*) program=yes ;;
			esac
		fi
	done
	COMPREPLY=() # which leaves files to the shell
	if ((values)) || [[ -n $program || $word == */* ]]; then
		return
	elif [[ $word == -* ]]; then
		COMPREPLY=($(compgen -W '%[2]s' -- "$word"))
	elif ((COMP_CWORD == 1)); then
		COMPREPLY=($(compgen -W '%[1]s' -- "$word"))
	fi
	((${#COMPREPLY[@]})) || [[ -z $word ]] || COMPREPLY=($(compgen -c -- "$word"))
}
complete -o default -F _rankrun rankrun
`

func completion() string {
	var commands, names []string
	for line := range strings.Lines(usage) {
		commands = append(commands, strings.Trim(strings.Fields(line)[1], "[]"))
	}
	var cases strings.Builder
	for _, o := range options() {
		if names = append(names, o.spellings()...); o.values != "" {
			fmt.Fprintf(&cases, "\t\t\t%s) values=%d ;;\n", strings.ReplaceAll(strings.Join(o.spellings(), " | "), "--", "-"), len(strings.Fields(o.values)))
		}
	}
	return fmt.Sprintf(completionScript, strings.Join(commands, " "), strings.Join(names, " "), &cases, strings.Join(commands, " | "))
}
