package fleetstate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file says which hosts a survey asks, and joins their answers into a snapshot.

// A SurveyTarget is a world whose hosts are to be asked for evidence. It never changes, so any goroutine may use it.
type SurveyTarget struct {
	Job, Program string
	Size         int
	Agents       []Agent
	OtherAgents  []Agent           // those with none of its ranks, which may have spawned ones
	Ranks        map[int]idset.Set // by host; nil in another launcher's job, where only the hosts know
	IsCrowded    bool              // some host has more ranks than CPUs
	IsUnbuffered bool              // as in a Snapshot
}

// Query returns the query for a survey. It waits for no host beyond the deadline, unless that is zero.
func (t *SurveyTarget) Query(question msg.Survey, now, deadline time.Time) Query {
	timeout := AnswerTimeout
	if t.IsCrowded { // an agent gets little CPU time beside ranks that spin
		timeout *= 4
	}
	question.Timeout = Shorten(timeout, now, deadline)
	return Query{Hosts: HostsOf(slices.Concat(t.Agents, t.OtherAgents)), Same: &question, Timeout: question.Timeout}
}

// Snapshot joins the answers to Query, which was asked at began. The ranks of a host that has not answered are a gap.
func (t *SurveyTarget) Snapshot(answers []Answer, began, now time.Time) *evidence.Snapshot {
	s := &evidence.Snapshot{Job: t.Job, Program: t.Program, Size: t.Size, Time: began, Took: now.Sub(began)}
	s.IsUnbuffered = t.IsUnbuffered
	for i, agent := range t.Agents {
		surveyed, hasAnswered := answers[i].Message.(*msg.Surveyed)
		ranks := t.Ranks[agent.Host]
		switch {
		case hasAnswered && surveyed.Host.Ranks != nil:
			surveyed.Host.Name = agent.Name
			s.Hosts = append(s.Hosts, surveyed.Host)
		case ranks != nil:
			gap := evidence.Gap{Ranks: ranks, Text: "their host has not told of them in " + words.About(s.Took)}
			s.Hosts = append(s.Hosts, evidence.Host{Name: agent.Name, Ranks: ranks, Gaps: []evidence.Gap{gap}})
		}
	}
	sortHosts(s.Hosts)
	s.Spawned = t.spawnedWorlds(answers, s)
	return s
}

func sortHosts(hosts []evidence.Host) {
	slices.SortFunc(hosts, func(a, b evidence.Host) int { return cmp.Compare(a.Ranks[0].Lo, b.Ranks[0].Lo) })
}

// spawnedWorlds joins the hosts' parts of the oldest spawned worlds.
func (t *SurveyTarget) spawnedWorlds(answers []Answer, first *evidence.Snapshot) (worlds []evidence.Snapshot) {
	byNumber := map[int]*evidence.Snapshot{}
	for i, agent := range slices.Concat(t.Agents, t.OtherAgents) {
		surveyed, hasAnswered := answers[i].Message.(*msg.Surveyed)
		if !hasAnswered {
			continue
		}
		for _, part := range surveyed.Spawned {
			if byNumber[part.World] == nil {
				byNumber[part.World] = &evidence.Snapshot{
					Number: part.World, Size: part.Size, Time: first.Time, Took: first.Took,
					IsUnbuffered: t.IsUnbuffered,
				}
			}
			part.Host.Name = agent.Name
			byNumber[part.World].Hosts = append(byNumber[part.World].Hosts, part.Host)
		}
	}
	numbers := slices.Sorted(maps.Keys(byNumber))
	for _, number := range numbers[:min(len(numbers), evidence.MaxSpawned)] {
		sortHosts(byNumber[number].Hosts)
		worlds = append(worlds, *byNumber[number])
	}
	return worlds
}

// HostsOf returns the numbers of the agents' hosts.
func HostsOf(agents []Agent) []int {
	hosts := make([]int, len(agents))
	for i, agent := range agents {
		hosts[i] = agent.Host
	}
	return hosts
}
