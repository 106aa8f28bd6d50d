// Package agentstate holds an agent's decisions, as a state machine that never blocks. An Event goes into Step, and
// Effects come out. The driver in package agent carries the effects out, and passes their results in as events.
//
// The package touches nothing: it has no file, socket, clock, lock or goroutine. Its owner calls it from one
// goroutine at a time.
//
// # Order of events
//
//  1. The launcher sends Welcome. The state machine has the host prepared, and starts its heartbeat.
//  2. For each world the launcher sends Assignments and Launch. The state machine has the cores claimed and the ranks
//     started.
//  3. While ranks run, it answers their PMI and PMIx requests (wireup.go), forwards signals (signals.go), reports
//     those that are late for MPI_Init (arrivals.go), and reports each rank's exit (ranks.go).
//  4. Stop, or the loss of the link, begins the shutdown: TERM, KILL, removal of the job's files, and Done.
//     The table in phases.go lists every phase, and shutdown.go says what each one does.
//
// The scripts in testdata show these exchanges. After a change, go test -update rewrites their expected effects.
//
// # Caveats
//
// Ranks' output does not pass through the state machine, since it is too bulky. The state machine only says when it
// must end.
//
// Timers are never cancelled. The state machine ignores an event that comes too late to matter.
//
// Some effects have no time limit here, such as removing a large directory or sending output to a slow reader.
// The launcher decides how long to wait for those. Once the launcher is gone, orphanLifetime bounds them all. Prepare
// is the exception: the loss of the link is noticed only after it, so its file operations have timeouts of their own.
package agentstate
