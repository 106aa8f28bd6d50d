// Package probe gathers the facts about this host that package check judges, and tests the network to other hosts.
//
// Every job gathers the [Basics]. The rest is for rankrun check. There each agent first reports its host's environment,
// software and load, and starts an echo server with [Listen]. The launcher then tells it which other hosts' servers to
// try with [TryAll]. With --mpi, the launcher also builds a small MPI program and runs it as a job (exchange.go).
//
// The package reads /proc, /sys and programs, starts child processes, asks DNS, and listens and connects over TCP.
// Reads of files have no timeout here, so a caller must allow for a file system that hangs.
package probe
