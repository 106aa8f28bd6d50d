package hostcheck

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// fakeHosts answers for some hosts on one network.
type fakeHosts struct {
	silent  int                         // the host that never answers, or -1
	clock   time.Duration               // how far the clock of host 0 is ahead
	results func(facts.Path) facts.Path // of trying a path
	timings map[[2]int]int              // how often each direction has been timed
}

func (f *fakeHosts) ask(query fleetstate.Query) []fleetstate.Answer {
	answers := make([]fleetstate.Answer, len(query.Hosts))
	for i, host := range query.Hosts {
		if host != f.silent && query.Each[i] != nil {
			answers[i].Message = f.answer(host, query.Each[i])
			answers[i].At = time.Now()
		}
	}
	return answers
}

func (f *fakeHosts) answer(host int, question msg.Question) msg.Answer {
	switch q := question.(type) {
	case *msg.Examine:
		address := netip.MustParsePrefix(fmt.Sprintf("192.0.2.%d/24", host+1))
		eth := facts.Interface{Name: "eth0", Up: true, Carrier: true, MTU: 1500, Addresses: []netip.Prefix{address}}
		return &msg.Examined{Host: facts.Host{Basics: facts.Basics{Interfaces: []facts.Interface{eth}}}}
	case *msg.Listen:
		now := time.Now()
		if host == 0 {
			now = now.Add(f.clock)
		}
		return &msg.Listening{Port: 1000 + host, Clock: now.UnixNano()}
	case *msg.TestPaths:
		answer := &msg.PathsTested{}
		for _, path := range q.Paths {
			if q.Timed {
				f.timings[[2]int{path.From, path.To}]++
				path.Latency, path.Bandwidth = time.Millisecond, 1e9
			}
			answer.Paths = append(answer.Paths, f.results(path))
		}
		return answer
	}
	return nil
}

func newFakeHosts(count int) (*fakeHosts, fleetstate.Inspect) {
	var hosts fleetstate.Inspect
	for host := range count {
		name := fmt.Sprint("n", host)
		hosts.Agents = append(hosts.Agents, fleetstate.Agent{Host: host, Name: name})
		hosts.Hosts = append(hosts.Hosts, facts.Host{Name: name})
	}
	return &fakeHosts{silent: -1, timings: map[[2]int]int{}, results: func(p facts.Path) facts.Path { return p }}, hosts
}

func TestEachPairIsTimedOnce(t *testing.T) {
	for count := 2; count <= 6; count++ {
		fake, hosts := newFakeHosts(count)
		Thorough(fake.ask, hosts, nil, func(string) {})
		for a := range count {
			for b := range a {
				if times := fake.timings[[2]int{a, b}] + fake.timings[[2]int{b, a}]; times != 1 {
					t.Errorf("of %d hosts, %d and %d were timed %d times", count, a, b, times)
				}
			}
		}
	}
}

func TestSilentHostIsLeftOutAndSkewIsFound(t *testing.T) {
	fake, hosts := newFakeHosts(3)
	fake.silent, fake.clock = 1, time.Hour
	hosts.Hosts[2].GPUs = facts.GPUs{{Address: "0000:01:00.0"}}
	cluster := Thorough(fake.ask, hosts, nil, func(string) {})
	if len(cluster.Unreached) != 1 || cluster.Unreached[0].Name != "n1" || len(cluster.Paths) != 2 ||
		len(cluster.Hosts[1].GPUs) != 1 {
		t.Fatalf("got %+v", cluster)
	}
	first, second := cluster.Hosts[0].Skew, cluster.Hosts[1].Skew
	if first.Round(time.Hour) != time.Hour || second != 0 {
		t.Errorf("the skews are %v and %v", first, second)
	}
}

func TestStuckJob(t *testing.T) {
	fake, hosts := newFakeHosts(2)
	d := &diagnose.Diagnosis{Evidence: &evidence.Snapshot{Launcher: "mpirun"}}
	for rank, agent := range hosts.Agents {
		host := evidence.Host{Name: agent.Name, Ranks: idset.Of(rank), Groups: make([]evidence.Group, 1)}
		d.Evidence.Hosts = append(d.Evidence.Hosts, host)
	}
	check := func(deadline time.Time) string {
		return strings.Join(OfStuckJob(fake.ask, hosts.Agents, d, nil, deadline), "\n")
	}
	if got := check(time.Time{}); !strings.Contains(got, "work between all pairs of 2 hosts") {
		t.Errorf("with a sound network: %q", got)
	}
	fake.results = func(p facts.Path) facts.Path {
		p.Trouble = "it was refused"
		return p
	}
	if got := check(time.Time{}); !strings.Contains(got, "it was refused") || strings.Contains(got, "all pairs") {
		t.Errorf("with a firewall: %q", got)
	}
	if got := check(time.Now()); got != "" {
		t.Errorf("past the deadline: %q", got)
	}
}
