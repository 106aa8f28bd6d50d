package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/agent"
	"github.com/rankrun/rankrun/internal/exit"
	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/place"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/sched"
	"github.com/rankrun/rankrun/internal/topo"
	"github.com/rankrun/rankrun/internal/tree"
	"github.com/rankrun/rankrun/internal/words"
)

// A host is one name that the job starts an agent for.
type host struct {
	number  int
	name    string
	login   hostlist.Host
	local   bool
	stage   sched.Stage
	carrier *sched.Carrier
	hello   *msg.Hello
	twin    *host // another name for the same machine, whose agent serves both
	silence tree.Silence
	doubted bool // its silence has been reported
	done    *msg.Done
	over    bool // nothing more will come from it

	live, started int // ranks
	unreturned    int // window that the console has freed; it belongs to the console's goroutine
}

// A roster is the hosts of a job.
type roster struct {
	hosts    []*host
	byLogin  map[hostlist.Host]*host
	machines map[string]*host
	here     *sched.Here
	unknown  *topo.Machine // stands for that of a host which has not said Hello
	active   int           // hosts that are not over
	awaited  int           // hosts that have not said Hello
}

func loginKey(login hostlist.Host) hostlist.Host {
	login.Name = login.Key()
	return login
}

// enrol makes a host for each login. The names of the launcher's own host share one.
func (j *job) enrol() {
	j.here, j.byLogin, j.machines = sched.NewHere(), map[hostlist.Host]*host{}, map[string]*host{}
	j.unknown = topo.Single()
	var local *host
	for _, list := range j.Lists() {
		for _, entry := range list.Entries {
			if j.byLogin[loginKey(entry.Host)] != nil {
				continue
			}
			h := &host{number: len(j.hosts), name: entry.Name, login: entry.Host, local: j.here.Is(entry.Host)}
			switch {
			case h.local && local != nil:
				h = local
			case h.local:
				h.name, local = j.here.Hostname, h
				fallthrough
			default:
				j.hosts = append(j.hosts, h)
			}
			j.byLogin[loginKey(entry.Host)] = h
		}
	}
}

// needed returns the hosts to start. Hydra contacts only those that get a
// rank, and its lists say which do without asking them.
func (j *job) needed() []*host {
	for _, list := range j.Lists() {
		if !j.Request.Wraps(list) || len(j.Programs) == 0 && !j.PlanOnly || list.CountsCores() {
			return j.hosts
		}
	}
	unbound := j.Request
	unbound.Policy = place.Policy{Mapping: place.Mapping{NoLocal: unbound.Mapping.NoLocal}}
	plan, err := place.Place(unbound, j.cluster())
	if err != nil {
		return j.hosts
	}
	for _, h := range j.hosts {
		h.over = true
	}
	var hosts []*host
	for _, number := range plan.Hosts {
		if h := j.hosts[number]; h.over {
			h.over, hosts = false, append(hosts, h)
		}
	}
	return hosts
}

func (j *job) startHosts(ctx context.Context) {
	const startsAtOnce = 64
	j.enrol()
	hosts := j.needed()
	j.active, j.awaited, j.window = len(hosts), len(hosts), windowFor(len(hosts))
	var remote *sched.Remote
	var errRemote error
	turns := make(chan struct{}, startsAtOnce)
	for _, h := range hosts {
		if h.local {
			j.startLocal(h)
			continue
		}
		if remote == nil && errRemote == nil {
			remote, errRemote = sched.NewRemote(j.reaper, j.Shell)
			j.after(time.Second, func() { j.showProgress(time.Now().Add(-time.Second)) })
		}
		if errRemote != nil {
			j.attach(h, nil, errRemote)
			continue
		}
		go func() {
			turns <- struct{}{}
			carrier, err := remote.Start(ctx, h.login, j.id, h.number, func(stage sched.Stage) { j.tasks <- func() { j.advance(h, stage) } })
			<-turns
			j.tasks <- func() { j.attach(h, carrier, err) }
		}()
	}
}

func (j *job) startLocal(h *host) {
	carrier, err := sched.StartLocal(j.reaper, j.id, h.number)
	if j.attach(h, carrier, err); err != nil {
		return
	}
	if hello, err := agent.DescribeHost(); err != nil {
		j.lose(h, err)
	} else {
		j.greet(h, hello)
	}
}

func (j *job) advance(h *host, stage sched.Stage) {
	if h.stage = stage; j.Verbose {
		j.say("%s: %s", h.name, stage)
	}
}

// showProgress keeps a line about a slow start on the terminal.
func (j *job) showProgress(began time.Time) {
	screen, err := unix.IoctlGetWinsize(2, unix.TIOCGWINSZ)
	if err != nil || j.awaited == 0 || j.stopping {
		return
	}
	var slow []string
	ready := 0
	for _, h := range j.hosts {
		if h.hello != nil {
			ready++
		} else if h.stage != "" {
			slow = append(slow, fmt.Sprintf("%s (%s)", h.name, h.stage))
		}
	}
	line := fmt.Sprintf("rankrun: %d of %s ready after %.0f s; waiting for %s",
		ready, words.Count(ready+j.awaited, "host"), time.Since(began).Seconds(), words.List(slow))
	if screen.Col > 0 {
		line = line[:min(len(line), int(screen.Col)-1)]
	}
	j.console.Status(line)
	j.after(time.Second/2, func() { j.showProgress(began) })
}

