package remote

import (
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// ShellCommand returns a command that gives its stdin to a shell on one of a job's hosts.
func ShellCommand(shell Shell, scheduler, id, host string) ([]string, error) {
	login, err := hostlist.ParseName(host)
	if err != nil {
		return nil, err
	}
	if argv := alloc.ShellInJob(scheduler, id, login); argv != nil {
		return argv, nil
	}
	command, err := shell.Find()
	if err != nil {
		return nil, err
	}
	return shellCommand(msg.LaunchMethod{Command: command, Timeout: min(shell.Timeout, 10*time.Second)}, login), nil
}

// RunEither returns a script that runs the first of two programs which is there.
func RunEither(first, second string, args ...string) string {
	return fmt.Sprintf("for p in %s %s rankrun; do command -v \"$p\" >/dev/null && exec \"$p\" %s; done; echo rankrun is not installed there >&2\n",
		quote(first), quote(second), quote(args...))
}
