package usage

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file tells from a rank's page what it is doing.

// A state is what a rank does at one sample.
type state int

const (
	absent     state = iota // it has not returned from MPI_Init, or has ended
	unrecorded              // it runs, and only its stack can say more
	outside
	inMPI
	finalizing
)

// isInSpan reports whether the time counts as the rank's.
func (s state) isInSpan() bool { return s == unrecorded || s == outside || s == inMPI }

// A rank is what the Sampler keeps of one, for all collectors.
type rank struct {
	number, index int
	firstPid      int // that was started, which may be a wrapper
	program       *program
	page          *record.Live // nil if there is none
	whyUnmapped   error
	hasEnded      bool

	now, before record.Moment
	state       state
	site        int  // an index into sites, while the state is inMPI
	isLasting   bool // see profile.Lasting
	pollMeter   pollMeter
	callRate    float64 // its calls in a second, as a running mean
	weight      float64 // of the sample
	blur        float64 // the chance that the sample has itself caused a wait

	sites     []site
	siteIndex map[site]int
	waits     []profile.Wait
	scratch   profile.Wait

	counters counters
}

// A site is an MPI call at one place. A page gives the address, and a stack the location.
type site struct {
	call     string
	program  *program
	address  uint64
	location *evidence.Frame
}

func newRank(number, index int) *rank {
	return &rank{number: number, index: index, siteIndex: map[site]int{}, waits: []profile.Wait{{profile.Anyone()}}}
}

func (r *rank) started(pid int) {
	r.firstPid = pid
	if r.program == nil {
		r.follow(pid)
	}
}

func (r *rank) recorded(pid int, page *record.Live, err error) {
	if r.page != nil {
		r.page.Close()
	}
	r.page, r.whyUnmapped = page, err
	r.follow(pid)
}

func (r *rank) follow(pid int) {
	r.program = &program{pid: pid, rank: r.number}
	r.counters = counters{thread: pid, searchAfter: r.counters.searchAfter}
	r.counters.latest.asleep = 1 // So it is probed until its first interval is known.
}

func (r *rank) readPage() {
	if r.page != nil {
		r.before, r.now = r.now, r.page.Now()
	}
}

// interpret sets the state from what readPage has read.
func (r *rank) interpret(elapsed time.Duration) {
	const fewStepsPerTick, stepsPerCall, smoothing = 6, 2, 16
	isPolling := r.page != nil && r.pollMeter.isWaiting(r, elapsed)
	switch m := &r.now; {
	case r.hasEnded || r.program == nil:
		r.state = absent
	case r.page == nil || m.IsUnknown && m.Stage != evidence.Finalized:
		r.state = unrecorded
		r.counters.outside += elapsed
	case m.Stage == evidence.InFinalize:
		r.state, r.isLasting = finalizing, false
	case m.Stage != evidence.Running:
		r.state = absent
	case m.InCall || isPolling:
		r.state = inMPI
		r.site = r.indexOf(site{call: m.Call, program: r.program, address: m.Place})
		// Ranks that take turns on a CPU wait for each other for the length of a turn, however even their work is.
		steps := m.Steps - r.before.Steps
		r.isLasting = steps == 0 || !r.counters.isDenied() && steps <= fewStepsPerTick*uint64(elapsed/profile.Tick)
	default:
		r.state = outside
		r.counters.outside += elapsed
	}
	if steps := r.now.Steps - r.before.Steps; r.before.Stage == evidence.Running && r.now.Steps >= r.before.Steps {
		r.callRate += (float64(steps)/stepsPerCall/elapsed.Seconds() - r.callRate) / smoothing
	}
}

// indexOf returns a site's index. Once there are very many, further ones are told apart only by their call.
func (r *rank) indexOf(s site) int {
	const maxSites = 256
	if r.site < len(r.sites) && r.sites[r.site] == s {
		return r.site
	}
	index, isKnown := r.siteIndex[s]
	switch anywhere := (site{call: s.call}); {
	case isKnown:
		return index
	case len(r.sites) >= maxSites && s != anywhere:
		return r.indexOf(anywhere)
	case len(r.sites) >= 2*maxSites: // Only a damaged page has so many names of calls.
		return 0
	}
	if s.program != nil {
		s.program.kept.Keep(s.address)
	}
	r.siteIndex[s] = len(r.sites)
	r.sites = append(r.sites, s)
	return len(r.sites) - 1
}

// instant describes the present sample. Once a rank has had very many different waits, further ones are for anyone.
func (r *rank) instant() profile.Instant {
	const maxWaits = 48
	switch {
	case r.state == outside || r.state == inMPI && r.now.IsFileIO:
		return profile.Working
	case r.state == finalizing:
		return profile.FirstWait
	case r.state != inMPI:
		return profile.Unseen
	}
	r.scratch = r.page.AppendWait(r.scratch[:0], r.now)
	index := slices.IndexFunc(r.waits, func(w profile.Wait) bool { return slices.Equal(w, r.scratch) })
	if index < 0 && len(r.waits) < maxWaits {
		index = len(r.waits)
		r.waits = append(r.waits, slices.Clone(r.scratch))
	}
	instant := profile.FirstWait + profile.Instant(max(index, 0))
	if r.isLasting {
		instant |= profile.Lasting
	}
	return instant
}
