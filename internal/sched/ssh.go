package sched

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/tree"
	"github.com/rankrun/rankrun/internal/words"
)

// A Shell is how to run a command on another host.
type Shell struct {
	Commands [][]string // the first whose program is found is used
	Args     []string
	Timeout  time.Duration // for each stage of a start
}

// A Stage is how far the start of a remote agent has come.
type Stage string

// The stages, in order. The second is left out where the host has this build.
const (
	LoggingIn Stage = "logging in"
	Sending   Stage = "sending rankrun"
	Starting  Stage = "starting rankrun"
)

// A Remote starts agents through a remote shell. It is safe for concurrent use.
type Remote struct {
	reaper  *proc.Reaper
	timeout time.Duration
	path    string
	argv    []string
	script  script
}

// NewRemote finds the remote shell.
func NewRemote(reaper *proc.Reaper, shell Shell) (*Remote, error) {
	info, err := os.Stat(proc.Self)
	if err != nil {
		return nil, err
	}
	self, _ := os.Executable() // with no path, rankrun is sent
	var tried []string
	for _, command := range shell.Commands {
		if path, err := exec.LookPath(command[0]); err == nil {
			return &Remote{reaper, shell.Timeout, path, slices.Concat(command, shell.Args), script{self, Build(), info.Size()}}, nil
		}
		tried = append(tried, command[0])
	}
	return nil, fmt.Errorf("the job names other hosts, but the remote shell %s was not found; install it, or name another with -launcher-exec", strings.Join(tried, " or "))
}

// command returns the remote shell's arguments. The user's come first, and ssh keeps the first value that it is given.
func (r *Remote) command(host hostlist.Host) []string {
	argv := slices.Clone(r.argv)
	if filepath.Base(argv[0]) == "ssh" {
		argv = append(argv, "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout="+strconv.Itoa(max(1, int(r.timeout.Seconds())-1)))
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

// Start logs in to host and starts its agent, telling progress of each stage.
func (r *Remote) Start(ctx context.Context, host hostlist.Host, job string, number int, progress func(Stage)) (*Carrier, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c, stdout, err := r.run(host)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s for %s: %w", r.path, host.Name, err)
	}
	defer context.AfterFunc(ctx, func() { c.Kill(); _ = stdout.Close() })()
	d := &dialogue{Remote: r, in: bufio.NewReader(stdout), stdin: c.Out, stdout: stdout, progress: progress, noise: c.said}
	if err := d.run(Argv(GuardRole, job, number)); err != nil {
		err = d.explain(err, host, c)
		c.Kill()
		select {
		case <-c.Ended():
		case <-time.After(time.Second):
		}
		return nil, err
	}
	_ = errors.Join(stdout.SetDeadline(time.Time{}), c.Out.SetDeadline(time.Time{})) // a broken link shows at its first use
	c.In = d.in
	return c, nil
}

// run starts the remote shell in a session of its own: it cannot prompt, and Ctrl-C does not cut the link.
func (r *Remote) run(host hostlist.Host) (*Carrier, *os.File, error) {
	var pipes [3]proc.Channel
	for i, open := range []func() (proc.Channel, error){proc.PipeTo, proc.PipeFrom, proc.PipeFrom} {
		var err error
		if pipes[i], err = open(); err != nil {
			return nil, nil, err
		}
		defer pipes[i].CloseTheirs()
	}
	c := newCarrier()
	c.Out, c.said = pipes[0].Ours, &tail{closed: make(chan struct{})}
	go func() {
		_, _ = io.Copy(c.said, pipes[2].Ours)
		close(c.said.closed)
	}()
	var err error
	c.Pid, err = r.reaper.Start(r.path, r.command(host), &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{pipes[0].Theirs, pipes[1].Theirs, pipes[2].Theirs},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	}, c.watch)
	return c, pipes[1].Ours, err
}

// LastWords returns what a remote shell has written to stderr, as lines to add
// to a message. It gives a shell that is ending a moment to do so.
func (c *Carrier) LastWords() string {
	if c.said == nil {
		return ""
	}
	select {
	case <-c.said.closed:
	case <-time.After(300 * time.Millisecond):
	}
	var text strings.Builder
	for _, line := range c.said.lines() {
		text.WriteString("\n| " + strings.TrimPrefix(line, "rankrun: "))
	}
	return text.String()
}

// A dialogue is the exchange with the script on one host.
type dialogue struct {
	*Remote
	in            *bufio.Reader
	stdin, stdout *os.File
	noise         io.Writer // takes what the user's start-up files print
	progress      func(Stage)
	stage         Stage
}

func (d *dialogue) enter(stage Stage) {
	d.stage = stage
	d.progress(stage)
	d.extend()
}

func (d *dialogue) extend() {
	deadline := time.Now().Add(d.timeout)
	_ = errors.Join(d.stdin.SetDeadline(deadline), d.stdout.SetDeadline(deadline)) // a closed pipe shows at its next use
}

func (d *dialogue) run(guard []string) error {
	d.enter(LoggingIn)
	_, _ = io.WriteString(d.stdin, d.script.text(guard)) // if the shell has ended, its words say why
	for {
		line, err := d.in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			_, _ = d.noise.Write(line)
			return err
		}
		machine, wantsBinary := strings.CutPrefix(string(line), saysSend)
		switch {
		case string(line) == tree.Greeting:
			return nil
		case string(line) == saysShell:
			d.enter(Starting)
		case wantsBinary:
			if err := d.sendBinary(strings.TrimSpace(machine)); err != nil {
				return err
			}
		default:
			_, _ = d.noise.Write(line)
		}
	}
}

// A refusal is a reason that needs no advice about the remote shell.
type refusal struct{ error }

func (d *dialogue) sendBinary(machine string) error {
	d.enter(Sending)
	if own := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]; machine != own {
		return refusal{fmt.Errorf("it is a machine of type %.20s, and this rankrun is built for %s", machine, own)}
	}
	self, err := os.Open(proc.Self)
	if err != nil {
		return refusal{err}
	}
	defer self.Close()
	for err == nil {
		d.extend() // a slow link is no fault while bytes move
		_, err = io.CopyN(d.stdin, self, 256<<10)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	d.enter(Starting)
	return nil
}

func (d *dialogue) explain(err error, host hostlist.Host, c *Carrier) error {
	headline := fmt.Sprintf("cannot start on %s, while %s: ", host.Name, d.stage)
	if _, ok := errors.AsType[refusal](err); ok {
		return fmt.Errorf("%s%w", headline, err)
	}
	shell, said := filepath.Base(d.argv[0]), c.LastWords()
	cause, advice := shell+" closed the connection", ""
	select {
	case <-c.Ended():
		cause = shell + " " + proc.Describe(c.status)
	case <-time.After(200 * time.Millisecond):
	}
	if d.stage == LoggingIn {
		login := strings.TrimPrefix(host.User+"@"+host.Name, "@")
		advice = fmt.Sprintf("\nCheck that `%s %s true` works from this host without asking anything.", strings.Join(d.argv, " "), login)
	}
	if status, ended := c.Status(); ended && status == 0 {
		advice = "\nThe remote shell must pass its stdin on; leave out any option such as -n."
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		cause = "no answer through " + shell + " in " + words.Duration(d.timeout)
		advice += "\nIf the host is only slow, raise --start-timeout."
	}
	return errors.New(headline + cause + said + advice)
}
