package remote

import (
	"strconv"
	"strings"
)

// The lines by which the script tells how far it has come.
const (
	saysShell = "rankrun shell " // then the ends of the ssh connection
	saysSend  = "rankrun send "  // then the type of machine
)

// A script starts a guard on a host that has only a POSIX shell and its usual tools.
type script struct {
	self, build string
	size        int64
}

// scriptText runs the launcher's own binary if the host sees it at the same
// path. Otherwise it takes a copy from stdin, into a file that has no name and
// so cannot be left behind. The braces make sh read all of it before it runs any.
const scriptText = `{
echo; echo rankrun shell "${SSH_CONNECTION-}"
if [ -n "@build" ] && [ "$(@self @probe 2>/dev/null </dev/null)" = "@build" ]; then exec @self @args; fi
tool() { PATH=${PATH:+$PATH:}/usr/bin:/bin "$@"; }
for dir in "${TMPDIR:-/tmp}" /var/tmp /dev/shm "$HOME"; do
	copy=$(tool mktemp "$dir/rankrun-copy.XXXXXX" 2>/dev/null) || continue
	exec 7<>"$copy" 8<"$copy"
	tool chmod 700 "$copy"
	tool rm -f "$copy"
	[ -x /proc/self/fd/8 ] && tool head -c @size /dev/zero 2>/dev/null 1<>/proc/self/fd/7 || continue
	echo rankrun send "$(tool uname -m)"
	tool head -c @size >&7 || exit
	exec 7>&-
	exec /proc/self/fd/8 @args
done
echo "no room for a copy of rankrun, or no right to run it, in ${TMPDIR:-/tmp}, /var/tmp, /dev/shm or $HOME; install it at" @self >&2
exit 1
}
`

func (s script) text(guard []string) string {
	return strings.NewReplacer(
		"@self", quote(s.self), "@probe", BuildRole, "@build", s.build, "@size", strconv.FormatInt(s.size, 10), "@args", quote(guard[1:]...),
	).Replace(scriptText)
}

// quote returns words as a shell must be given them.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
