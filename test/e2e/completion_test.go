package e2e

import (
	"strings"
	"testing"
)

// This file tests the completion of commands, in real shells.

// completions maps what has been typed after "rankrun " to the one word that is offered, or to none.
func completions() map[string][]string {
	return map[string][]string{
		"wh":                          {"why"},
		"-n 4 --stall":                {"--stall-after"},
		"-mca a b --no-t":             {"--no-tune"},
		"why --js":                    {"--json"},
		"-n 4 sha512s":                {"sha512sum"},
		"--hostfile sha512s":          nil,
		"./program --no-t":            nil,
		"./program -x : -n 2 --overs": {"--oversubscribe"},
	}
}

func TestCompletionInBash(t *testing.T) {
	t.Parallel()
	const script = `source <(rankrun --print completion); COMP_WORDS=(rankrun %s); ` +
		`COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_rankrun; printf '%%s\n' "${COMPREPLY[@]}" | sort -u`
	for line, want := range completions() {
		here(t).run(script, line).ok().prints(want...)
	}
}

func TestCompletionInFish(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	const script = `%s -c 'rankrun --print fish-completion | source; complete -C "rankrun %s"' | cut -f1`
	for line, want := range completions() {
		here(t).run(script, need(t, "/usr/bin/fish"), line).ok().prints(want...)
	}
}

// zsh completes only in its line editor, so the script types into one. Ctrl-T writes the line to a file.
func TestCompletionInZsh(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	const script = `rankrun --print zsh-completion >_rankrun; cat >.zshrc <<'END'
autoload compinit; %s
save() { print -r -- $BUFFER >line; print saved }; zle -N save; bindkey -e; bindkey '^T' save; PS1=ready
END
ZDOTDIR=$PWD timeout 20 %s -fc 'zmodload zsh/zpty; zpty z zsh -di; zpty -r z seen "*ready*"
	zpty -wn z "rankrun %s"$'"'\t\x14'"'; zpty -r z seen "*saved*"; zpty -d z; cat line'`
	for _, load := range []string{"fpath+=($PWD); compinit -uD", "compinit -uD; source ./_rankrun"} {
		for line, want := range completions() {
			completed := "rankrun " + line
			if want != nil {
				completed = completed[:strings.LastIndex(completed, " ")+1] + want[0]
			}
			r := here(t).run(script, load, need(t, "/usr/bin/zsh"), line).ok()
			r.check(strings.TrimSpace(r.stdout) == completed, "the line %q", completed)
		}
	}
}
