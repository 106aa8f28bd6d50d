package fleetstate

import (
	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file adds the hosts' GPUs and adapters to their topologies, for work that needs them.

// findDevices asks all hosts, and then begins the work. Only a job that places ranks by GPUs cannot do without an
// answer.
func (s *startup) findDevices() {
	var hosts []int
	for _, agent := range s.Roster.Agents() {
		hosts = append(hosts, agent.Host)
	}
	query := Query{Hosts: hosts, Same: &msg.FindDevices{App: s.Options.GPUVariables}, Timeout: AnswerTimeout}
	s.Questions.Ask(query, func(answers []Answer) {
		for i, answer := range answers {
			h := s.Roster.Hosts[hosts[i]]
			if found, hasAnswered := answer.Message.(*msg.DevicesFound); hasAnswered {
				h.Hello.Topology = s.share(h.Hello.Topology.With(found.Devices))
			} else if answer.TimedOut && s.Options.Request.UsesGPUs() {
				const format = "%s has not listed its GPUs within %s; its driver may hang, so try another host"
				s.Ending.Fail(exit.Errorf(exit.Failure, format, h.Name, words.Duration(AnswerTimeout)), 0)
			}
		}
		if !s.Ending.IsStopping() {
			s.beginWork()
		}
	})
}
