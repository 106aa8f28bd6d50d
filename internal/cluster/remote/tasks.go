package remote

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// taskScript stands above a guard. It never dies of a signal, for which Grid Engine would kill the whole job.
// If the guard does, the task lasts a moment longer, for the agent to clean up before the scheduler kills it.
const taskScript = `trap : HUP INT QUIT TERM USR1 USR2 ALRM XCPU; [ -x "$1" ] || exit 127; "$@"; s=$?; [ $s -le 128 ] || sleep 1; exit $s`

// A route is where a task finds rankrun and the job's key.
type route struct {
	parcel *parcel // nil if the starter passes the key
	copied bool    // rankrun is in the parcel too
}

// A batch is the hosts of one Start that goes through a scheduler.
type batch struct {
	*Starter
	*alloc.Scheduler
	way    msg.LaunchMethod
	door   *dial.Listener
	routes []route // tried in turn
}

// startTasks has a scheduler start guards, which call back.
func (s *Starter) startTasks(m *msg.Start) {
	b := &batch{Starter: s, Scheduler: alloc.SchedulerNamed(m.Method.Scheduler), way: m.Method}
	var err error
	if b.door, err = s.openDoor(m.Method.Listen); err != nil {
		b.fail(m.Targets, fmt.Sprintf("no port could be opened for the call back (%v); name free ones with --ports", err))
		return
	}
	if b.KeyChannel != alloc.KeyFromFile {
		b.routes = append(b.routes, route{})
	}
	for _, directory := range m.Method.Directories {
		p := newParcel(directory, m.Method)
		defer p.remove()
		if b.KeyChannel == alloc.KeyFromFile {
			b.routes = append(b.routes, route{parcel: p})
		}
		b.routes = append(b.routes, route{p, true})
	}
	size := 1
	if b.Shared != nil {
		size = len(m.Targets)
	}
	var starts sync.WaitGroup
	turns := make(chan struct{}, b.StartsAtOnce)
	for targets := range slices.Chunk(m.Targets, size) {
		turns <- struct{}{}
		starts.Go(func() {
			b.start(targets)
			<-turns
		})
	}
	starts.Wait()
}

func (b *batch) fail(targets []msg.Target, reason string) {
	reason = fmt.Sprintf("cannot start on %s: %s", words.List(msg.NamesOf(targets)), reason)
	for _, target := range targets {
		b.hub.Report(&msg.NotReached{Host: target.Host, Reason: reason})
	}
}

func (b *batch) starterName() string { return filepath.Base(b.way.Command[0]) }

// start tries one route after another, under one deadline, until all targets have called.
func (b *batch) start(targets []msg.Target) {
	patience := tree.NewIdleTimeout(b.closed, b.way.Timeout)
	defer patience.Stop()
	for _, target := range targets {
		b.hub.Report(&msg.StartProgress{Host: target.Host, Stage: "starting rankrun through " + b.starterName()})
	}
	var last *carrier
	said, errRoute := "", errors.New("there is no directory in which to leave the job's key; set HOME")
	for _, route := range b.routes {
		a := &attempt{batch: b, patience: patience, starter: newCarrier(), left: map[string]msg.Target{}, news: make(chan struct{}, 1)}
		if errRoute = a.begin(route, targets); errRoute != nil {
			a.forget()
			continue
		}
		if targets = a.await(); len(targets) == 0 || b.closing.Err() != nil {
			return
		}
		if last = a.starter; !strings.Contains(said, cannotCall) {
			said = last.lastWords()
		}
		if patience.Err() != nil {
			break
		}
	}
	if last == nil {
		b.fail(targets, errRoute.Error())
	} else {
		b.fail(targets, b.explain(last, said, patience.Err() != nil))
	}
}

func (b *batch) explain(starter *carrier, said string, late bool) string {
	cause, advice := "the task that "+b.starterName()+" started has ended", b.Advice
	switch ended := starter.endsWithin(0); {
	case late:
		cause = "no answer through " + b.starterName() + " in " + words.Duration(b.way.Timeout)
		advice = "If the host is only slow, raise --start-timeout. If a firewall blocks the call back, name open ports with --ports."
	case ended && starter.status != 0:
		cause = b.starterName() + " " + proc.Describe(starter.status)
		if status := starter.status.ExitStatus(); status == exit.NotFound || status == exit.NotExecutable {
			advice = fmt.Sprintf("The host can run neither this build at %s nor a copy in %s; install it there.", b.way.Self, strings.Join(b.way.Directories, " or "))
		}
	}
	switch {
	case strings.Contains(said, cannotCall):
		advice = "If a firewall blocks the call back, name open ports with --ports, or start hosts with -launcher ssh."
	case strings.Contains(said, "failed to reserve") || strings.Contains(said, "out of memory"):
		advice = "The job's limit on address space, such as h_vmem or pvmem, must leave rankrun 1 GB on each host."
	}
	return cause + said + "\n" + advice
}

