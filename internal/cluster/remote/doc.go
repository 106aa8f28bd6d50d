// Package remote starts rankrun's own processes: a host's agent as a child, and the guard of another host through a
// remote shell or a scheduler. It holds nothing about any one scheduler; that is in package alloc.
//
// The launcher and every guard have one Starter, which takes orders and attaches the resulting links to a tree.Hub.
// Every host that it is told to start ends up attached, or is reported with msg.NotReached and a reason.
//
// Through a remote shell (login.go, script.go), the shell's stdin and stdout become the link:
//
//  1. The Starter runs /bin/sh on the host, and feeds it a script.
//  2. The script runs rankrun there if the host has this very build at the same path. Otherwise it asks for a copy,
//     which follows on stdin.
//  3. The guard prints tree.Greeting, and all that follows is frames.
//
// Through a scheduler (tasks.go, attempt.go, guardargs.go), the guard connects back, because a scheduler's starter
// program cannot carry a link:
//
//  1. The Starter opens a TLS listener, and runs the starter program with GuardArgs.
//  2. The guard reads the job's key, connects, and shows a token that identifies its host.
//  3. If the task ends instead, the host may be unable to see rankrun or the key. The start is tried again with
//     both in a staging directory (staging.go), in each directory that the hosts may share.
//
// The package starts and kills processes, writes files, listens on the network and uses the clock. A Starter reaps
// all children of its process, so a process can have only one. Any file operation may hang, so none is made on the
// goroutine that gives orders, and Release does not wait for them without limit.
package remote
