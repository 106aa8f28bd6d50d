// Package fleetstate is the state machine of a fleet: the hosts on which the launcher has started agents. It does no
// I/O, and reads no clock. Package fleet drives it.
//
// A fleet knows nothing of ranks. What it has been started for is its Work: running a job (package jobstate), or
// planning, checking, cleaning or looking at another launcher's job (work.go).
//
// The order of events is:
//
//  1. New makes a Host for each name in the host lists, and picks those that the work needs (roster.go).
//  2. On Start, the local agent is started, and then the other hosts, as a tree (startup.go, tree.go). Each host
//     says Hello, and is sent Welcome once it has its final parent.
//  3. When no host is awaited, Work.Begin is called. The work sends messages and asks questions (questions.go).
//  4. The work, a signal (signals.go), the time limit or a lost link (links.go) ends the fleet. Package ending
//     decides how, and the hosts are sent Stop.
//  5. Each host answers Done, or is given up on at the deadline (giveup.go).
//  6. The output is flushed, the last message is printed, and the Exit effect follows (exit.go).
package fleetstate
