package cli

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file makes the script that `rankrun --print completion` prints.

// completionScript is a format with four arguments: the subcommands, the options, the cases that count an option's
// values, and the subcommands as a pattern.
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
	var commands, spellings []string
	for _, command := range subcommands() {
		commands = append(commands, command.describe().name)
	}
	var cases strings.Builder
	for _, o := range cmdline.AllOptions() {
		spellings = append(spellings, o.Spellings()...)
		if o.ValueCount() > 0 {
			withOneDash := strings.ReplaceAll(strings.Join(o.Spellings(), " | "), "--", "-")
			fmt.Fprintf(&cases, "\t\t\t%s) values=%d ;;\n", withOneDash, o.ValueCount())
		}
	}
	return fmt.Sprintf(completionScript,
		strings.Join(commands, " "), strings.Join(spellings, " "), &cases, strings.Join(commands, " | "))
}
