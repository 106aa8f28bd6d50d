package main

import (
	"errors"
	"log"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// This file holds a host's daemon: its requests, and how it signals a job.

// A daemon starts and signals the processes of one host.
type daemon struct {
	lab
	host     string
	mu       sync.Mutex
	sessions map[string][]int // by job
}

func serve(l lab, _ []string) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	unix.Umask(0o111) // The user must be able to connect as soon as the socket exists.
	listener, err := net.Listen("unix", socket(host))
	unix.Umask(0o022)
	d := &daemon{lab: l, host: host, sessions: map[string][]int{}}
	for err == nil {
		var c net.Conn
		if c, err = listener.Accept(); err == nil {
			go d.answer(newLink(c))
		}
	}
	return err
}

func (d *daemon) answer(k link) {
	defer k.Close()
	if err := d.handle(k); err != nil {
		log.Print(err)
		_ = k.Encode(frame{Refusal: err.Error()})
	}
}

func (d *daemon) handle(k link) error {
	var r request
	if err := k.Decode(&r); err != nil {
		return err
	}
	j, err := runningJob(r.Job)
	if r.Op == opSignal && j.is(done) { // An earlier signal of the same command may have ended the job.
		return k.Encode(frame{})
	} else if err != nil {
		return err
	}
	switch r.Op {
	case opScript:
		err := d.run(j, r, k)
		if j.is(deleted) {
			return err
		}
		return errors.Join(err, finish(j))
	case opTask:
		return d.run(j, r, k)
	case opDelete:
		return errors.Join(j.mark(deleted), k.Encode(frame{}), d.delete(j))
	default:
		d.signal(j, r.Signal)
		return k.Encode(frame{})
	}
}

// delete sends the warning signals that this scheduler would, and then kills the job.
func (d *daemon) delete(j job) (err error) {
	send := func(hosts []string, sig syscall.Signal, pause time.Duration) {
		err = errors.Join(err, broadcast(j, hosts, sig))
		time.Sleep(pause)
	}
	switch d.kind {
	case torque: // The other hosts are killed at once, and before the first is told.
		send(j.hosts()[1:], unix.SIGTERM, 0)
		send(j.hosts()[1:], unix.SIGKILL, 40*time.Millisecond)
		send(j.hosts()[:1], unix.SIGTERM, 150*time.Millisecond)
	case flux:
		send(j.hosts()[:1], unix.SIGTERM, 2*time.Second)
	case openPBS:
		send(j.hosts()[:1], unix.SIGTERM, 5*time.Second)
	case lsf:
		send(j.hosts(), unix.SIGINT, time.Second)
		send(j.hosts(), unix.SIGTERM, time.Second)
	}
	return errors.Join(err, finish(j))
}

func finish(j job) error {
	return errors.Join(j.mark(closed), broadcast(j, j.hosts(), unix.SIGKILL), j.mark(done))
}

func broadcast(j job, hosts []string, sig syscall.Signal) (err error) {
	for _, host := range hosts {
		err = errors.Join(err, ask(host, request{Op: opSignal, Job: j.ID, Signal: sig}))
	}
	return err
}

// signal reaches the job's sessions. Only bkill also finds processes that have left them.
func (d *daemon) signal(j job, sig syscall.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	byEnvironment := d.kind == lsf && j.is(deleted)
	kill(sig, func(pid int) bool { return inSessions(pid, d.sessions[j.ID]...) || byEnvironment && hasJobID(pid, j) })
}

func inSessions(pid int, sessions ...int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && slices.Contains(sessions, session)
}

// hasJobID reports whether a process of this host has the job's LSB_JOBID. It compares UTS namespaces, because
// a lab's hosts may see each other's processes.
func hasJobID(pid int, j job) bool {
	dir := "/proc/" + strconv.Itoa(pid)
	env, _ := os.ReadFile(dir + "/environ")
	theirs, _ := os.Readlink(dir + "/ns/uts")
	ours, _ := os.Readlink("/proc/self/ns/uts")
	return theirs == ours && slices.Contains(strings.Split(string(env), "\x00"), "LSB_JOBID="+j.ID)
}

// kill signals the chosen processes. For SIGKILL it scans again until it finds no new one, since they may be forking.
func kill(sig syscall.Signal, chosen func(pid int) bool) {
	seen := map[int]bool{}
	for again := true; again; {
		again = false
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && !seen[pid] && chosen(pid) {
				seen[pid] = true
				again = sig == unix.SIGKILL
				_ = unix.Kill(pid, sig)
			}
		}
	}
}
