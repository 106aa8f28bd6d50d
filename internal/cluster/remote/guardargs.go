package remote

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the arguments of a guard that a scheduler starts, and that guard's side of the start.

// keyVariable holds the job's key where the scheduler's channel is alloc.KeyFromEnv.
const keyVariable = "RANKRUN_KEY"

// cannotConnect is part of the message of a guard that cannot reach its parent. The parent looks for it in the
// starter program's output, to choose its advice.
const cannotConnect = "cannot call back"

// GuardArgs is what such a guard is given on its command line. Anyone can read that, so it holds no secret.
type GuardArgs struct {
	Job string

	build     string
	token     string // if it ends in a slash, the guard appends the scheduler's name for its host
	keySource string // alloc.KeyFromStdin, alloc.KeyFromEnv, or the path of a file
	timeout   time.Duration
	addresses []netip.AddrPort // of the parent's listener
}

// args returns the role and its arguments. None is ever empty, because an empty word hangs some starter programs.
func (g GuardArgs) args() []string {
	args := []string{ConnectingGuardRole, g.Job, "build=" + g.build, g.token, g.keySource, g.timeout.String()}
	for _, address := range g.addresses {
		args = append(args, address.String())
	}
	return args
}

// ParseGuardArgs reads the arguments that follow ConnectingGuardRole.
func ParseGuardArgs(args []string) (GuardArgs, error) {
	if len(args) < 6 {
		return GuardArgs{}, errors.New("too few arguments")
	}
	timeout, err := time.ParseDuration(args[4])
	if err != nil {
		return GuardArgs{}, err
	}
	g := GuardArgs{
		Job:       args[0],
		build:     strings.TrimPrefix(args[1], "build="),
		token:     args[2],
		keySource: args[3],
		timeout:   timeout,
	}
	for _, arg := range args[5:] {
		address, err := netip.ParseAddrPort(arg)
		if err != nil {
			return GuardArgs{}, err
		}
		g.addresses = append(g.addresses, address)
	}
	return g, nil
}

// Connect connects to the parent, and returns the link and this host's number.
//
// The wrong build and an unreadable key are failures that the parent's next attempt may mend. Their errors have an
// exit status and no text, since a task's messages may land in the job's output.
func (g GuardArgs) Connect() (parent tree.Peer, host int, err error) {
	if g.build != Build() {
		return tree.Peer{}, 0, &exit.Error{Status: exit.NotFound}
	}
	if self, _ := os.Executable(); filepath.Base(self) == copyName {
		err := execFromMemory()
		return tree.Peer{}, 0, fmt.Errorf("cannot run a copy of rankrun from memory: %w; install it on every host", err)
	}
	key, err := g.readKey()
	if err != nil {
		return tree.Peer{}, 0, &exit.Error{Status: exit.NotExecutable}
	}
	token := g.token
	if strings.HasSuffix(token, "/") {
		token += alloc.TaskHost(os.Getenv)
	}
	timeout := tree.NewIdleTimeout(context.Background(), g.timeout)
	defer timeout.Stop()
	conn, host, err := dial.Connect(timeout, key, g.addresses, token)
	if err != nil && g.isSuperseded(err) {
		return tree.Peer{}, 0, &exit.Error{Status: exit.Failure}
	}
	if err != nil {
		hostname, _ := os.Hostname() // The message is of use without it too.
		return tree.Peer{}, 0, fmt.Errorf("%s %s: %w", hostname, cannotConnect, err)
	}
	return PeerOf(conn, nil), host, nil
}

// isSuperseded reports whether a failure to connect means only that the parent no longer waits for this task. A starter
// program may fail after it has started its task, and the parent then starts another. By the time that the first one
// calls, the parent refuses its token, or has finished the start and removed the key's file.
func (g GuardArgs) isSuperseded(err error) bool {
	if errors.Is(err, dial.ErrUnexpected) {
		return true
	}
	_, err = os.Stat(g.keySource)
	return filepath.IsAbs(g.keySource) && errors.Is(err, fs.ErrNotExist)
}

// IsOnNamedHost reports whether there is a sign that this task runs on the host for which it was started. A task that
// takes its host's name from the scheduler needs none.
func (g GuardArgs) IsOnNamedHost() bool {
	_, name, _ := strings.Cut(g.token, "/")
	return name == "" || alloc.NewLocalHost().AnswersTo(name)
}

// keyText returns the job's key in the form that readKey takes.
func keyText(method msg.LaunchMethod) string { return hex.EncodeToString(method.Listen.Key) }

func (g GuardArgs) readKey() (key []byte, err error) {
	defer func() { _ = os.Unsetenv(keyVariable) }() // Ranks must not inherit the key.
	source := os.Stdin
	switch alloc.KeyChannel(g.keySource) {
	case alloc.KeyFromEnv:
		return hex.DecodeString(os.Getenv(keyVariable))
	case alloc.KeyFromStdin:
	default:
		if source, err = os.Open(g.keySource); err != nil {
			return nil, err
		}
		defer source.Close()
	}
	// An inherited stdin takes no deadline, so the only way out of a read that blocks is to exit.
	giveUp := time.AfterFunc(g.timeout, func() { os.Exit(exit.NotExecutable) })
	defer giveUp.Stop()
	key = make([]byte, dial.KeySize)
	_, err = io.ReadFull(hex.NewDecoder(source), key)
	return key, err
}

// execFromMemory replaces this process with a copy of its binary that is held in memory, and returns only if that
// fails. The staging directory will soon be removed, which a program that runs from NFS does not survive.
func execFromMemory() error {
	image, err := os.ReadFile(proc.Self)
	if err != nil {
		return err
	}
	fd, err := unix.MemfdCreate("rankrun", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "memory")
	defer file.Close()
	if _, err := file.Write(image); err != nil {
		return err
	}
	return syscall.Exec(fmt.Sprint("/proc/self/fd/", fd), os.Args, os.Environ())
}
