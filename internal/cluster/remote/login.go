package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file starts one guard through a remote shell, and explains why if that fails.

// The stages of a start, in order and in the words that the user sees. The timeout applies to each by itself.
const (
	stageLoggingIn = "logging in"
	stageSending   = "sending rankrun" // left out where the host has this build
	stageStarting  = "starting rankrun"
)

// A login is the exchange with guardScript on one host.
type login struct {
	starter *Starter
	method  msg.LaunchMethod
	target  msg.Target
	timeout *tree.IdleTimeout
	stage   string

	shell  *child
	stdin  *os.File        // our end of the shell's
	stdout *os.File        // likewise
	reader *bufio.Reader   // of stdout; it passes to the link with what it has read ahead
	socket proc.Connection // of ssh, if the host has reported it
}

// A notShellError is a failure that the remote shell is not to blame for, and so needs no advice about it.
type notShellError struct{ error }

// logIn starts a guard through a remote shell. All logins may lead through one jump host, whose sshd drops some when
// more than ten begin at once. So the launcher repeats such a login, after a pause that spreads them out.
func (s *Starter) logIn(method msg.LaunchMethod, target msg.Target) {
	const maxRepeats, firstPause = 5, 250 * time.Millisecond
	s.logins <- struct{}{}
	defer func() { <-s.logins }()
	for repeats := 0; s.tryLogin(method, target, s.isLauncher && repeats < maxRepeats); repeats++ {
		select {
		case <-time.After(rand.N(firstPause << repeats)):
		case <-s.releasing.Done():
			return
		}
	}
}

// tryLogin attaches the host or reports it as not reached, unless it returns that the login is to be repeated.
func (s *Starter) tryLogin(method msg.LaunchMethod, target msg.Target, mayRepeat bool) (repeat bool) {
	timeout := tree.NewIdleTimeout(s.releasing, method.Timeout)
	defer timeout.Stop()
	l := &login{starter: s, method: method, target: target, timeout: timeout, shell: newChild()}
	if err := l.startShell(); err != nil {
		reason := fmt.Sprintf("cannot start on %s: %v", target.Login.Name, err)
		s.hub.Report(&msg.NotReached{Host: target.Host, Reason: reason})
		return false
	}
	if err := l.startGuardInTime(); err != nil {
		repeat = mayRepeat && l.stage == stageLoggingIn && l.timeout.Err() == nil && wasDropped(l.shell.lastOutput())
		if !repeat && s.releasing.Err() == nil {
			s.hub.Report(&msg.NotReached{Host: target.Host, Reason: l.explain(err)})
		}
		l.shell.kill()
		l.stdin.Close()
		l.stdout.Close()
		return repeat
	}
	peer := tree.Peer{Conn: tree.NewLink(l.reader, l.stdin), Explain: l.shell.explainLoss}
	// The state of ssh's socket tells a silent host from one that is out of reach. Behind a jump host, the socket that
	// the host reports is not on this machine.
	if l.socket.Near.IsValid() && l.socket.Exists() {
		peer.IsReachable = l.socket.IsReachable
	}
	s.attach(target.Host, l.shell, peer)
	return false
}

// wasDropped reports whether ssh says that a server has hung up before it could even begin to log in. A jump host that
// cannot reach the next one does that too, but gives its reason.
func wasDropped(output string) bool {
	return (strings.Contains(output, "exchange_identification") || strings.Contains(output, "MaxStartups")) &&
		!strings.Contains(output, "open failed")
}

// startShell starts the remote shell in a session of its own, so that it cannot prompt for a password, and Ctrl-C does
// not cut the link.
func (l *login) startShell() error {
	path, err := exec.LookPath(l.method.Command[0])
	if err != nil {
		return err
	}
	stdin, err := proc.PipeTo()
	if err != nil {
		return err
	}
	defer stdin.CloseTheirs()
	stdout, err := proc.PipeFrom()
	if err != nil {
		return err
	}
	defer stdout.CloseTheirs()
	stderr, err := l.shell.captureOutput(nil)
	if err != nil {
		return err
	}
	defer stderr.CloseTheirs()
	l.stdin, l.stdout = stdin.Ours, stdout.Ours
	l.reader = bufio.NewReader(l.stdout)
	argv := loginCommand(l.method.Command, l.method.Timeout, l.target.Login)
	return l.starter.startChild(l.shell, path, argv, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{stdin.Theirs, stdout.Theirs, stderr.Theirs},
		Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	})
}

