package job

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// An examination is one check of some hosts. It runs on any goroutine but the job's.
type examination struct {
	*job
	facts.Cluster
	members  []*host // as Cluster.Hosts
	pids     []int   // of a rank on each, if another launcher has started them
	token    string
	ports    []int
	progress func(text string)
	cutOff   time.Time // no answer is waited for beyond it; zero for never
}

func (e *examination) ask(hosts []*host, patience time.Duration, question func(i, id int) msg.Message) []answer {
	return e.job.ask(hosts, until(e.cutOff, patience), question)
}

// Check examines the hosts, and the network between them, as the ranks of apps would find them.
func (v Visit) Check(apps []jobinfo.App) *facts.Cluster {
	j := v.job
	e := &examination{job: j, progress: j.showStage()}
	j.within(func() {
		cluster, ranks := j.cluster(), map[int]int{}
		if plan, err := place.Place(j.Request, cluster); err == nil {
			for _, number := range plan.Hosts {
				ranks[number]++
			}
		} else if len(j.unreached) == 0 {
			e.Refusal = err.Error()
		}
		for _, h := range j.hosts {
			if m := cluster.Hosts[h.number].Machine; h.welcomed && !h.over {
				cores := len(m.Holding(m.Granted)[map[bool]topo.Level{false: topo.Core, true: topo.Thread}[j.Request.ThreadsAsCores]])
				e.members, e.Hosts = append(e.members, h), append(e.Hosts, facts.Host{Name: h.name, Ranks: ranks[h.number], CPUs: m.Granted, Cores: min(cores, cmp.Or(m.Quota, cores))})
			}
		}
		e.Unreached = slices.Clone(j.unreached)
	})
	e.progress("looking at " + words.Count(len(e.Hosts), "host"))
	e.examine(msg.Examine{Apps: apps}, 2*time.Minute)
	if e.connect(24*time.Hour) > 0 {
		e.time()
	}
	j.console.Status("")
	return &e.Cluster
}

// showStage keeps one line up to date on a terminal. Elsewhere it prints a line for each stage.
func (j *job) showStage() func(string) {
	last := ""
	return func(text string) {
		if stage, _, _ := strings.Cut(text, ":"); isTerminal(2) && !j.Quiet {
			j.console.Status("rankrun: " + text)
		} else if stage != last {
			last = stage
			j.note("%s", stage)
		}
	}
}

// checkStuck examines the hosts of a snapshot, or as many as are tried in all pairs, with those of the culprits first.
// It finds nothing if it is cut short by the deadline, since hosts would then seem not to answer.
func (j *job) checkStuck(d *diagnose.Diagnosis, deadline time.Time) (lines []string) {
	e := &examination{job: j, progress: func(string) {}, cutOff: deadline}
	seen := d.HostsUpTo(check.AllPairsUpTo)
	j.within(func() {
		for _, part := range seen {
			if i := slices.IndexFunc(j.hosts, func(h *host) bool { return h.name == part.Name && h.twin == nil }); i >= 0 && part.Groups != nil {
				e.members, e.Hosts = append(e.members, j.hosts[i]), append(e.Hosts, facts.Host{Name: part.Name})
				if d.Evidence.Launcher != "" {
					e.pids = append(e.pids, slices.Max(append([]int{0}, part.Pids...)))
				}
			}
		}
	})
	e.examine(msg.Examine{Apps: j.Programs[:min(1, len(j.Programs))], Brief: true}, answerPatience)
	e.connect(time.Minute)
	if until(deadline, time.Minute) <= 0 {
		return nil
	}
	const most = 5
	findings := check.OfStuckJob(&e.Cluster)
	for _, f := range findings[:min(len(findings), most)] {
		lines = append(lines, f.Message)
	}
	if len(e.Paths) > 0 && !check.HasFault(findings) {
		lines = append(lines, fmt.Sprintf("New TCP connections work between all pairs of %s.", words.Count(len(e.Hosts), "host")))
	}
	return lines
}

