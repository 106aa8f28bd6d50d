package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// This file holds the daemon's running of one script or task.

// run starts the script or a task, and sees it to its end whether or not its starter stays.
func (d *daemon) run(j job, r request, k link) error {
	output, err := os.OpenFile(j.Output, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd, err := d.command(j, r)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = output, output
	if r.Capture {
		cmd.Stdout, cmd.Stderr = k, k
	} else if r.Starter == "blaunch" {
		cmd.Stdout = nil
	}
	var stdin io.WriteCloser
	if r.Stdin {
		if stdin, err = cmd.StdinPipe(); err != nil {
			return err
		}
	}
	if err := d.start(j, r, k, cmd); err != nil {
		return err
	}
	go relay(k, stdin, cmd.Process.Pid)
	_ = k.Encode(frame{End: true, Status: d.wait(j, cmd)})
	return nil
}

func (d *daemon) command(j job, r request) (*exec.Cmd, error) {
	info, err := os.Stat(home)
	if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	baseEnv := []string{"HOME=" + home, "LOGNAME=lab", "PATH=/bin:/usr/bin"}
	user := &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
	cmd := &exec.Cmd{
		Path:        root + "/become",
		Args:        append([]string{"become", j.ID}, r.Args...),
		Dir:         home,
		Env:         slices.Concat(baseEnv, j.Env, d.lineEnv(j, r.Line), r.Env),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Credential: user},
		WaitDelay:   200 * time.Millisecond, // A child in a session of its own may hold captured output open.
	}
	if r.Op == opScript {
		cmd.Dir = j.Dir
		cmd.Env = append(cmd.Env, j.ScriptEnv...)
	}
	return cmd, nil
}

func (d *daemon) lineEnv(j job, index int) []string {
	node := fmt.Sprint("PBS_NODENUM=", slices.Index(j.hosts(), d.host))
	cpus := j.Lines[index].CPUs
	return map[string][]string{
		torque:  {node, fmt.Sprint("PBS_VNODENUM=", index)},
		openPBS: {node, fmt.Sprint("NCPUS=", cpus), fmt.Sprint("OMP_NUM_THREADS=", cpus)},
	}[d.kind]
}

func (d *daemon) start(j job, r request, k link, cmd *exec.Cmd) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if j.is(closed) {
		return errors.New("the job is ending")
	}
	if r.Op == opTask {
		log, err := os.OpenFile(taskLog, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		defer log.Close()
		if _, err := fmt.Fprintln(log, r.Starter, d.host); err != nil {
			return err
		}
	}
	_ = k.Encode(frame{}) // The request is accepted before the start, or captured output might come first.
	if err := cmd.Start(); err != nil {
		return err
	}
	d.sessions[j.ID] = append(d.sessions[j.ID], cmd.Process.Pid)
	return nil
}

// relay passes a starter's signals and input on to its task.
func relay(k link, stdin io.WriteCloser, session int) {
	for {
		f, err := k.next()
		switch {
		case f.Signal != 0:
			kill(f.Signal, func(pid int) bool { return inSessions(pid, session) })
		case stdin != nil && (f.End || err != nil):
			_ = stdin.Close()
		case stdin != nil:
			_, _ = stdin.Write(f.Data)
		}
		if err != nil {
			return
		}
	}
}

// wait returns the process's status, and kills what it leaves in its session. During a deletion, delete does the
// killing, after the warning signals.
func (d *daemon) wait(j job, cmd *exec.Cmd) int {
	session := cmd.Process.Pid
	_ = cmd.Wait()
	if !j.is(deleted) {
		kill(unix.SIGKILL, func(pid int) bool { return inSessions(pid, session) })
		d.mu.Lock()
		d.sessions[j.ID] = slices.DeleteFunc(d.sessions[j.ID], func(s int) bool { return s == session })
		d.mu.Unlock()
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 256 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// become sets what os/exec cannot, and turns into the given task or else the job's script.
func become(l lab, args []string) error {
	j, err := runningJob(args[0])
	if err != nil {
		return err
	}
	args = args[1:]
	if len(args) == 0 {
		args = []string{j.path("script")}
	} else {
		unix.Umask(0o077)
		if sig, ok := map[string]os.Signal{torque: unix.SIGPIPE, openPBS: unix.SIGHUP}[l.kind]; ok {
			signal.Ignore(sig)
		}
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return exit{err, 254}
	}
	if j.AddressSpace > 0 { // prlimit sets the limit, since a Go program could not go on under a low one.
		path = "/usr/bin/prlimit"
		args = append([]string{"prlimit", fmt.Sprint("--as=", j.AddressSpace)}, args...)
	}
	err = unix.Exec(path, args, os.Environ())
	if errors.Is(err, unix.ENOEXEC) {
		err = unix.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), os.Environ())
	}
	return exit{err, 254}
}
