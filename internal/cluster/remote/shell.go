package remote

import (
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file builds the command lines of remote shells.

// A Shell is how to run a command on another host.
type Shell struct {
	Commands [][]string // the first whose program is found is used
	Args     []string
	Timeout  time.Duration // for each stage of a start
}

// Find returns the remote shell, with the user's arguments.
func (s Shell) Find() ([]string, error) {
	var tried []string
	for _, command := range s.Commands {
		// If a directory of PATH hangs, the program is assumed to exist. Each start looks for it again, on a
		// goroutine that holds up nothing else.
		_, err := hung.Within(time.Second, "PATH", func() (string, error) { return exec.LookPath(command[0]) })
		if err == nil || hung.Is(err) {
			return slices.Concat(command, s.Args), nil
		}
		tried = append(tried, command[0])
	}
	return nil, fmt.Errorf("the job names other hosts, but the remote shell %s was not found; "+
		"install it, or name another with -launcher-exec", strings.Join(tried, " or "))
}

// loginCommand returns the command that runs /bin/sh on a host. The user's arguments come first, because ssh keeps
// the first value that it is given for an option.
func loginCommand(shell []string, timeout time.Duration, host hostlist.Host) []string {
	argv := slices.Clone(shell)
	if filepath.Base(argv[0]) == "ssh" {
		// ssh gives up a second before we do, so that the user gets its reason.
		seconds := max(1, int(timeout.Seconds())-1)
		argv = append(argv, "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout="+strconv.Itoa(seconds))
	}
	if host.User != "" {
		argv = append(argv, "-l", host.User)
	}
	if host.Port != 0 {
		argv = append(argv, "-p", strconv.Itoa(host.Port))
	}
	// The user's login shell may be csh or fish, so it is given only one word to run.
	return append(argv, host.Name, "/bin/sh")
}

// ShellCommand returns a command that passes its stdin to /bin/sh on one host of a job that is running. It goes
// through the job's scheduler if that allows it, and otherwise through the remote shell.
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
	return loginCommand(command, min(shell.Timeout, 10*time.Second), login), nil
}

// SSHConnection reads the value of SSH_CONNECTION, as the client's socket. It returns the zero Connection if the text
// is not of that form.
func SSHConnection(text string) proc.Connection {
	fields := strings.Fields(text)
	if len(fields) != 4 {
		return proc.Connection{}
	}
	near, errNear := netip.ParseAddrPort(net.JoinHostPort(fields[0], fields[1]))
	far, errFar := netip.ParseAddrPort(net.JoinHostPort(fields[2], fields[3]))
	if errNear != nil || errFar != nil {
		return proc.Connection{}
	}
	return proc.Connection{Near: near, Far: far}
}
