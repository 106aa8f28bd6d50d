// Package rankio holds the descriptors between an agent and its ranks, and moves the bytes of their standard streams.
//
// Open makes one rank's descriptors before it starts. Output then carries its stdout and stderr to the launcher, and
// Input carries the launcher's stdin to it. A Reader follows any one descriptor, including a PMI or PMIx socket.
//
// The package touches pipes, sockets, pseudo-terminals and the link, and has a goroutine for each stream. Output
// bypasses the agent's state machine, and writes to the link itself, because it may be gigabytes.
package rankio
