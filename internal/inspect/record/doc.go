// Package record is the recorder, a small C library that notes each MPI call of a rank in a page of shared memory,
// together with the Go that builds it, installs it and reads its pages.
//
// The order of events:
//
//  1. The launcher calls [Obtain], which finds a built recorder or compiles the embedded source in c/.
//  2. Each agent calls [Library.Install] and [Listen], and starts its ranks with [Preload] and [Listener.Env].
//  3. In MPI_Init, the recorder makes a page and sends its descriptor to the listener. See c/recorder.c.
//  4. The agent gets the page from [Listener.Take]. It calls [Page.Counters] often, to see whether the rank makes
//     progress, and [Page.Read] for a survey.
//
// The calls, their roles and the layout of the page have one source, in gen/. The files with ".gen." in their names
// are generated from it.
//
// The package reads and writes cache directories, runs a C compiler, and opens an abstract Unix socket. Where a file
// system may hang, it works under a timeout.
//
// A page is the rank's memory: the rank writes to it while it is read, and a bug in the program can overwrite it. The
// reader therefore checks every index and count that it finds there, and leaves out what may be half written. A rank
// of the Go package in mpi/ has no recorder, and sends a page of another format, in which it reports its own state.
package record

//go:generate go run ./gen
