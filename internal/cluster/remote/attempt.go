package remote

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file runs a scheduler's starter program once, and waits for its tasks to connect.

// An attempt is one run of a starter program. Each of its hosts is pending until it has connected or failed. Those
// two can race, and the listener decides: a host fails only if its token can still be withdrawn.
type attempt struct {
	*taskStart
	timeout     *tree.IdleTimeout // each connection renews it
	process     *child
	tokenPrefix string        // keeps a late task of an earlier attempt from being taken for one of this
	changed     chan struct{} // holds a value if pending has shrunk

	mu      sync.Mutex
	pending map[string]msg.Target // by host name
	failed  []msg.Target
}

func (t *taskStart) newAttempt(timeout *tree.IdleTimeout) *attempt {
	t.starter.mu.Lock()
	defer t.starter.mu.Unlock()
	t.starter.attempts++
	return &attempt{
		taskStart:   t,
		timeout:     timeout,
		process:     newChild(),
		tokenPrefix: fmt.Sprint(t.starter.attempts, "/"),
		changed:     make(chan struct{}, 1),
		pending:     map[string]msg.Target{},
	}
}

// begin expects the targets' connections, and runs the starter program.
func (a *attempt) begin(d delivery, targets []msg.Target) error {
	guard, err := a.guardCommand(d, targets)
	if err != nil {
		return err
	}
	for _, target := range targets {
		a.pending[target.Login.Name] = target
	}
	for _, target := range targets {
		a.listener.Expect(a.tokenPrefix+target.Login.Name, target.Host, func(conn dial.Conn) {
			a.starter.hub.Attach(target.Host, PeerOf(conn, a.process.explainLoss))
			a.timeout.Reset()
			a.resolve(target.Login.Name, connected)
		})
	}
	task := append([]string{"/bin/sh", "-c", taskScript, "rankrun"}, guard...)
	if a.scheduler.ThroughShell {
		task = []string{"exec " + quote(task...)}
	}
	return a.startProcess(slices.Concat(a.scheduler.Command(a.method.Command, targets), task))
}

// guardCommand returns the guard's program and arguments. It writes the files that the delivery needs.
func (a *attempt) guardCommand(d delivery, targets []msg.Target) (argv []string, err error) {
	args := GuardArgs{
		Job:       a.starter.job,
		build:     a.starter.build(),
		token:     a.tokenPrefix,
		keySource: string(a.scheduler.KeyChannel),
		timeout:   a.method.Timeout * 2 / 3, // The guard gives up before we do, so that the user gets its reason.
		addresses: a.listener.Addresses(),
	}
	if a.scheduler.Shared == nil {
		args.token += targets[0].Login.Name
	}
	if d.staging != nil {
		if args.keySource, err = d.staging.key(); err != nil {
			return nil, err
		}
	}
	program := a.method.Self
	if d.copyProgram {
		if program, err = d.staging.program(); err != nil {
			return nil, err
		}
	}
	return append([]string{program}, args.args()...), nil
}

// startProcess runs the starter program in a session of its own, since a signal from the terminal would make it kill
// its tasks.
func (a *attempt) startProcess(argv []string) error {
	stdin, err := proc.PipeTo()
	if err != nil {
		return err
	}
	defer stdin.CloseTheirs()
	env := os.Environ()
	if a.scheduler.Environ != nil {
		env = a.scheduler.Environ(env)
	}
	for _, entry := range a.method.Env {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(own string) bool { return strings.HasPrefix(own, name+"=") }), entry)
	}
	switch a.scheduler.KeyChannel {
	case alloc.KeyFromStdin:
		_, _ = stdin.Ours.WriteString(keyText(a.method) + "\n") // The pipe is new, so this neither fails nor blocks.
	case alloc.KeyFromEnv:
		env = append(env, keyVariable+"="+keyText(a.method))
	}
	_ = stdin.Ours.Close()
	output, err := a.process.captureOutput(a.onOutput)
	if err != nil {
		return err
	}
	defer output.CloseTheirs()
	a.process.unkillable = a.scheduler.KillEndsJob
	return a.starter.startChild(a.process, argv[0], argv, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{stdin.Theirs, output.Theirs, output.Theirs},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
}

// onOutput takes a line from the starter program. One that serves many hosts goes on running when a task fails, so
// its output is the only news of that.
func (a *attempt) onOutput(line string) (keep bool) {
	if shared := a.scheduler.Shared; shared != nil {
		for _, name := range shared.FailedHosts(line) {
			a.giveUpOn(name)
		}
	}
	return !slices.ContainsFunc(a.scheduler.Noise, func(noise string) bool { return strings.Contains(line, noise) })
}

// giveUpOn stops expecting a host, unless it has just connected.
func (a *attempt) giveUpOn(name string) {
	if a.listener.Forget(a.tokenPrefix + name) {
		a.resolve(name, failed)
	}
}

// An outcome is how a host has left the pending state.
type outcome int

const (
	connected outcome = iota
	failed
)

func (a *attempt) resolve(name string, how outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if how == failed {
		a.failed = append(a.failed, a.pending[name])
	}
	delete(a.pending, name)
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

func (a *attempt) pendingNames() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.pending))
}

func (a *attempt) anyPending() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.pending) > 0
}

// wait returns the targets that have not connected, once none is pending, the program has ended or time is up.
func (a *attempt) wait() []msg.Target {
	for a.anyPending() {
		select {
		case <-a.changed:
		case <-a.process.ended:
			return a.abandon()
		case <-a.timeout.Done():
			return a.abandon()
		}
	}
	return a.abandon()
}

// abandon gives up on all hosts that are pending, and returns all that have failed, in order.
func (a *attempt) abandon() []msg.Target {
	for _, name := range a.pendingNames() {
		a.giveUpOn(name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.SortedFunc(slices.Values(a.failed), func(x, y msg.Target) int { return x.Host - y.Host })
}
