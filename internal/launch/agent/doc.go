// Package agent runs a job's ranks on one host: it starts, serves, watches and reaps them, and carries their input
// and output.
//
// The decisions are made in package agentstate, which never blocks. This package is its driver. Goroutines wait on the
// link, the sockets, the children, signals and timers, and post what happens as events. The driver steps the state
// machine for one event at a time, and begins the effects that come out (driver.go). An effect that can block gets a
// goroutine of its own, whose result is a further event. So a hung file system holds up that goroutine and nothing
// else.
//
// The packages below this one do the work of the larger effects:
//
//	cores    claims cores and binds ranks
//	monitor  installs the recorder, and gathers evidence
//	program  finds and starts a rank's program
//	rankenv  works out a rank's environment
//	rankio   makes a rank's descriptors, and carries its input and output
//
// To answer a new question of the launcher's, add a case to questions.go.
//
// # Caveats
//
// An agent adopts its ranks' orphans, and so does its parent, which is the launcher or a guard. When either dies,
// the other ends all that is left. An agent takes every descendant of its process for part of the job, so a process
// can run only one agent at a time.
package agent
