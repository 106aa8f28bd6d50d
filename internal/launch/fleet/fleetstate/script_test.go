package fleetstate_test

import (
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleettest"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

var update = flag.Bool("update", false, "rewrite the effects in the scripts")

func TestScripts(t *testing.T) {
	fleettest.RunScripts(t, *update, func() fleettest.Subject {
		return fleettest.Subject{New: newMachine, Events: map[string]func([]string) step.Event{
			"InspectionDone": func([]string) step.Event { return fleetstate.InspectionDone{} },
			"AskAll": func([]string) step.Event {
				query := fleetstate.Query{Hosts: []int{0, 1, 2}, Same: &msg.ListForeign{}, Timeout: 15 * time.Second}
				return fleetstate.Ask{Query: query}
			},
			"AskSome": func([]string) step.Event {
				each := []msg.Question{&msg.Listen{Token: "a"}, nil, &msg.Listen{Token: "c", Host: 2}}
				return fleetstate.Ask{Query: fleetstate.Query{Hosts: []int{0, 1, 2}, Each: each, Timeout: time.Second}}
			},
		}}
	})
}

func newMachine(kind string, options *fleetstate.HostOptions) step.StateMachine {
	switch kind {
	case "clean":
		m, _ := fleetstate.NewCleaning(options, fleettest.Launcher())
		return m
	case "plan too many":
		options.Request.Apps[0].Count = 100
		m, _ := fleetstate.NewPlanning(options, fleettest.Launcher())
		return m
	}
	return fleetstate.NewInspection(options, fleettest.Launcher(), kind == "check")
}

// However hosts answer and whatever fails, each is welcomed once, and no guard relays for more than the fanout.
func TestTreeHoldsEveryHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var names []string
		for i := range rapid.IntRange(1, 40).Draw(t, "hosts") {
			names = append(names, fmt.Sprint("n", i))
		}
		options := fleettest.OptionsFor(strings.Join(names, ","))
		options.Fanout = rapid.IntRange(1, 4).Draw(t, "fanout")
		options.FlatStart = rapid.Bool().Draw(t, "flat")
		s := fleettest.NewSimulation(newMachine("why", &options))
		s.Deliver(fleetstate.Start{})

		welcomes, parents := map[int]int{}, map[int]int{}
		var replies []fleetstate.FromHost
		reply := func(host int, m msg.Message) {
			replies = append(replies, fleetstate.FromHost{Host: host, Message: m})
		}
		obey := func(node int, message msg.Message) {
			switch m := message.(type) {
			case *msg.Welcome:
				welcomes[node]++
			case *msg.Start:
				for _, target := range m.Targets {
					if node != msg.Root && rapid.Bool().Draw(t, "login fails") {
						reply(node, &msg.NotReached{Host: target.Host})
						continue
					}
					parents[target.Host] = node
					reply(target.Host, fleettest.Hello(target.Login.Name))
				}
			case *msg.Invite:
				parents[m.Host] = node
				reply(node, &msg.Invited{Host: m.Host, Addresses: make([]netip.AddrPort, 1)})
			case *msg.Move:
				if rapid.Bool().Draw(t, "move fails") {
					parents[node] = msg.Root
					reply(node, &msg.MoveFailed{})
				} else {
					reply(parents[node], &msg.Adopted{Host: node})
				}
			}
		}
		for seen := 0; seen < len(s.Effects) || len(replies) > 0; {
			for ; seen < len(s.Effects); seen++ {
				switch e := s.Effects[seen].Effect.(type) {
				case step.Send:
					obey(e.Hosts[0], e.Message)
				case fleetstate.OrderStarter:
					obey(msg.Root, e.Order)
				}
			}
			if len(replies) > 0 {
				next := rapid.IntRange(0, len(replies)-1).Draw(t, "next")
				s.Deliver(replies[next])
				replies = slices.Delete(replies, next, next+1)
			}
		}

		children := map[int]int{}
		for host := range names {
			children[parents[host]]++
			if welcomes[host] != 1 || parents[host] != msg.Root && children[parents[host]] > options.Fanout {
				t.Fatalf("host %d was welcomed %d times, and the parents are %v", host, welcomes[host], parents)
			}
		}
		if inspect, _ := s.Effects[len(s.Effects)-1].Effect.(fleetstate.Inspect); len(inspect.Agents) != len(names) {
			t.Fatalf("the work has begun with %d agents", len(inspect.Agents))
		}
	})
}

func TestOnlyALargeJobHasATreeByDefault(t *testing.T) {
	for hosts, want := range map[int]int{17: 17, 64: 64, 65: 16} {
		var names []string
		for i := range hosts {
			names = append(names, fmt.Sprint("n", i))
		}
		options := fleettest.OptionsFor(strings.Join(names, ","))
		options.Fanout = 0
		s := fleettest.NewSimulation(newMachine("why", &options))
		s.Deliver(fleetstate.Start{})
		order, _ := s.Effects[len(s.Effects)-1].Effect.(fleetstate.OrderStarter)
		if start, _ := order.Order.(*msg.Start); start == nil || len(start.Targets) != want {
			t.Errorf("with %d hosts, the launcher's first order is %+v", hosts, order)
		}
	}
}

func TestSnapshotHasAGapForASilentHost(t *testing.T) {
	target := fleetstate.SurveyTarget{
		Size: 4, IsCrowded: true, Ranks: map[int]idset.Set{0: idset.Of(2, 3), 1: idset.Of(0, 1)},
		Agents: []fleetstate.Agent{{Host: 0, Name: "late"}, {Host: 1, Name: "prompt"}},
	}
	began := time.Unix(100, 0)
	if q := target.Query(msg.Survey{}, began, time.Time{}); q.Timeout != time.Minute {
		t.Errorf("crowded hosts get %v", q.Timeout)
	}
	if q := target.Query(msg.Survey{}, began, began.Add(time.Second)); q.Timeout != time.Second {
		t.Errorf("a deadline in 1 s leaves %v", q.Timeout)
	}
	surveyed := &msg.Surveyed{Host: evidence.Host{Ranks: idset.Of(0, 1)}}
	answers := []fleetstate.Answer{{TimedOut: true}, {Message: surveyed}}
	hosts := target.Snapshot(answers, began, began.Add(time.Minute)).Hosts
	if len(hosts) != 2 || hosts[0].Name != "prompt" || hosts[0].Gaps != nil || len(hosts[1].Gaps) != 1 {
		t.Errorf("got %+v", hosts)
	}
}