// startGuardInTime interrupts startGuard at the timeout. The pipes are of no use after that, so the start has then
// failed even if the guard has just answered.
func (l *login) startGuardInTime() error {
	cancelInterrupt := context.AfterFunc(l.timeout, func() {
		_ = errors.Join(l.stdin.SetDeadline(time.Now()), l.stdout.SetDeadline(time.Now()))
	})
	err := l.startGuard()
	if !cancelInterrupt() {
		return context.Cause(l.timeout)
	}
	return err
}

// startGuard sends the script, and follows its output until the guard's greeting.
func (l *login) startGuard() error {
	l.enter(stageLoggingIn)
	self, err := os.Open(proc.Self)
	if err != nil {
		return notShellError{err}
	}
	defer self.Close()
	program, size, err := loadedPart(self)
	if err != nil {
		return notShellError{err}
	}
	args := roleArgs(GuardRole, l.starter.job, l.target.Host)
	// A failure to write means that the shell has ended. The read below then fails too, after any last output.
	_, _ = io.WriteString(l.stdin, guardScript(l.method.Self, l.starter.build(), size, args))
	for {
		line, err := l.reader.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			l.shell.output.add(line)
			return err
		}
		connection, shellHasStarted := strings.CutPrefix(string(line), shellStartedLine)
		machine, wantsBinary := strings.CutPrefix(string(line), sendBinaryLine)
		switch {
		case string(line) == tree.Greeting:
			return nil
		case shellHasStarted:
			l.socket = SSHConnection(connection)
			l.enter(stageStarting)
		case wantsBinary:
			if err := l.sendBinary(program, strings.TrimSpace(machine)); err != nil {
				return err
			}
		default: // The user's start-up files have printed this. It may explain a later failure.
			l.shell.output.add(line)
		}
	}
}

func (l *login) enter(stage string) {
	l.stage = stage
	l.starter.hub.Report(&msg.StartProgress{Host: l.target.Host, Stage: stage})
	l.timeout.Reset()
}

func (l *login) sendBinary(program io.Reader, machine string) (err error) {
	l.enter(stageSending)
	if own := ownMachineType(); machine != own {
		err := fmt.Errorf("it is a machine of type %.20s, and this rankrun is built for %s", machine, own)
		return notShellError{err}
	}
	for err == nil {
		l.timeout.Reset() // A slow network is no fault as long as bytes move.
		_, err = io.CopyN(l.stdin, program, 256<<10)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	l.enter(stageStarting)
	return nil
}

// ownMachineType returns what `uname -m` prints on a machine that can run this binary.
func ownMachineType() string {
	switch runtime.GOARCH {
	case "amd64":
		return "x86_64"
	case "arm64":
		return "aarch64"
	}
	return ""
}

// explain returns the reason for a failed start: the stage, the cause, the shell's own words, and advice.
func (l *login) explain(err error) string {
	host := l.target.Login
	headline := fmt.Sprintf("cannot start on %s, while %s: ", host.Name, l.stage)
	if _, ok := errors.AsType[notShellError](err); ok {
		return headline + err.Error()
	}
	output := l.shell.lastOutput()
	shell := filepath.Base(l.method.Command[0])
	cause := shell + " closed the connection"
	advice := ""
	if l.stage == stageLoggingIn {
		advice = fmt.Sprintf("\nCheck that `%s %s true` works from this host without asking anything.",
			strings.Join(l.method.Command, " "), strings.TrimPrefix(host.User+"@"+host.Name, "@"))
	}
	if l.shell.endsWithin(200 * time.Millisecond) {
		cause = shell + " " + exit.Describe(l.shell.status)
		if l.shell.status == 0 { // /bin/sh has read an empty script.
			advice = "\nThe remote shell must pass its stdin on; leave out any option such as -n."
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		cause = "no answer through " + shell + " in " + words.Duration(l.method.Timeout)
		advice += "\nIf the host is only slow, raise --start-timeout."
	}
	return headline + cause + output + advice
}
