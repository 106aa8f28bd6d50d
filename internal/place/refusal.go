package place

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/words"
)

func (p *pool) tooFewSlots(count int) error {
	wanted := p.sum(func(s *share) int { return s.used }) + count
	return p.explainSlots(fmt.Sprintf("%d ranks do not fit in %s", wanted, words.Count(p.slots(), "slot")), p.shares)
}

func (p *pool) tooFewOnHost(s *share, count int) error {
	return p.explainSlots(fmt.Sprintf("%d ranks do not fit in the %s of %s", s.used+count, words.Count(s.slots, "slot"), p.hosts[s.host].Name), []*share{s})
}

// explainSlots says what the hosts have, where their slots come from, and how to get more.
func (p *pool) explainSlots(headline string, shares []*share) error {
	const mostHosts = 4
	lines := []string{headline}
	spareThreads, spareCores := false, false
	for i, s := range shares {
		host := p.hosts[s.host]
		spareThreads = spareThreads || s.counted && host.Threads > s.slots
		spareCores = spareCores || !s.counted && host.Cores > s.slots
		if i < mostHosts {
			lines = append(lines, fmt.Sprintf("%s offers %s (%s) and has %s, %s.", host.Name,
				words.Count(host.Cores, "core"), words.Count(host.Threads, "hardware thread"), words.Count(s.slots, "slot"), p.origin(s)))
		}
	}
	if len(shares) > mostHosts {
		lines = append(lines, fmt.Sprintf("The other slots are on %s.", words.Count(len(shares)-mostHosts, "more host")))
	}
	switch host := p.hosts[shares[0].host]; {
	case spareCores && p.list.Style == hostlist.Option:
		lines = append(lines, fmt.Sprintf("Give a host more slots with a count, as in %s:%d.", host.Name, host.Cores))
	case spareCores:
		lines = append(lines, fmt.Sprintf("Give a host more slots on its line, as in: %s slots=%d", host.Name, host.Cores))
	case spareThreads:
		lines = append(lines, "Add --use-hwthread-cpus to give each hardware thread a slot.")
	}
	return errors.New(strings.Join(append(lines, "Add --oversubscribe to run more ranks than there are slots."), "\n"))
}

func (p *pool) origin(s *share) string {
	switch {
	case s.counted && p.ThreadsAsCores:
		return "one for each hardware thread"
	case s.counted:
		return "one for each core"
	}
	return "from " + p.list.Source
}

func (p *pool) tooFewHosts(app App) error {
	return fmt.Errorf("%d ranks do not fit on %s at %d for each; name more hosts, or ask for at most %d ranks",
		app.Count, words.Count(len(p.shares), "host"), app.PerHost, app.PerHost*len(p.shares))
}

func (p *pool) overLimit(wanted int) error {
	return fmt.Errorf("%d ranks are more than max_slots in %s allows, even with --oversubscribe; raise it, or ask for fewer", wanted, p.list.Source)
}
