package remote

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
)

// This file holds the shell scripts that run on other hosts. They need only a POSIX shell and its usual tools.

// The beginnings of the lines by which guardScript reports its progress.
const (
	shellStartedLine = "rankrun shell " // followed by the value of SSH_CONNECTION
	sendBinaryLine   = "rankrun send "  // followed by the type of machine
)

// guardAnswer tells guardScript that the guard has run. It is not the build, which any program that prints its
// arguments would give too.
const guardAnswer = "rankrun guard"

// survivedSignals do not end a shell that waits for a guard.
const survivedSignals = "HUP INT QUIT TERM USR1 USR2 ALRM XCPU XFSZ PIPE VTALRM PROF PWR"

// guardScriptText starts a guard. It first runs whatever the host has at the launcher's path, with the shell's own
// streams moved out of its way. If that is the right build, it says so and serves as the guard (see TakeOverShell).
// The shell waits for it, and must outlive any signal that the guard does. Without the exec, bash would leave a
// subshell between them that has no trap. If the build is not there, the script reads a copy from stdin, into a file
// that is unlinked at once and so cannot be left behind.
//
// It takes the first directory that allows programs to run and has room, which it tests by filling the file with
// zeros. The test must come before the request, since the binary is sent only once. Descriptor 7 writes the file, and
// is closed before 8 runs it, because the kernel runs no file that is open for writing.
//
// The braces make sh read the whole script before it runs any of it, so it takes no byte of the binary for script.
// The user's start-up files may have exported errexit, and may have left a line unfinished, which the first echo ends.
const guardScriptText = `{
set +e
echo; echo rankrun shell "${SSH_CONNECTION-}"
exec 3<&0 4>&1 5>&2
if [ -n "@build" ]; then
	trap : ` + survivedSignals + `
	answer=$(exec @self @args 2>/dev/null </dev/null)
	status=$?
	case $answer in *"` + guardAnswer + `") exit $status;; esac
	trap - ` + survivedSignals + `
fi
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
	exec /proc/self/fd/8 @args >/dev/null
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
		"@build", build,
		"@size", strconv.FormatInt(size, 10),
		"@args", quote(append(args, build)...),
	).Replace(guardScriptText)
}

// TakeOverShell is a guard's answer to guardScript. If this is the build that is wanted, it tells the script so, and
// takes the shell's stdin, stdout and stderr for its own.
func TakeOverShell(wantedBuild string) error {
	const firstStream = 3
	if Build() != wantedBuild {
		return &exit.Error{Status: exit.NotFound}
	}
	_, err := os.Stdout.WriteString(guardAnswer)
	for fd := range firstStream {
		err = errors.Join(err, unix.Dup2(firstStream+fd, fd), unix.Close(firstStream+fd))
	}
	return err
}

// taskScript is the parent of a guard that a scheduler starts. Its arguments are the guard's command. It never dies
// of a signal, because a scheduler may kill the whole job when a task does. If the guard dies of one, the task lasts
// a second longer, so that the agent can clean up before the scheduler kills it.
const taskScript = `trap : ` + survivedSignals + `; [ -x "$1" ] || exit 127; ` +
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
