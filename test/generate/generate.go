// Package generate writes correct MPI programs that look deadlocked for a while.
//
// A program is a script for test/e2e/testdata/interpreter. Each line holds a rank, the
// number of one of its routines, a step and the step's arguments. A rank starts in
// routine 0, and runs the others as threads or callbacks.
//
// A program is a sequence of communication patterns, each of which completes the calls
// that it starts, with no help from buffering. All ranks go through the patterns in the
// same order, so they cannot deadlock. Only the pattern smallSends relies on buffering.
//
// The package touches nothing: a program depends only on its seed and its setting.
package generate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// This file holds the entry points, and the builder that all patterns write to.

// A Program is a script and the number of ranks that it needs.
type Program struct {
	Ranks  int
	Script string
}

// A Setting is where a program is to run.
type Setting int

// The settings.
const (
	OneHost Setting = iota
	// SlowNetwork has three hosts with one rank each. Their links are slow, and a program can interrupt them.
	SlowNetwork
)

// Correct returns the program that a seed stands for. It has one long pause, and may have short ones.
func Correct(seed uint64, setting Setting) Program {
	b := newBuilder(seed, setting)
	b.initialize()
	if setting == SlowNetwork {
		b.networkPattern()
	}
	for range 1 + b.random.IntN(3) {
		b.pattern(b.world)
	}
	b.finalize()
	b.addPauses()
	return b.program()
}

// Deadlocked returns a program with a real deadlock. SIGALRM ends it once that has lasted as long as a long pause.
func Deadlocked(seed uint64, setting Setting) Program {
	b := newBuilder(seed, setting)
	b.stepAll(b.world, "init level=single")
	b.barrier(b.world)
	receiver, sender := b.pair(b.world)
	b.step(receiver, "alarm")
	b.step(receiver, "recv comm=0 from=%d tag=1 count=1", sender)
	b.stepAll(b.world, "collective kind=allreduce comm=0 count=1 root=0")
	b.stepAll(b.world, "finalize")
	return b.program()
}

// A builder holds a program while it is written.
type builder struct {
	random  *rand.Rand
	setting Setting
	world   comm
	level   threadLevel

	lines      []string
	points     []point
	routine    []int // by rank: the routine that its steps go to
	lastNumber int
	lastTag    int

	early      map[int]int // by rank: the routine of a thread that is older than MPI, and still waits for work
	depth      int         // of patterns inside others
	inCallback bool
	unreceived int  // messages that a receive with MPI_ANY_TAG would take by mistake
	longWait   bool // the network makes ranks wait, so no long pause is needed
}

// A comm is an intracommunicator of at least two ranks.
type comm struct {
	number  int
	members []int // their ranks in MPI_COMM_WORLD, which is how a builder names them
}

// rankOf returns a member's rank in the communicator.
func (c comm) rankOf(member int) int { return slices.Index(c.members, member) }

func newBuilder(seed uint64, setting Setting) *builder {
	b := &builder{random: rand.New(rand.NewPCG(seed, uint64(setting))), setting: setting, early: map[int]int{}}
	ranks := 3
	if setting == OneHost {
		ranks = pick(b, 2, 3, 3, 3, 4)
	}
	for rank := range ranks {
		b.world.members = append(b.world.members, rank)
	}
	b.routine = make([]int, ranks)
	return b
}

func (b *builder) program() Program {
	lines := slices.DeleteFunc(b.lines, func(line string) bool { return line == "" })
	return Program{Ranks: len(b.world.members), Script: strings.Join(lines, "\n") + "\n"}
}

// step adds a step to the routine that a rank is in.
func (b *builder) step(rank int, format string, args ...any) {
	b.lines = append(b.lines, fmt.Sprintf("%d %d %s", rank, b.routine[rank], fmt.Sprintf(format, args...)))
}

func (b *builder) stepAll(c comm, format string, args ...any) {
	for _, rank := range c.members {
		b.step(rank, format, args...)
	}
}

// inRoutine sends the steps that write adds for some ranks to another of their routines.
func (b *builder) inRoutine(routine int, ranks []int, write func()) {
	before := slices.Clone(b.routine)
	for _, rank := range ranks {
		b.routine[rank] = routine
	}
	write()
	b.routine = before
}

// newNumber names a routine, request, communicator or window. No number is used twice.
func (b *builder) newNumber() int {
	b.lastNumber++
	return b.lastNumber
}

// newTag returns a tag that no other pattern uses. Many are equal modulo 8, which the recorder counts together.
func (b *builder) newTag() int {
	b.lastTag += pick(b, 1, 3, 8, 8)
	return b.lastTag
}

func (b *builder) oneIn(n int) bool { return b.random.IntN(n) == 0 }

func (b *builder) shuffled(c comm) []int {
	members := slices.Clone(c.members)
	b.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

// pair returns two different members.
func (b *builder) pair(c comm) (first, second int) {
	members := b.shuffled(c)
	return members[0], members[1]
}

// some returns at least one member.
func (b *builder) some(c comm) []int { return b.shuffled(c)[:1+b.random.IntN(len(c.members))] }

func pick[T any](b *builder, choices ...T) T { return choices[b.random.IntN(len(choices))] }
