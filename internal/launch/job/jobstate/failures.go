package jobstate

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file collects the evidence about the ranks that fail, and joins those that have failed alike.

// failures keeps two parts for each rank, which may come in either order: what its agent has found after its notice,
// and how it has ended or aborted.
type failures struct {
	shared
	notices  map[jobinfo.Proc]*evidence.Failure
	ends     []failedRank // in the order in which they came
	hasEnded map[jobinfo.Proc]bool
	interned map[string]*evidence.Failure // Thousands of ranks may fail alike, and then share one value.
}

type failedRank struct {
	proc     jobinfo.Proc
	host     int
	headline string // the first line of the message about it; empty if its end came too late to get one
	evidence *evidence.Failure
}

func newFailures(s shared) *failures {
	return &failures{
		shared: s, notices: map[jobinfo.Proc]*evidence.Failure{}, hasEnded: map[jobinfo.Proc]bool{},
		interned: map[string]*evidence.Failure{},
	}
}

// likeness is equal for failures that a user would call the same.
func likeness(f evidence.Failure) string {
	return fmt.Sprint(f.World, f.Signal, f.Aborted, f.Code, f.Place.Location, f.Error.Kind, f.Memory != nil)
}

func (fs *failures) intern(f evidence.Failure) *evidence.Failure {
	key := fmt.Sprint(likeness(f), f.Error.Text, f.Fault.Overflow, f.CPU, f.Place.Stack)
	if fs.interned[key] == nil {
		fs.interned[key] = &f
	}
	return fs.interned[key]
}

func (fs *failures) noticed(m *msg.Failed) { fs.notices[m.Proc] = fs.intern(m.Failure) }

// add takes a rank's end or abort, whichever comes first. message is what the launcher has to say about it, if
// anything.
func (fs *failures) add(rank jobinfo.Proc, f evidence.Failure, message string) {
	host, isKnown := fs.worlds.hostOf(rank)
	if isKnown && !fs.hasEnded[rank] {
		fs.hasEnded[rank] = true
		headline, _, _ := strings.Cut(message, "\n")
		fs.ends = append(fs.ends, failedRank{proc: rank, host: host, headline: headline, evidence: fs.intern(f)})
	}
}

// failureOf falls back on the status alone, if the look at a rank's end has itself failed.
func failureOf(m *msg.Exited) evidence.Failure {
	if m.Failure != nil {
		return *m.Failure
	}
	return evidence.Failure{Signal: max(0, int(m.Status.Signal())), Code: max(0, m.Status.ExitStatus())}
}

// addLate takes the end of a rank in a job that is being stopped. That is a failure of the rank's own only if it has
// said so, or if no signal of rankrun's can have caused it.
func (fs *failures) addLate(m *msg.Exited, isUndisturbed bool) {
	if m.Failure == nil {
		return
	}
	mayBeOurs := !isUndisturbed || m.Status.Signal() == syscall.SIGTERM || m.Status.Signal() == syscall.SIGKILL
	if !mayBeOurs || fs.notices[m.Proc] != nil || m.Failure.Error.Kind != "" || m.Failure.Memory != nil {
		fs.add(m.Proc, *m.Failure, "")
	}
}

// forget drops the notice of a rank that has succeeded after all, as when only a child of its script has crashed.
func (fs *failures) forget(rank jobinfo.Proc) { delete(fs.notices, rank) }

// joined returns all that is known of one rank's failure.
func (fs *failures) joined(r failedRank) evidence.Failure {
	f := *r.evidence
	if notice := fs.notices[r.proc]; notice != nil && f.Memory == nil && explains(*notice, f) {
		end := f
		f = *notice
		f.Aborted = f.Aborted || end.Aborted
		if end.Aborted {
			f.Code = end.Code
		}
		if f.Error.Kind == "" && f.Place.Location == (evidence.Frame{}) && end.Error.Kind != "" {
			f.Error, f.Place = end.Error, end.Place
		}
	}
	f.First, f.World = r.proc.Rank, r.proc.SpawnedWorld()
	f.Ranks, f.Hosts = idset.Of(r.proc.Rank), []string{fs.Roster.Hosts[r.host].Name}
	return f
}

// explains reports whether a notice can be about a rank's end. A wrapper may turn any failure into a status of its own,
// and rankrun's SIGTERM may overtake one. But a rank that was killed by another signal has not died of the first.
func explains(notice, end evidence.Failure) bool {
	return end.Signal == 0 || end.Signal == notice.Signal || end.Signal == int(syscall.SIGTERM) && end.Fault.Code == 0
}

// list returns the failures, with the one that a headline is about first. It is nil if there is no such one.
func (fs *failures) list(headline string) (list []evidence.Failure) {
	const maxKinds = 16
	first := slices.IndexFunc(fs.ends, func(r failedRank) bool { return r.headline == headline })
	if first < 0 || headline == "" {
		return nil
	}
	indexOf := map[string]int{}
	var ranks []*idset.Builder
	var hasHost []map[int]bool
	for _, r := range slices.Concat(fs.ends[first:first+1], fs.ends[:first], fs.ends[first+1:]) {
		f := fs.joined(r)
		i, isKnown := indexOf[likeness(f)]
		if !isKnown && len(list) == maxKinds {
			continue
		}
		if !isKnown {
			i = len(list)
			indexOf[likeness(f)] = i
			list, ranks = append(list, f), append(ranks, &idset.Builder{})
			hasHost = append(hasHost, map[int]bool{r.host: true})
		}
		ranks[i].Add(r.proc.Rank)
		if !hasHost[i][r.host] {
			hasHost[i][r.host] = true
			list[i].Hosts = append(list[i].Hosts, f.Hosts...)
		}
	}
	for i := range list {
		list[i].Ranks = ranks[i].Set()
	}
	return list
}
