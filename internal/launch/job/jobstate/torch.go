package jobstate

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/rendezvous"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file finds, for --torch, a port on rank 0's host and an address at which all hosts reach it.

// A storeSearch has the port reserved, and then has the hosts try the likeliest address. Only if that fails do they try
// all, since an address that does not answer takes seconds.
type storeSearch struct {
	shared
	done func(*msg.Torch) // not called if the job has failed, or is stopping

	hosts         []int // those with ranks; rank 0's is first
	address, port rendezvous.Setting
	opened        *msg.StoreOpened
	candidates    []string // the user's address is first, if there is one
}

func (s *storeSearch) begin() {
	w := s.worlds.first()
	s.hosts = w.Layout.HostIDs
	s.address, s.port = rendezvous.Settings(w.programs[0])
	port, err := s.port.Port()
	if err != nil {
		s.Ending.Fail(exit.From(err, exit.Usage), 0)
		return
	}
	s.ask(s.hosts[:1], &msg.OpenStore{Port: port, HasPeers: len(s.hosts) > 1}, s.takePort)
}

// ask calls next if all hosts answer and the job goes on.
func (s *storeSearch) ask(hosts []int, question msg.Question, next func([]fleetstate.Answer)) {
	query := fleetstate.Query{Hosts: hosts, Same: question, Timeout: fleetstate.AnswerTimeout}
	s.Questions.Ask(query, func(answers []fleetstate.Answer) {
		silent := slices.IndexFunc(answers, func(a fleetstate.Answer) bool { return a.Message == nil })
		switch {
		case s.Ending.IsStopping():
		case silent < 0:
			next(answers)
		case answers[silent].TimedOut:
			s.fail("%s has not answered within %s, while the address of PyTorch's store was sought; try another host",
				s.Roster.Hosts[hosts[silent]].Name, words.Duration(fleetstate.AnswerTimeout))
		default:
			s.fail("%s was lost before the ranks could start", s.Roster.Hosts[hosts[silent]].Name)
		}
	})
}

func (s *storeSearch) fail(format string, values ...any) {
	s.Ending.Fail(exit.Errorf(exit.Failure, format, values...), 0)
}

func (s *storeSearch) firstHost() string { return s.Roster.Hosts[s.hosts[0]].Name }

func (s *storeSearch) takePort(answers []fleetstate.Answer) {
	s.opened = answers[0].Message.(*msg.StoreOpened)
	switch trouble := s.opened.Trouble; {
	case s.opened.Port == 0:
		s.fail("cannot open a port on %s for PyTorch's store: %s", s.firstHost(), trouble)
		return
	case trouble != "" && s.port.IsRequired:
		s.fail("MASTER_PORT is %s, which cannot be had on %s (%s); leave it out, and rankrun chooses a free port",
			s.port.Value, s.firstHost(), trouble)
		return
	case trouble != "":
		s.Print.Note("MASTER_PORT is %s, which cannot be had on %s (%s), so the ranks get %d",
			s.port.Value, s.firstHost(), trouble, s.opened.Port)
	}
	s.findAddress()
}

func (s *storeSearch) findAddress() {
	const loopback = "127.0.0.1"
	if len(s.hosts) == 1 && s.address.Value == "" {
		s.finish(loopback, nil)
		return
	}
	s.candidates = []string{loopback}
	if len(s.hosts) > 1 {
		var hosts []facts.Host
		for _, number := range s.hosts {
			h := s.Roster.Hosts[number]
			hosts = append(hosts, facts.Host{Name: h.Name, Basics: h.Hello.Basics})
		}
		s.candidates = rendezvous.Candidates(hosts, s.opened.Named)
	}
	likeliest := min(1, len(s.candidates))
	if s.address.Value != "" {
		s.candidates = slices.Insert(s.candidates, 0, s.address.Value)
		likeliest++
	}
	if len(s.candidates) == 0 {
		s.fail("%s, which has rank 0, has no network address of its own for PyTorch's store; rankrun check shows why",
			s.firstHost())
		return
	}
	s.try(s.candidates[:likeliest], func(trial rendezvous.Trial) {
		if trial.First() == 0 {
			s.choose(trial)
		} else {
			s.try(s.candidates, s.choose) // The likeliest is tried again, since a host may only have been busy.
		}
	})
}

func (s *storeSearch) try(addresses []string, next func(rendezvous.Trial)) {
	question := &msg.ReachStore{Addresses: addresses, Port: s.opened.Port, Token: s.opened.Token}
	s.ask(s.hosts, question, func(answers []fleetstate.Answer) {
		trial := rendezvous.Trial{Addresses: addresses}
		for i, answer := range answers {
			trial.Hosts = append(trial.Hosts, s.Roster.Hosts[s.hosts[i]].Name)
			trial.Routes = append(trial.Routes, answer.Message.(*msg.StoreReached).Routes)
		}
		next(trial)
	})
}

func (s *storeSearch) choose(trial rendezvous.Trial) {
	const misleads = "MASTER_ADDR does not lead to %s, which has rank 0: %s"
	chosen := trial.First()
	switch {
	case chosen < 0:
		var troubles []string
		for address := range trial.Addresses {
			troubles = append(troubles, trial.Trouble(address))
		}
		s.fail("not all hosts reach port %d of %s, where rank 0 is to serve PyTorch's store:\n  %s\n"+
			"If a firewall is in the way, set MASTER_PORT to a port that it leaves open. rankrun check shows more.",
			s.opened.Port, s.firstHost(), strings.Join(troubles, "\n  "))
		return
	case chosen > 0 && s.address.IsRequired:
		s.fail(misleads+"; leave it out, and rankrun chooses an address", s.firstHost(), trial.Trouble(0))
		return
	case chosen > 0 && s.address.Value != "":
		s.Print.Note(misleads+", so the ranks get %s", s.firstHost(), trial.Trouble(0), trial.Addresses[chosen])
	}
	s.finish(trial.Addresses[chosen], trial.GlooInterfaces(chosen))
}

// finish takes gloo's interfaces in the order of s.hosts.
func (s *storeSearch) finish(address string, interfaces []string) {
	if len(s.hosts) == 1 {
		interfaces = []string{"lo"}
	}
	torch := &msg.Torch{Address: address, Port: s.opened.Port, GlooInterfaces: map[int]string{}}
	for i, name := range interfaces {
		if name != "" {
			torch.GlooInterfaces[s.hosts[i]] = name
		}
	}
	s.Print.Verbose("rank 0 is to serve PyTorch's store at %s, port %d", address, torch.Port)
	s.done(torch)
}
