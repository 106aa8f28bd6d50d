// Package survey gathers the evidence about one host's ranks: from the recorder's pages, from /proc and from their
// stacks. It decides each rank's doubt, and so whether a deadlock can be proven. docs/proof.md gives that argument.
//
// An agent keeps one [Watch], and tells it when a rank starts, sends its page and ends (watch.go). It calls
// [Watch.Tick] twice a second, which notices when ranks make progress or cease to (tick.go). When the launcher asks,
// [Watch.Survey] goes through these steps (survey.go):
//
//  1. Read each rank's waits from its page, and its threads' states from /proc (rank.go), and judge them.
//  2. If stacks are asked for, take them (stacks.go), and judge whether they bear the record out.
//  3. For one rank after another, read its large tables (tables.go), check that it has not moved in the meantime, and
//     merge it with the ranks that are like it.
//
// The judging is in assessment.go, premises.go and stall.go. Those files take plain values, and read no file and no
// clock. The others read pages, /proc and the clock, and through package stack they stop threads for a moment and start
// a child process. A rank is never stopped but for a survey that asks for stacks.
//
// The ranks run on while they are surveyed, and any of them may end at any moment. Whatever could not be read, or does
// not agree with the rest, therefore becomes a doubt or a gap in the evidence, and never an error.
//
// A job that another launcher has started has no pages. It is found by its processes' variables (foreign.go), and is
// surveyed from /proc and stacks alone.
package survey
