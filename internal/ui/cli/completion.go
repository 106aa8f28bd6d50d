package cli

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file makes the scripts that complete commands in a shell. Each reads the words before the cursor, to tell
// whether an option, its value, a program or an argument of that program comes next.

// Each script is a format with four arguments: the subcommands, the options, the cases that count an option's values,
// and the subcommands as a pattern.
const bashScript = `# Completion for bash.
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

const zshScript = `#compdef rankrun
_rankrun() {
	local word values=0 program=0 i
	for ((i = 2; i < CURRENT; i++)); do
		word=${words[i]/#--/-}
		if ((values)); then
			((values--))
		elif [[ $word == : ]]; then
			program=0
		elif ((!program)); then
			case $word in
%[3]s			-* | %[4]s) ;;
			*) program=1 ;;
			esac
		fi
	done
	if ((values || program)) || [[ $PREFIX == */* ]]; then
		_files
	elif [[ $PREFIX == -* ]]; then
		compadd -- %[2]s
	else
		((CURRENT == 2)) && compadd -- %[1]s || _command_names -e
	fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _rankrun "$@"; else compdef _rankrun rankrun; fi
`

const fishScript = `# Completion for fish.
function __rankrun_complete
	set -l before (commandline -opc)
	set -l current (commandline -ct)
	set -l values 0
	set -l program 0
	set -e before[1]
	for word in $before
		if test $values -gt 0
			set values (math $values - 1)
		else if test "$word" = :
			set program 0
		else if test $program = 0
			switch (string replace -r -- '^--' - $word)
%[3]s			case '-*' %[4]s
			case '*'
				set program 1
			end
		end
	end
	if test $values -gt 0 -o $program = 1; or string match -q -- '*/*' "$current"
		__fish_complete_path "$current"
	else if string match -q -- '-*' "$current"
		printf '%%s\n' %[2]s
	else if not set -q before[1]; and string match -- "$current*" %[1]s
	else
		__fish_complete_command
	end
end
complete -c rankrun -f -a '(__rankrun_complete)'
`

const shellCase = "\t\t\t%s) values=%d ;;\n"

func bashCompletion() string { return completion(bashScript, shellCase, " | ") }
func zshCompletion() string  { return completion(zshScript, shellCase, " | ") }

func fishCompletion() string {
	return completion(fishScript, "\t\t\tcase %s\n\t\t\t\tset values %d\n", " ")
}

// completion fills in a script. caseFormat takes a pattern and a number of values, and the alternatives of a pattern
// have separator between them.
func completion(script, caseFormat, separator string) string {
	var commands, spellings []string
	for _, command := range subcommands() {
		commands = append(commands, command.describe().name)
	}
	var cases strings.Builder
	for _, o := range cmdline.AllOptions() {
		spellings = append(spellings, o.Spellings()...)
		if o.ValueCount() > 0 {
			withOneDash := strings.ReplaceAll(strings.Join(o.Spellings(), separator), "--", "-")
			fmt.Fprintf(&cases, caseFormat, withOneDash, o.ValueCount())
		}
	}
	return fmt.Sprintf(script,
		strings.Join(commands, " "), strings.Join(spellings, " "), &cases, strings.Join(commands, separator))
}