// examine fills in the hosts' facts, and leaves out those that do not answer.
func (e *examination) examine(question msg.Examine, patience time.Duration) {
	answers := e.ask(e.members, patience, func(i, id int) msg.Message {
		own := question
		if own.ID, own.CPUs = id, e.Hosts[i].CPUs; e.pids != nil {
			own.Pid = e.pids[i]
		}
		for n := range min(len(e.members), check.AllPairsUpTo) {
			own.Names = append(own.Names, e.members[(i+n)%len(e.members)].hello.Hostname)
		}
		return &own
	})
	members, known := e.members, e.Hosts
	e.members, e.Hosts = nil, nil
	for i, a := range answers {
		m, ok := a.Message.(*msg.Examined)
		if !ok {
			reason := fmt.Sprintf("%s has not answered in %s; a file system may hang there", known[i].Name, words.Duration(patience))
			e.Unreached = append(e.Unreached, facts.Unreached{Name: known[i].Name, Reason: reason})
			continue
		}
		m.Host.Name, m.Host.Ranks, m.Host.CPUs, m.Host.Cores = known[i].Name, known[i].Ranks, known[i].CPUs, known[i].Cores
		e.members, e.Hosts = append(e.members, members[i]), append(e.Hosts, m.Host)
	}
}

// connect tries all paths at once, so that those which hang cost one wait between them. It returns their number.
func (e *examination) connect(life time.Duration) int {
	e.token, e.ports = rand.Text(), make([]int, len(e.Hosts))
	asked := time.Now()
	for i, a := range e.ask(e.members, answerPatience, func(i, id int) msg.Message {
		return &msg.Listen{QuestionHeader: msg.QuestionHeader{ID: id}, Token: e.token, Host: i, Life: life}
	}) {
		if m, ok := a.Message.(*msg.Listening); ok {
			clock := time.Unix(0, m.Clock)
			e.ports[i], e.Hosts[i].Skew = m.Port, min(0, clock.Sub(asked))+max(0, clock.Sub(a.at))
		}
	}
	e.Paths, e.Sampled = slices.Concat(check.Rounds(e.Hosts)...), len(e.Hosts) > check.AllPairsUpTo
	if len(e.Paths) > 0 {
		e.progress("trying " + words.Count(len(e.Paths), "connection"))
		e.try(func(facts.Path) bool { return true }, false)
		e.try(func(p facts.Path) bool { return p.Trouble != "" }, false) // a busy host must not be called cut off
	}
	return len(e.Paths)
}

// time takes one way of each pair, in rounds in which no host has two callers. Then it takes the slow ones again, alone.
func (e *examination) time() {
	n := len(e.Hosts)
	distance := func(p facts.Path) int { return (p.To - p.From + n) % n }
	var distances []int
	for _, p := range e.Paths {
		if d := distance(p); (e.Sampled || 2*d <= n) && !slices.Contains(distances, d) {
			distances = append(distances, d)
		}
	}
	for round, d := range distances {
		e.progress(fmt.Sprintf("timing the network: round %d of %d", round+1, len(distances)))
		e.try(func(p facts.Path) bool { return distance(p) == d && p.Trouble == "" && (2*d != n || p.From < p.To) }, true)
	}
	const tries, patience = 2, 10 * time.Second
	began := time.Now()
	for range tries {
		for _, network := range check.Networks(e.Paths) {
			for _, slow := range network.Paths {
				if network.IsSlow(slow) && time.Since(began) < patience {
					e.try(func(p facts.Path) bool { return p == slow }, true)
				}
			}
		}
	}
}

// try renews the paths that pass test. Of two timings it keeps the better.
func (e *examination) try(test func(facts.Path) bool, timed bool) {
	chosen := make([][]int, len(e.Hosts))
	for i, p := range e.Paths {
		if test(p) {
			chosen[p.From] = append(chosen[p.From], i)
		}
	}
	for from, a := range e.ask(e.members, time.Minute, func(from, id int) msg.Message {
		if chosen[from] == nil {
			return nil
		}
		m := &msg.TestPaths{QuestionHeader: msg.QuestionHeader{ID: id}, Token: e.token, Timed: timed}
		for _, i := range chosen[from] {
			m.Paths, m.Ports = append(m.Paths, e.Paths[i]), append(m.Ports, e.ports[e.Paths[i].To])
		}
		return m
	}) {
		m, answered := a.Message.(*msg.PathsTested)
		for at, i := range chosen[from] {
			switch old := e.Paths[i]; {
			case !answered:
				e.Paths[i].Trouble = "the host that was to try it has not answered"
			case old.Bandwidth > 0:
				e.Paths[i].Latency, e.Paths[i].Bandwidth = min(old.Latency, cmp.Or(m.Paths[at].Latency, old.Latency)), max(old.Bandwidth, m.Paths[at].Bandwidth)
			default:
				e.Paths[i] = m.Paths[at]
			}
		}
	}
}

// CheckStuck returns what is wrong with the hosts of another launcher's job.
func (v Visit) CheckStuck(d *diagnose.Diagnosis) []string { return v.job.checkStuck(d, time.Time{}) }
