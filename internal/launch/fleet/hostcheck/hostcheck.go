// Package hostcheck gathers the facts for a check of some hosts, by asking their agents. Package check judges them.
//
// It asks, in order:
//
//  1. each host for its own facts (msg.Examine). Hosts that do not answer are left out from here on.
//  2. each host to listen (msg.Listen), which also shows how far its clock is off.
//  3. the hosts to connect to one another, and for a thorough check to time the network (msg.TestPaths).
//
// It reads the clock and waits for answers, so it must run on a goroutine of its own. It touches nothing else.
package hostcheck

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// An Asker puts a query to the hosts, and waits for their answers.
type Asker func(fleetstate.Query) []fleetstate.Answer

// An examination is one check under way.
type examination struct {
	facts.Cluster
	agents   []fleetstate.Agent // for each of Cluster.Hosts
	asker    Asker
	deadline time.Time // no answer is waited for beyond it; zero for none
	progress func(text string)

	token string // that the hosts' listeners admit
	ports []int  // of those listeners, for each of Cluster.Hosts
}

// Thorough examines the hosts as the ranks of apps would find them, and tries and times the network between them.
func Thorough(ask Asker, hosts fleetstate.Inspect, apps []jobinfo.App, progress func(text string)) *facts.Cluster {
	const examineTimeout, listenerLife = 2 * time.Minute, 24 * time.Hour
	e := &examination{agents: hosts.Agents, asker: ask, progress: progress}
	e.Cluster = facts.Cluster{Hosts: hosts.Hosts, Unreached: hosts.Unreached, Refusal: hosts.Refusal}
	progress("looking at " + words.Count(len(e.Hosts), "host"))
	e.examine(msg.Examine{Apps: apps}, nil, examineTimeout)
	e.connect(listenerLife)
	if len(e.Paths) > 0 {
		e.measure()
	}
	return &e.Cluster
}

// OfStuckJob returns, in a few sentences, what is wrong with the hosts of a job that is stuck. Of a large job it
// examines only some hosts, the culprits' first. It returns nothing if the deadline cuts it short, since sound hosts
// would then seem not to answer.
func OfStuckJob(
	ask Asker, agents []fleetstate.Agent, d *diagnose.Diagnosis, apps []jobinfo.App, deadline time.Time,
) (lines []string) {
	const maxFindings = 5
	e := &examination{asker: ask, deadline: deadline, progress: func(string) {}}
	var pids []int // of a rank on each host, whose environment stands in for apps in another launcher's job
	for _, host := range d.HostsUpTo(check.AllPairsUpTo) {
		i := slices.IndexFunc(agents, func(a fleetstate.Agent) bool { return a.Name == host.Name })
		if i < 0 || host.Groups == nil { // a host that has not answered the survey would only cost another wait
			continue
		}
		e.agents = append(e.agents, agents[i])
		e.Hosts = append(e.Hosts, facts.Host{Name: host.Name})
		if d.Evidence.Launcher != "" {
			pids = append(pids, slices.Max(append([]int{0}, host.Pids...)))
		}
	}
	e.examine(msg.Examine{Apps: apps, Brief: true}, pids, fleetstate.AnswerTimeout)
	e.connect(time.Minute)
	if !deadline.IsZero() && !time.Now().Before(deadline) {
		return nil
	}
	findings := check.OfStuckJob(&e.Cluster)
	for _, finding := range findings[:min(len(findings), maxFindings)] {
		lines = append(lines, finding.Message)
	}
	if len(e.Paths) > 0 && !check.HasFault(findings) {
		lines = append(lines, "New TCP connections work between all pairs of "+words.Count(len(e.Hosts), "host")+".")
	}
	return lines
}

// askEach asks every host its own question, which is nil for one that is to be left out.
func (e *examination) askEach(timeout time.Duration, question func(i int) msg.Question) []fleetstate.Answer {
	query := fleetstate.Query{
		Hosts: fleetstate.HostsOf(e.agents), Timeout: fleetstate.Shorten(timeout, time.Now(), e.deadline),
	}
	for i := range e.agents {
		query.Each = append(query.Each, question(i))
	}
	return e.asker(query)
}

// examine fills in the hosts' facts, and moves the hosts that do not answer to Unreached. pids may be nil.
func (e *examination) examine(template msg.Examine, pids []int, timeout time.Duration) {
	answers := e.askEach(timeout, func(i int) msg.Question {
		question := template
		question.CPUs = e.Hosts[i].CPUs
		if pids != nil {
			question.Pid = pids[i]
		}
		for n := range min(len(e.agents), check.AllPairsUpTo) { // its own name, and those of the hosts after it
			question.Names = append(question.Names, e.agents[(i+n)%len(e.agents)].Hostname)
		}
		return &question
	})
	var agents []fleetstate.Agent
	var hosts []facts.Host
	for i, answer := range answers {
		known := e.Hosts[i]
		examined, hasAnswered := answer.Message.(*msg.Examined)
		if !hasAnswered {
			const format = "%s has not answered in %s; a file system may hang there"
			reason := fmt.Sprintf(format, known.Name, words.Duration(timeout))
			e.Unreached = append(e.Unreached, facts.Unreached{Name: known.Name, Reason: reason})
			continue
		}
		host := examined.Host
		host.Name, host.Ranks, host.CPUs, host.Cores = known.Name, known.Ranks, known.CPUs, known.Cores
		host.GPUs = known.GPUs
		agents = append(agents, e.agents[i])
		hosts = append(hosts, host)
	}
	e.agents, e.Hosts = agents, hosts
}
