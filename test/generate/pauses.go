package generate

import "fmt"

// This file decides where ranks pause, which is what makes a program look deadlocked.

// A point is an empty line of the script, which may become a pause.
type point struct {
	line, rank, routine int
	mayCallMPI          bool
}

// These weights give the odds that a point gets the long pause.
const (
	usual      = 1
	likely     = 6
	veryLikely = 30 // The rank's record or stack is easy to misread there.
)

// mayPause lets a rank pause before its next step.
func (b *builder) mayPause(rank, odds int) { b.addPoint(rank, odds, true) }

// mayPauseOutsideMPI is mayPause for a point at which the rank must not call MPI.
func (b *builder) mayPauseOutsideMPI(rank, odds int) { b.addPoint(rank, odds, false) }

func (b *builder) addPoint(rank, odds int, mayCallMPI bool) {
	for range odds {
		b.points = append(b.points, point{len(b.lines), rank, b.routine[rank], mayCallMPI})
	}
	b.lines = append(b.lines, "")
}

// addPauses turns some points into pauses. The short ones vary the order in which ranks arrive.
func (b *builder) addPauses() {
	for range b.random.IntN(3) {
		b.pauseAt(pick(b, b.points...), pick(b, "sleep", "compute"), "short")
	}
	if b.longWait {
		return
	}
	p := pick(b, b.points...)
	ways := []string{"sleep", "sleep", "compute", "stop", "stop_later"}
	if p.mayCallMPI {
		ways = append(ways, "poll", "call_mpi")
	}
	if b.level != single {
		ways = append(ways, "join")
	}
	if b.setting == SlowNetwork {
		ways = append(ways, "outage", "outage", "outage")
	}
	b.pauseAt(p, pick(b, ways...), "long")
}

func (b *builder) pauseAt(p point, how, length string) {
	b.lines[p.line] = fmt.Sprintf("%d %d pause how=%s length=%s", p.rank, p.routine, how, length)
}
