package remote

import (
	"fmt"
	"strconv"
	"strings"
)

// This file holds the shell scripts that run on other hosts. They need only a POSIX shell and its usual tools.

// The beginnings of the lines by which guardScript reports its progress.
const (
	shellStartedLine = "rankrun shell " // followed by the value of SSH_CONNECTION
	sendBinaryLine   = "rankrun send "  // followed by the type of machine
)

// guardScriptText starts a guard. It runs the launcher's own binary if the host sees that build at the same path.
// Otherwise it reads a copy from stdin, into a file that is unlinked at once and so cannot be left behind.
//
// It takes the first directory that allows programs to run and has room, which it tests by filling the file with
// zeros. The test must come before the request, since the binary is sent only once. Descriptor 7 writes the file, and
// is closed before 8 runs it, because the kernel runs no file that is open for writing.
//
// The braces make sh read the whole script before it runs any of it, so it takes no byte of the binary for script.
// The first echo ends any unfinished line from the user's start-up files.
const guardScriptText = `{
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
echo "no room for a copy of rankrun, or no right to run it," \
	"in ${TMPDIR:-/tmp}, /var/tmp, /dev/shm or $HOME; install it at" @self >&2
exit 1
}
`

// guardScript returns the script that runs rankrun with some arguments. self, build and size describe the binary.
func guardScript(self, build string, size int64, args []string) string {
	return strings.NewReplacer(
		"@self", quote(self),
		"@probe", BuildRole,
		"@build", build,
		"@size", strconv.FormatInt(size, 10),
		"@args", quote(args...),
	).Replace(guardScriptText)
}

// taskScript is the parent of a guard that a scheduler starts. Its arguments are the guard's command. It never dies
// of a signal, because a scheduler may kill the whole job when a task does. If the guard dies of one, the task lasts
// a second longer, so that the agent can clean up before the scheduler kills it.
const taskScript = `trap : HUP INT QUIT TERM USR1 USR2 ALRM XCPU; [ -x "$1" ] || exit 127; ` +
	`"$@"; s=$?; [ $s -le 128 ] || sleep 1; exit $s`

// RunEither returns a script that runs the first of two paths of rankrun that exists, or else the rankrun on PATH.
func RunEither(first, second string, args ...string) string {
	const format = `for p in %s rankrun; do command -v "$p" >/dev/null && exec "$p" %s; done; ` +
		"echo rankrun is not installed there >&2\n"
	return fmt.Sprintf(format, quote(first, second), quote(args...))
}

// quote returns words as a shell must be given them.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
