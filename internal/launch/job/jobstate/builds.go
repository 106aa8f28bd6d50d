package jobstate

import (
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file compares the files that the hosts have loaded.

// builds warns when hosts run different builds of the program or of the MPI library.
type builds struct {
	*fleetstate.Fleet
	files      map[int][]facts.File // by host
	warned     map[string]bool      // by what differs
	timerIsSet bool
}

type buildsDue struct{ step.IsEvent }

func newBuilds(f *fleetstate.Fleet) *builds {
	return &builds{Fleet: f, files: map[int][]facts.File{}, warned: map[string]bool{}}
}

// add takes a host's file. The comparison waits a moment for the other hosts, so that it can name the odd one out.
func (b *builds) add(host int, file facts.File) {
	b.files[host] = append(b.files[host], file)
	if !b.timerIsSet {
		b.timerIsSet = true
		b.Queue.After(time.Second/2, buildsDue{})
	}
}

func (b *builds) compare() {
	b.timerIsSet = false
	var hosts []facts.Host
	for _, h := range b.Roster.Hosts {
		hosts = append(hosts, facts.Host{Name: h.Name, Files: b.files[h.Number]})
	}
	for _, finding := range check.Builds(hosts) {
		// As further hosts report, the same difference is found again, with another list of hosts.
		subject, _, _ := strings.Cut(finding.Message, " on ")
		if !b.warned[subject] {
			b.warned[subject] = true
			b.Print.Always("WARNING: %s\n%s", finding.Message, finding.Fix)
		}
	}
}