// attach takes the outcome of a start.
func (j *job) attach(h *host, carrier *sched.Carrier, err error) {
	if err != nil {
		j.fail(exit.From(err, exit.Failure), 0)
		j.retire(h)
		return
	}
	h.carrier = carrier
	j.hub.Attach(tree.NewLink(carrier.In, carrier.Out), h.number)
}

func (j *job) greet(h *host, hello *msg.Hello) {
	if j.Narrow != nil {
		if narrowed, err := j.Narrow(h.name, hello.Topology); err != nil {
			j.fail(exit.From(err, exit.Usage), 0)
		} else {
			hello.Topology = narrowed
		}
	}
	if h.twin = j.machines[hello.Machine]; h.twin != nil || j.stopping {
		j.hub.Send(&msg.Stop{}, h.number)
		j.retire(h)
	} else {
		j.machines[hello.Machine] = h
		welcome := &msg.Welcome{Family: j.family, Window: j.window, Grace: j.Grace, TempDir: j.TempDir}
		if !h.local {
			welcome.Silence = j.LinkTimeout
		}
		j.hub.Send(welcome, h.number)
	}
	h.hello = hello
	if j.awaited--; j.awaited == 0 && !j.stopping {
		j.console.Status("")
		j.launchFirst()
	}
}

func (j *job) retire(h *host) {
	if !h.over {
		h.over = true
		j.active--
	}
}

// cluster describes the hosts as they are now.
func (j *job) cluster() place.Cluster {
	hosts := make([]place.Host, len(j.hosts))
	for i, h := range j.hosts {
		if hosts[i] = (place.Host{Name: h.name, Busy: h.live, Local: h.local, Machine: j.unknown}); h.hello != nil {
			hosts[i].Machine = h.hello.Topology
		}
	}
	return place.Cluster{Hosts: hosts, Index: func(login hostlist.Host) int {
		if h := j.find(login); h != nil {
			return h.number
		}
		if h := j.findByName(login); h != nil { // as a rankfile may call it
			return h.number
		}
		return -1
	}}
}

// find returns the host that serves a login, or nil.
func (j *job) find(login hostlist.Host) *host {
	h := j.byLogin[loginKey(login)]
	if h != nil && h.twin != nil {
		return h.twin
	}
	return h
}

// watchLinks runs once a beat.
func (j *job) watchLinks() {
	j.hub.Broadcast(&msg.Beat{})
	for _, h := range j.hosts {
		if h.over || h.carrier == nil {
			continue
		}
		limit := j.LinkTimeout
		if j.impatient { // whoever has interrupted the job will not wait that long
			limit = 5 * time.Second
		}
		switch silent := h.silence.Tick(j.hub.Heard(h.number), limit); {
		case !silent:
			h.doubted = false
		case !h.local || j.stopping:
			j.lose(h, fmt.Errorf("nothing has come from it for %s, which is the --link-timeout", words.Duration(limit)))
		case !h.doubted: // there is no network to blame, and the ranks may be doing well
			h.doubted = true
			j.say("the agent on this host (pid %d) has said nothing for %s; if it was stopped, resume it with kill -CONT", h.carrier.Pid, words.Duration(limit))
		}
	}
}

// lose ends the job over a host that can no longer be reached.
func (j *job) lose(h *host, err error) {
	j.retire(h)
	if !j.lostHost { // only the first loss is worth the wait for its reason
		j.reportLoss(h, j.explainLoss(h, err))
	}
	h.carrier.Kill()
	if h.local && len(j.worlds) > 0 {
		spare := j.bystanders
		for _, other := range j.hosts {
			if other.carrier != nil && other != h {
				spare = append(spare, other.carrier.Pid)
			}
		}
		agent.Sweep(spare...)
	}
}

// reportLoss tells of the first host that is lost, even while the job ends: its last output is lost with it.
func (j *job) reportLoss(h *host, reason string) {
	if j.lostHost {
		return
	}
	j.lostHost = true
	loss := exit.Errorf(exit.Failure, "lost %s: %s", h.name, reason)
	switch {
	case j.aborted != nil && j.aborted.code == lostPeer: // that was a consequence
		j.cause, j.aborted = loss, nil
	case j.cause != nil && j.stopping:
		j.cause, j.aborted = exit.Errorf(j.cause.Status, "%s\nLater: %s", j.cause.Text, loss.Text), nil
	default:
		j.fail(loss, 0)
	}
}

func (j *job) explainLoss(h *host, err error) string {
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	if !closed {
		return strings.TrimSpace(err.Error()) + h.carrier.LastWords() + "\nIts ranks are ended too, if it still runs."
	}
	select {
	case <-h.carrier.Ended():
	case <-time.After(time.Second):
	}
	if status, ended := h.carrier.Status(); ended && h.local {
		return "its agent " + proc.Describe(status)
	}
	return "the connection to its agent has closed" + h.carrier.LastWords()
}

// releaseCarriers waits a moment for agents and remote shells to exit, so that none outlives the job.
func (j *job) releaseCarriers() {
	for _, h := range j.hosts {
		if h.carrier != nil {
			_ = h.carrier.Out.Close()
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, h := range j.hosts {
		if h.carrier == nil {
			continue
		}
		select {
		case <-h.carrier.Ended():
		case <-ctx.Done():
			h.carrier.Kill()
		}
	}
}
