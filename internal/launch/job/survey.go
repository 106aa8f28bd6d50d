package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// beginSurvey asks the hosts. The result waits for them, and must run on another goroutine than the job's.
func (j *job) beginSurvey(ask msg.Survey, deadline time.Time) (await func() *evidence.Snapshot) {
	s := &evidence.Snapshot{Job: j.id, Program: j.programName(), Time: time.Now()}
	ranks := map[*host]idset.Set{}
	patience := answerPatience
	if len(j.worlds) > 0 {
		s.Size, ranks = j.worlds[0].Size, j.ranksByHost()
		for h := range ranks {
			if j.worlds[0].plan.Crowded[h.number] { // its agent gets little CPU time beside ranks that spin
				patience = 4 * answerPatience
			}
		}
	}
	patience = until(deadline, patience)
	q := j.inquire(func(h *host) bool { return ranks[h] != nil || ask.Foreign != "" }, patience, func(id int) msg.Message {
		ask.ID, ask.Timeout = id, patience
		return &ask
	})
	return func() *evidence.Snapshot {
		if !j.await(q) {
			return s
		}
		s.Took = time.Since(s.Time)
		seen := map[*host]bool{}
		for _, a := range q.answers {
			if part := a.Message.(*msg.Surveyed).Host; part.Ranks != nil {
				part.Name, seen[a.host] = a.host.name, true
				s.Hosts = append(s.Hosts, part)
			}
		}
		for h, own := range ranks {
			if !seen[h] {
				s.Hosts = append(s.Hosts, evidence.Host{Name: h.name, Ranks: own, Gaps: []evidence.Gap{{Ranks: own, Text: "their host has not told of them in " + words.About(s.Took)}}})
			}
		}
		slices.SortFunc(s.Hosts, func(a, b evidence.Host) int { return cmp.Compare(a.Ranks[0].Lo, b.Ranks[0].Lo) })
		return s
	}
}

func (j *job) ranksByHost() map[*host]idset.Set {
	w := j.worlds[0]
	if w.byHost == nil {
		builders := make([]idset.Builder, len(j.hosts))
		for rank, number := range w.hosts {
			builders[number].Add(rank)
		}
		w.byHost = map[*host]idset.Set{}
		for number := range builders {
			if ranks := builders[number].Set(); ranks != nil {
				w.byHost[j.hosts[number]] = ranks
			}
		}
	}
	return w.byHost
}

// survey runs on any goroutine but the job's.
func (j *job) survey(ask msg.Survey, deadline time.Time) *evidence.Snapshot {
	var await func() *evidence.Snapshot
	if !j.within(func() { await = j.beginSurvey(ask, deadline) }) {
		return &evidence.Snapshot{Job: j.id}
	}
	return await()
}

// A Visit is a job of no ranks, whose agents look at those of another launcher.
type Visit struct{ job *job }

// Seek returns every host's parts of other launchers' jobs, and says which hosts could not be asked.
func (v Visit) Seek() (found []jobinfo.ForeignJob, gaps []evidence.Gap) {
	j := v.job
	var q *inquiry
	if !j.within(func() {
		q = j.inquire(func(*host) bool { return true }, answerPatience, func(id int) msg.Message { return &msg.ListForeign{QuestionHeader: msg.QuestionHeader{ID: id}} })
		for _, h := range j.unreached {
			gaps = append(gaps, evidence.Gap{Text: h.Reason})
		}
	}) || !j.await(q) {
		return nil, nil
	}
	for _, a := range q.answers {
		found = append(found, a.Message.(*msg.ForeignJobs).Jobs...)
	}
	for h := range q.awaited {
		gaps = append(gaps, evidence.Gap{Text: fmt.Sprintf("%s has not answered in %s", h.name, words.Duration(answerPatience))})
	}
	return found, gaps
}

// Survey returns the evidence about the job that ask names.
func (v Visit) Survey(ask msg.Survey) *evidence.Snapshot { return v.job.survey(ask, time.Time{}) }

func (j *job) visit() {
	j.Visitor(Visit{j})
	j.within(func() { j.stop(&msg.Stop{Finished: true}) })
}
