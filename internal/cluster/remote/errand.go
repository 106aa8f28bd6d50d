package remote

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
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
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// An GuardArgs is what a guard that a scheduler starts is told on its command line. Anyone can read that, so it holds no secret.
type GuardArgs struct {
	Job string

	build     string
	ticket    string // if it ends in a slash, the name of the task's host follows
	keyFile   string // fromStdin, fromEnv or a path
	patience  time.Duration
	addresses []netip.AddrPort
}

// args has no empty word, which would hang Torque's pbsdsh.
func (e GuardArgs) args() []string {
	args := []string{ConnectingGuardRole, e.Job, "build=" + e.build, e.ticket, e.keyFile, e.patience.String()}
	for _, address := range e.addresses {
		args = append(args, address.String())
	}
	return args
}

// ParseGuardArgs reads the arguments that follow CallerRole.
func ParseGuardArgs(args []string) (e GuardArgs, err error) {
	if len(args) < 6 {
		return e, errors.New("too few arguments")
	}
	e = GuardArgs{Job: args[0], build: strings.TrimPrefix(args[1], "build="), ticket: args[2], keyFile: args[3]}
	e.patience, err = time.ParseDuration(args[4])
	for _, arg := range args[5:] {
		address, errAddress := netip.ParseAddrPort(arg)
		e.addresses, err = append(e.addresses, address), errors.Join(err, errAddress)
	}
	return e, err
}

// Connect calls the parent, and returns the link and this host's number. Where a
// further attempt may mend the failure, it prints nothing into the job's output.
func (e GuardArgs) Connect() (tree.Peer, int, error) {
	if e.build != Build() {
		return tree.Peer{}, 0, &exit.Error{Status: exit.NotFound}
	}
	if self, _ := os.Executable(); filepath.Base(self) == copyName {
		return tree.Peer{}, 0, fmt.Errorf("cannot run a copy of rankrun from memory: %w; install it on every host", runFromMemory())
	}
	key, err := e.readKey()
	if err != nil {
		return tree.Peer{}, 0, &exit.Error{Status: exit.NotExecutable}
	}
	if strings.HasSuffix(e.ticket, "/") {
		e.ticket += alloc.TaskHost(os.Getenv)
	}
	patience := tree.NewIdleTimeout(context.Background(), e.patience)
	defer patience.Stop()
	conn, host, err := dial.Connect(patience, key, e.addresses, e.ticket)
	if err != nil {
		hostname, _ := os.Hostname() // the rest still says much
		return tree.Peer{}, 0, fmt.Errorf("%s %s: %w", hostname, cannotCall, err)
	}
	return PeerOf(conn, nil), host, nil
}

const keyVariable = "RANKRUN_KEY"

const cannotCall = "cannot call back"

func (e GuardArgs) readKey() (key []byte, err error) {
	defer func() { _ = os.Unsetenv(keyVariable) }() // ranks have no use for it
	if e.keyFile == string(alloc.KeyFromEnv) {
		return hex.DecodeString(os.Getenv(keyVariable))
	}
	source := os.Stdin
	if e.keyFile != string(alloc.KeyFromStdin) {
		if source, err = os.Open(e.keyFile); err != nil {
			return nil, err
		}
		defer source.Close()
	}
	giveUp := time.AfterFunc(e.patience, func() { os.Exit(exit.NotExecutable) }) // a stdin that is not ours takes no deadline
	defer giveUp.Stop()
	key = make([]byte, dial.KeySize)
	_, err = io.ReadFull(hex.NewDecoder(source), key)
	return key, err
}

// runFromMemory replaces this process. Its file will soon be removed, which a program on NFS does not survive.
func runFromMemory() error {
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
