package agent

import (
	"time"

	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/launch/agent/gpus"
	"github.com/rankrun/rankrun/internal/launch/agent/monitor"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file answers the launcher's questions. A new question needs one case in answer, and nothing else in the agent.

// An answerer carries out agentstate.Answer. Each question has a goroutine of its own, so an answer may block.
type answerer struct {
	hostname string
	tempDir  string // the user's choice, if any
	post     poster
	reaper   *proc.Reaper
	monitor  *monitor.Monitor
	gpus     *gpus.Host

	storePort *probe.StorePort
}

// answer returns the answer to a question, without its ID. It returns nil after a fault.
func (a *answerer) answer(question msg.Question, stages agentstate.Stages) msg.Answer {
	defer a.monitor.Recover()
	switch q := question.(type) {
	case *msg.Survey:
		return a.monitor.Survey(q, stages)
	case *msg.Locate:
		return a.monitor.Locate(q)
	case *msg.Profile:
		return a.monitor.Profile(q)
	case *msg.EndWatch:
		a.monitor.EndWatch(q.Token)
		return &msg.Profiled{}
	case *msg.ListForeign:
		return &msg.ForeignJobs{Jobs: a.monitor.ListForeign()}
	case *msg.Examine:
		return &msg.Examined{Host: a.examine(q)}
	case *msg.FindDevices:
		return &msg.DevicesFound{Devices: a.gpus.Find(q.App).WithoutIdentities()}
	case *msg.Listen:
		port, _ := probe.Listen(q.Token, q.Host, q.Life) // After an error, the tests of the paths to this host fail.
		return &msg.Listening{Port: port, Clock: time.Now().UnixNano()}
	case *msg.TestPaths:
		return &msg.PathsTested{Paths: probe.TryAll(q.Token, targetsOf(q), q.Timed)}
	case *msg.OpenStore:
		return a.openStore(q)
	case *msg.ReachStore:
		return &msg.StoreReached{Routes: probe.ReachStore(a.hostname, q.Addresses, q.Port, q.Token)}
	default:
		a.post.notice("the agent on %s cannot answer a %T, through a fault of rankrun's own", a.hostname, q)
		return nil
	}
}

// serve answers a question, and gives the answer the question's ID.
func (a *answerer) serve(e agentstate.Answer) {
	// The limit covers the encoding of a survey's large answer too.
	if _, isSurvey := e.Question.(*msg.Survey); isSurvey {
		release := a.monitor.LimitMemory()
		defer release()
	}
	answer := a.answer(e.Question, e.Stages)
	if answer != nil {
		answer.Answering().ID = e.Question.Asking().ID
	}
	a.post(agentstate.Answered{Question: e.Question, Answer: answer})
}

func targetsOf(q *msg.TestPaths) []probe.Target {
	targets := make([]probe.Target, len(q.Paths))
	for i, path := range q.Paths {
		targets[i] = probe.Target{Path: path, Port: q.Ports[i]}
	}
	return targets
}
