package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// This file imitates the pbsdsh of Torque and of OpenPBS.

// Each of these files makes the next pbsdsh on Torque fail, and is then gone.
const (
	loseConnection     = root + "/lose-connection"      // before it has asked for its task
	loseConnectionLate = root + "/lose-connection-late" // after that, and the task is slow to start
)

func pbsJob() (job, error) {
	if os.Getenv("PBS_ENVIRONMENT") == "" {
		return job{}, errors.New("not executing under PBS")
	}
	j, err := runningJob(os.Getenv("PBS_JOBID"))
	if err != nil || !slices.Contains(j.Env, "PBS_JOBCOOKIE="+os.Getenv("PBS_JOBCOOKIE")) {
		return j, errors.New("tm_init failed, rc = TM_EBADENVIRONMENT")
	}
	return j, nil
}

func pbsdsh(l lab, args []string) error {
	spec := map[string]string{torque: "n:h:oue:E", openPBS: "n:h:o"}[l.kind]
	o, command, err := getopt(args, spec, l.kind == openPBS)
	if err != nil || len(command) == 0 {
		return cmp.Or(err, errors.New("no program given"))
	}
	j, err := pbsJob()
	if err != nil {
		return err
	}
	lines, err := targets(l, j, o)
	if err != nil {
		return err
	}
	r := request{Op: opTask, Job: j.ID, Starter: "pbsdsh", Args: command, Env: variables(o['e'])}
	if o.has('E') {
		r.Env = append(os.Environ(), r.Env...)
	}
	if l.kind == openPBS {
		return spawnTasks(j, r, lines, os.Stdout, !o.has('o'))
	}
	if host, _ := os.Hostname(); host != j.Lines[0].Host || slices.Contains(command, "") {
		time.Sleep(1<<63 - 1) // Torque's pbsdsh hangs on any other host than the first, and on an empty argument.
	}
	lost := exit{errors.New("Event poll failed, error TM_ENOTCONNECTED"), 2} //nolint:staticcheck // Torque's words
	if os.Remove(loseConnection) == nil {
		return lost
	}
	if os.Remove(loseConnectionLate) == nil {
		r.Args = append([]string{"/bin/sh", "-c", `sleep 0.3; exec "$@"`, "sh"}, r.Args...)
		return cmp.Or(spawnTasks(j, r, lines, os.Stderr, false), error(lost))
	}
	r.Capture = o.has('o')
	return spawnTasks(j, r, lines, os.Stderr, true)
}

// targets returns the lines of the original node file that get a task.
func targets(l lab, j job, o options) (lines []int, err error) {
	for i, line := range j.Lines {
		if !o.has('u') || o.has('h') || i == 0 || line.Host != j.Lines[i-1].Host {
			lines = append(lines, i)
		}
	}
	var index int
	switch {
	case o.has('h'): // The real ones find the host in the caller's node file, and use that index on their own list.
		text, _ := os.ReadFile(os.Getenv("PBS_NODEFILE"))
		hosts := strings.Fields(string(text))
		index = slices.Index(hosts, o.last('h'))
		if index < 0 || l.kind == torque && len(hosts) < len(lines) {
			return nil, fmt.Errorf("%s not found", o.last('h'))
		}
	case o.has('n'):
		if index, err = strconv.Atoi(o.last('n')); err != nil || index < 0 {
			return nil, fmt.Errorf("bad node index %q", o.last('n'))
		}
	default:
		return lines, nil
	}
	if index >= len(lines) && l.kind == torque {
		return nil, fmt.Errorf("only %d nodes available", len(lines))
	}
	return []int{lines[index%len(lines)]}, nil
}

// spawnTasks starts a task for each line. The tasks' statuses are only printed, and only if not 0.
func spawnTasks(j job, r request, lines []int, report *os.File, wait bool) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	ended := make(chan error, len(lines))
	names := map[string]link{}
	for i, line := range lines {
		r.Line = line
		k, err := connect(j.Lines[line].Host, r)
		if err != nil {
			fmt.Fprintln(os.Stderr, "pbsdsh: error on spawn:", err)
		} else if wait {
			name := strconv.Itoa(line)
			if report == os.Stdout { // OpenPBS
				name = fmt.Sprintf("0x%08X", i)
			}
			names[name] = k
			go func() { ended <- watch(k, name, report) }()
		}
	}
	for range len(names) {
		select {
		case err := <-ended:
			if err != nil {
				return exit{err, 2}
			}
		case sig := <-signals:
			for name, k := range names {
				if k.Encode(frame{Signal: sig.(syscall.Signal)}) == nil {
					_, _ = fmt.Fprintf(report, "pbsdsh: killing task %s signal %d\n", name, sig)
				}
			}
			return exit{nil, 1}
		}
	}
	return nil
}

// watch copies a task's output until it ends, and reports a status other than 0.
func watch(k link, name string, report *os.File) error {
	status, err := k.wait(os.Stdout)
	if status != 0 {
		_, _ = fmt.Fprintf(report, "pbsdsh: task %s exit status %d\n", name, status)
	}
	return err
}
