package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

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
		// If a directory of PATH hangs, each start looks again, where it holds up nothing else.
		_, err := hung.Within(time.Second, "PATH", func() (string, error) { return exec.LookPath(command[0]) })
		if err == nil || hung.Is(err) {
			return slices.Concat(command, s.Args), nil
		}
		tried = append(tried, command[0])
	}
	return nil, fmt.Errorf("the job names other hosts, but the remote shell %s was not found; install it, or name another with -launcher-exec", strings.Join(tried, " or "))
}

// The stages of a start, in order. The second is left out where the host has this build.
const (
	loggingIn = "logging in"
	sending   = "sending rankrun"
	starting  = "starting rankrun"
)

// shellCommand returns the remote shell's arguments. The user's come first, and ssh keeps the first value that it is given.
func shellCommand(way msg.LaunchMethod, host hostlist.Host) []string {
	argv := slices.Clone(way.Command)
	if filepath.Base(argv[0]) == "ssh" {
		argv = append(argv, "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout="+strconv.Itoa(max(1, int(way.Timeout.Seconds())-1)))
	}
	if host.User != "" {
		argv = append(argv, "-l", host.User)
	}
	if host.Port != 0 {
		argv = append(argv, "-p", strconv.Itoa(host.Port))
	}
	// The user's login shell may be csh or fish, so it is given one word to run.
	return append(argv, host.Name, "/bin/sh")
}

// SSHConnection reads SSH_CONNECTION, as the client's socket. It is zero if the text is not of that form.
func SSHConnection(text string) (c proc.Connection) {
	if f := strings.Fields(text); len(f) == 4 {
		near, errNear := netip.ParseAddrPort(net.JoinHostPort(f[0], f[1]))
		far, errFar := netip.ParseAddrPort(net.JoinHostPort(f[2], f[3]))
		if errNear == nil && errFar == nil {
			c = proc.Connection{Near: near, Far: far}
		}
	}
	return c
}

// A dialogue is the exchange with the script on one host.
type dialogue struct {
	*Starter
	way           msg.LaunchMethod
	target        msg.Target
	shell         *carrier
	stdin, stdout *os.File
	in            *bufio.Reader
	patience      *tree.IdleTimeout
	stage         string
	socket        proc.Connection
}

// logIn starts a guard through a remote shell.
func (s *Starter) logIn(way msg.LaunchMethod, target msg.Target) {
	s.logins <- struct{}{}
	defer func() { <-s.logins }()
	d := &dialogue{Starter: s, way: way, target: target, shell: newCarrier(), patience: tree.NewIdleTimeout(s.closing, way.Timeout)}
	defer d.patience.Stop()
	if err := d.open(); err != nil {
		s.hub.Report(&msg.NotReached{Host: target.Host, Reason: fmt.Sprintf("cannot start on %s: %v", target.Login.Name, err)})
		return
	}
	keep := context.AfterFunc(d.patience, func() { _ = errors.Join(d.stdin.SetDeadline(time.Now()), d.stdout.SetDeadline(time.Now())) })
	err := d.talk()
	if !keep() {
		err = context.Cause(d.patience)
	}
	if err != nil {
		if s.closing.Err() == nil {
			s.hub.Report(&msg.NotReached{Host: target.Host, Reason: d.explain(err)})
		}
		d.shell.kill()
		_ = errors.Join(d.stdin.Close(), d.stdout.Close())
		return
	}
	peer := tree.Peer{Conn: tree.NewLink(d.in, d.stdin), Explain: d.shell.explain}
	if d.socket.Near.IsValid() && d.socket.Exists() { // not so behind a jump host
		peer.IsReachable = d.socket.IsReachable
	}
	s.attach(target.Host, d.shell, peer)
}

// open starts the remote shell in a session of its own: it cannot prompt, and Ctrl-C does not cut the link.
func (d *dialogue) open() error {
	path, err := exec.LookPath(d.way.Command[0])
	if err != nil {
		return err
	}
	var pipes [3]proc.Channel
	for i, open := range []func() (proc.Channel, error){proc.PipeTo, proc.PipeFrom, func() (proc.Channel, error) { return d.shell.overhear(nil) }} {
		if pipes[i], err = open(); err != nil {
			return err
		}
		defer pipes[i].CloseTheirs()
	}
	d.stdin, d.stdout, d.in = pipes[0].Ours, pipes[1].Ours, bufio.NewReader(pipes[1].Ours)
	return d.run(d.shell, path, shellCommand(d.way, d.target.Login), &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{pipes[0].Theirs, pipes[1].Theirs, pipes[2].Theirs},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	})
}

func (d *dialogue) enter(stage string) {
	d.stage = stage
	d.hub.Report(&msg.StartProgress{Host: d.target.Host, Stage: stage})
	d.patience.Reset()
}

func (d *dialogue) talk() error {
	d.enter(loggingIn)
	info, err := os.Stat(proc.Self)
	if err != nil {
		return refusal{err}
	}
	text := script{d.way.Self, d.build(), info.Size()}.text(argv(GuardRole, d.job, d.target.Host))
	_, _ = io.WriteString(d.stdin, text) // if the shell has ended, its words say why
	for {
		line, err := d.in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			d.shell.said.add(line)
			return err
		}
		ends, isShell := strings.CutPrefix(string(line), saysShell)
		machine, wantsBinary := strings.CutPrefix(string(line), saysSend)
		switch {
		case string(line) == tree.Greeting:
			return nil
		case isShell:
			d.socket = SSHConnection(ends)
			d.enter(starting)
		case wantsBinary:
			if err := d.sendBinary(strings.TrimSpace(machine)); err != nil {
				return err
			}
		default: // from the user's start-up files
			d.shell.said.add(line)
		}
	}
}

// A refusal is a reason that needs no advice about the remote shell.
type refusal struct{ error }

func (d *dialogue) sendBinary(machine string) error {
	d.enter(sending)
	if own := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]; machine != own {
		return refusal{fmt.Errorf("it is a machine of type %.20s, and this rankrun is built for %s", machine, own)}
	}
	self, err := os.Open(proc.Self)
	if err != nil {
		return refusal{err}
	}
	defer self.Close()
	for err == nil {
		d.patience.Reset() // a slow link is no fault while bytes move
		_, err = io.CopyN(d.stdin, self, 256<<10)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	d.enter(starting)
	return nil
}

func (d *dialogue) explain(err error) string {
	host := d.target.Login
	headline := fmt.Sprintf("cannot start on %s, while %s: ", host.Name, d.stage)
	if _, ok := errors.AsType[refusal](err); ok {
		return headline + err.Error()
	}
	shell, said := filepath.Base(d.way.Command[0]), d.shell.lastWords()
	cause, advice := shell+" closed the connection", ""
	if d.stage == loggingIn {
		login := strings.TrimPrefix(host.User+"@"+host.Name, "@")
		advice = fmt.Sprintf("\nCheck that `%s %s true` works from this host without asking anything.", strings.Join(d.way.Command, " "), login)
	}
	if d.shell.endsWithin(200 * time.Millisecond) {
		if cause = shell + " " + proc.Describe(d.shell.status); d.shell.status == 0 {
			advice = "\nThe remote shell must pass its stdin on; leave out any option such as -n."
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		cause = "no answer through " + shell + " in " + words.Duration(d.way.Timeout)
		advice += "\nIf the host is only slow, raise --start-timeout."
	}
	return headline + cause + said + advice
}
