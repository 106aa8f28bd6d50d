package hostcheck

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file has the hosts try and time the network paths between them.

// connect tries all paths at once, so that those which hang cost one wait between them.
func (e *examination) connect(listenerLife time.Duration) {
	e.listen(listenerLife)
	e.Paths = slices.Concat(check.Rounds(e.Hosts)...)
	e.Sampled = len(e.Hosts) > check.AllPairsUpTo
	if len(e.Paths) == 0 {
		return
	}
	e.progress("trying " + words.Count(len(e.Paths), "connection"))
	e.test(func(facts.Path) bool { return true }, false)
	e.test(func(p facts.Path) bool { return p.Trouble != "" }, false) // again, since a host may only have been busy
}

// listen has each host open a listener. A host's clock should show a time between the question and the answer, and
// its skew is how far it lies outside of those.
func (e *examination) listen(life time.Duration) {
	e.token = rand.Text()
	e.ports = make([]int, len(e.Hosts))
	asked := time.Now()
	answers := e.askEach(fleetstate.AnswerTimeout, func(i int) msg.Question {
		return &msg.Listen{Token: e.token, Host: i, Life: life}
	})
	for i, answer := range answers {
		if listening, hasAnswered := answer.Message.(*msg.Listening); hasAnswered {
			clock := time.Unix(0, listening.Clock)
			e.ports[i] = listening.Port
			e.Hosts[i].Skew = min(0, clock.Sub(asked)) + max(0, clock.Sub(answer.At))
		}
	}
}

// measure times one direction of each pair of hosts. It does so in rounds, one for each distance between two hosts in
// the list, so that no host serves two measurements at once.
func (e *examination) measure() {
	hosts := len(e.Hosts)
	distanceOf := func(p facts.Path) int { return (p.To - p.From + hosts) % hosts }
	var distances []int
	for _, p := range e.Paths {
		distance := distanceOf(p)
		isShorterWay := 2*distance <= hosts // the pair's other direction has the rest of the distance
		if (e.Sampled || isShorterWay) && !slices.Contains(distances, distance) {
			distances = append(distances, distance)
		}
	}
	for round, distance := range distances {
		e.progress(fmt.Sprintf("timing the network: round %d of %d", round+1, len(distances)))
		e.test(func(p facts.Path) bool {
			isSecondDirection := 2*distance == hosts && p.From > p.To
			return distanceOf(p) == distance && p.Trouble == "" && !isSecondDirection
		}, true)
	}
	e.measureSlowPathsAlone()
}

// measureSlowPathsAlone gives each slow path further chances, in case the other measurements have disturbed it.
func (e *examination) measureSlowPathsAlone() {
	const tries, timeLimit = 2, 10 * time.Second
	began := time.Now()
	for range tries {
		for _, network := range check.Networks(e.Paths) {
			for _, path := range network.Paths {
				if network.IsSlow(path) && time.Since(began) < timeLimit {
					e.test(func(p facts.Path) bool { return p == path }, true)
				}
			}
		}
	}
}

// test has the chosen paths tried, or timed, and enters the results.
func (e *examination) test(isChosen func(facts.Path) bool, timed bool) {
	chosen := make([][]int, len(e.Hosts)) // by the host that connects: indexes into Paths
	for i, p := range e.Paths {
		if isChosen(p) {
			chosen[p.From] = append(chosen[p.From], i)
		}
	}
	answers := e.askEach(time.Minute, func(from int) msg.Question {
		if chosen[from] == nil {
			return nil
		}
		question := &msg.TestPaths{Token: e.token, Timed: timed}
		for _, i := range chosen[from] {
			question.Paths = append(question.Paths, e.Paths[i])
			question.Ports = append(question.Ports, e.ports[e.Paths[i].To])
		}
		return question
	})
	for from, answer := range answers {
		tested, hasAnswered := answer.Message.(*msg.PathsTested)
		for at, i := range chosen[from] {
			if hasAnswered {
				e.Paths[i] = better(e.Paths[i], tested.Paths[at])
			} else {
				e.Paths[i].Trouble = "the host that was to try it has not answered"
			}
		}
	}
}

// better returns the latest result for a path, or if it has been timed before, the better figures of the two.
func better(earlier, latest facts.Path) facts.Path {
	if earlier.Bandwidth == 0 {
		return latest
	}
	earlier.Latency = min(earlier.Latency, cmp.Or(latest.Latency, earlier.Latency))
	earlier.Bandwidth = max(earlier.Bandwidth, latest.Bandwidth)
	return earlier
}
