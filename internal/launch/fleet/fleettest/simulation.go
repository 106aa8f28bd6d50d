// Package fleettest holds what the tests of the launcher share. Only tests import it.
//
//   - A Simulation runs a state machine on a virtual clock, and stands in for its driver (simulation.go).
//   - RunScripts compares a Simulation's effects with those in a directory of scripts (script.go, values.go).
//   - Agents stands in for the hosts, below a real driver (agents.go).
package fleettest

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// LocalName is the name of the launcher's host.
const LocalName = "here"

// Launcher returns the launcher of every simulation.
func Launcher() fleetstate.Launcher {
	return fleetstate.Launcher{
		JobID: "job", Hostname: LocalName, LocalNames: map[hostlist.Host]bool{{Name: LocalName}: true},
	}
}

// Hello returns that of a host of four cores.
func Hello(name string) *msg.Hello {
	return &msg.Hello{MachineID: name, Hostname: name, Topology: must(topo.Parse("pack:1 core:4 pu:1"))}
}

// OptionsFor returns the usual options, with a host list such as "here:2,n1:2".
func OptionsFor(hosts string) fleetstate.HostOptions {
	list := &hostlist.List{Source: "the test", Style: hostlist.Option, Entries: must(hostlist.ParseOption(hosts))}
	return fleetstate.HostOptions{
		Request: place.Request{Apps: []place.App{{Hosts: list}}}, Fanout: 16, Grace: 2 * time.Second,
		LinkTimeout: time.Minute,
	}
}

// A Simulation drives a state machine. It runs the timers and the ticks, and completes the effects that need no host.
type Simulation struct {
	Elapsed time.Duration
	Effects []TimedEffect   // all so far, but for the timers
	Hanging map[string]bool // the effects that never complete, by the name of their type

	machine step.StateMachine
	timers  []timer // the earliest first
}

// A TimedEffect is an effect, and when it came.
type TimedEffect struct {
	At     time.Duration
	Effect step.Effect
}

type timer struct {
	due   time.Duration
	event step.Event
}

// NewSimulation returns the simulation of a state machine that awaits Start.
func NewSimulation(machine step.StateMachine) *Simulation {
	s := &Simulation{machine: machine, Hanging: map[string]bool{}}
	s.setTimer(fleetstate.TickInterval, fleetstate.Tick{})
	return s
}

// Deliver gives the state machine an event, and then the results of its effects.
func (s *Simulation) Deliver(e step.Event) {
	origin := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for pending := []step.Event{e}; len(pending) > 0; pending = pending[1:] {
		for _, effect := range s.machine.Step(origin.Add(s.Elapsed), pending[0]) {
			if t, isTimer := effect.(step.SetTimer); isTimer {
				s.setTimer(t.After, t.Event)
				continue
			}
			s.Effects = append(s.Effects, TimedEffect{At: s.Elapsed, Effect: effect})
			if result := resultOf(effect); result != nil && !s.Hanging[reflect.TypeOf(effect).Name()] {
				pending = append(pending, result)
			}
		}
	}
}

func resultOf(effect step.Effect) step.Event {
	switch e := effect.(type) {
	case fleetstate.StartLocalAgent:
		return fleetstate.LocalAgentStarted{Host: e.Host, Hello: Hello(LocalName)}
	case fleetstate.FindLaunchMethod:
		return fleetstate.LaunchMethodFound{Method: msg.LaunchMethod{Command: []string{"ssh"}}}
	case fleetstate.FlushOutput:
		return fleetstate.OutputFlushed{ID: e.ID}
	case fleetstate.FindBlockedPaths:
		return fleetstate.BlockedPathsFound{}
	case fleetstate.BypassConsole:
		return fleetstate.ConsoleBypassed{}
	case fleetstate.Release:
		return fleetstate.Released{}
	}
	return nil
}

func (s *Simulation) setTimer(after time.Duration, e step.Event) {
	s.timers = append(s.timers, timer{due: s.Elapsed + max(after, 0), event: e})
	slices.SortStableFunc(s.timers, func(a, b timer) int { return cmp.Compare(a.due, b.due) })
}

// Wait lets time pass. If FlushOutput hangs, the console counts as having been blocked from the start.
func (s *Simulation) Wait(d time.Duration) {
	end := s.Elapsed + d
	for s.timers[0].due <= end {
		next := s.timers[0]
		s.timers = s.timers[1:]
		s.Elapsed = next.due
		if _, isTick := next.event.(fleetstate.Tick); isTick {
			s.setTimer(fleetstate.TickInterval, fleetstate.Tick{})
			if s.Hanging["FlushOutput"] {
				next.event = fleetstate.Tick{OutputBlocked: s.Elapsed}
			}
		}
		s.Deliver(next.event)
	}
	s.Elapsed = end
}