// An attempt is one run of a starter.
type attempt struct {
	*batch
	patience *tree.IdleTimeout // each call renews it
	starter  *carrier
	prefix   string // of its tickets
	news     chan struct{}

	lock sync.Mutex
	left map[string]msg.Target // by name: those that have neither called nor failed
	lost []msg.Target
}

func (a *attempt) begin(r route, targets []msg.Target) error {
	a.mu.Lock()
	a.tickets++
	a.prefix = fmt.Sprint(a.tickets, "/")
	a.mu.Unlock()
	// It gives up before we do, so that its reason is heard.
	errand := GuardArgs{Job: a.job, build: a.build(), ticket: a.prefix, keyFile: string(a.KeyChannel), patience: a.way.Timeout * 2 / 3, addresses: a.door.Addresses()}
	if a.Shared == nil {
		errand.ticket += targets[0].Login.Name
	}
	program, err := a.way.Self, error(nil)
	if r.parcel != nil {
		errand.keyFile, err = r.parcel.key()
	}
	if r.copied && err == nil {
		program, err = r.parcel.program()
	}
	if err != nil {
		return err
	}
	for _, target := range targets {
		a.left[target.Login.Name] = target
	}
	for _, target := range targets {
		a.door.Expect(a.prefix+target.Login.Name, target.Host, func(conn dial.Conn) {
			a.hub.Attach(target.Host, PeerOf(conn, a.starter.explain))
			a.patience.Reset()
			a.settle(target.Login.Name, false)
		})
	}
	return a.runStarter(slices.Concat(a.Command(a.way.Command, targets), []string{"/bin/sh", "-c", taskScript, "rankrun", program}, errand.args()))
}

// runStarter keeps it out of our session, since a signal would make it kill its task.
func (a *attempt) runStarter(argv []string) error {
	stdin, err := proc.PipeTo()
	if err != nil {
		return err
	}
	defer stdin.CloseTheirs()
	env := os.Environ()
	if a.Environ != nil {
		env = a.Environ(env)
	}
	switch a.KeyChannel {
	case alloc.KeyFromStdin:
		_, _ = stdin.Ours.WriteString(keyText(a.way) + "\n") // the pipe is new, and has room
	case alloc.KeyFromEnv:
		env = append(env, keyVariable+"="+keyText(a.way))
	}
	_ = stdin.Ours.Close()
	output, err := a.starter.overhear(a.hear)
	if err != nil {
		return err
	}
	defer output.CloseTheirs()
	a.starter.spared = a.KillEndsJob
	return a.run(a.starter, argv[0], argv, &syscall.ProcAttr{
		Env: env, Files: []uintptr{stdin.Theirs, output.Theirs, output.Theirs}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
}

func (a *attempt) hear(line string) (keep bool) {
	if a.Shared != nil {
		for _, name := range a.Shared.FailedHosts(line) {
			a.giveUp(name)
		}
	}
	return a.Noise == "" || !strings.Contains(line, a.Noise)
}

// giveUp stops expecting a host, unless it has just called.
func (a *attempt) giveUp(name string) {
	if a.door.Forget(a.prefix + name) {
		a.settle(name, true)
	}
}

func (a *attempt) settle(name string, failed bool) {
	a.lock.Lock()
	defer a.lock.Unlock()
	if failed {
		a.lost = append(a.lost, a.left[name])
	}
	delete(a.left, name)
	select {
	case a.news <- struct{}{}:
	default:
	}
}

func (a *attempt) pending() (names []string) {
	a.lock.Lock()
	defer a.lock.Unlock()
	return slices.Collect(maps.Keys(a.left))
}

// forget gives up on all that are left, and returns those that have failed.
func (a *attempt) forget() []msg.Target {
	for _, name := range a.pending() {
		a.giveUp(name)
	}
	a.lock.Lock()
	defer a.lock.Unlock()
	return slices.SortedFunc(slices.Values(a.lost), func(x, y msg.Target) int { return x.Host - y.Host })
}

// await returns the targets that have not called.
func (a *attempt) await() []msg.Target {
	for {
		a.lock.Lock()
		left := len(a.left)
		a.lock.Unlock()
		if left == 0 {
			return a.forget()
		}
		select {
		case <-a.news:
		case <-a.starter.ended:
			return a.forget()
		case <-a.patience.Done():
			return a.forget()
		}
	}
}
