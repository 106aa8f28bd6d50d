// Package core implements package mpi on untyped bytes: it matches messages, moves them between ranks, and runs the
// collectives.
//
// An [Engine] is one rank. One mutex guards all of it, and whichever goroutine holds the mutex makes progress on every
// message, not only on its own. Unexported methods expect the mutex to be held, unless they say otherwise or take it
// themselves. A field or parameter named rank is a rank in the world, and commRank is a rank in a communicator.
//
// # Order of events
//
//  1. [Start] makes the rank's shared memory and TCP listener, publishes their address through the launcher, and waits
//     for the other ranks (engine.go).
//  2. The first use of a peer connects to it (connect.go). Each direction between two ranks is then one ordered stream
//     of frames (header.go), through shared memory (inbox.go, ring.go) or over TCP (handshake.go, socket.go).
//  3. A call (pointtopoint.go, collective.go) makes requests (request.go), and posts them (send.go, receive.go).
//  4. The call polls until its requests are done. Between calls, a timer does the polling (progress.go).
//  5. A rank that makes no progress describes what it waits for on its page, for rankrun why (page.go, statement.go).
//  6. [Comm.Finalize] waits for all ranks, and frees everything.
//
// # The protocol
//
// A small message is eager: it is sent at once, and the receiver buffers it until a receive matches. Each sender has a
// credit with each receiver, which bounds those buffers. Any other message is a rendezvous: the sender sends a request
// to send (RTS), the receiver answers with a clear to send (CTS) once a receive matches, and then the data follow.
//
// When a rank dies or a collective fails, a notice is flooded to all ranks, and the calls that depend on it return an
// error instead of hanging (notice.go).
//
// # What it touches
//
// Shared memory and pipes, other ranks' descriptors in /proc, TCP, the agent's Unix socket, the clock and goroutines.
//
// # Caveats
//
// Blocking calls must not allocate once they are warm, which TestCallsDoNotAllocate checks, and the small functions on
// their path are written to be inlined. All hosts must have the same byte order. The JSON on the page is read by
// rankrun, which may be of another version, so fields may be added to it but not changed.
package core
