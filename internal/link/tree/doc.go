// Package tree carries messages between the launcher and its agents.
//
// A [Link] is any two-way byte stream that only the job's owner can reach: two pipes, an ssh channel or a TLS
// connection. Each [Frame] names the host that it comes from or the hosts that it is meant for. So one link serves a
// whole subtree, and a relay passes a frame on without decoding it.
//
// Each node of the tree, the launcher or a guard, keeps the links to its children in a [Hub]. The Hub reports a new
// child upward as Adopted, from which the nodes above learn the route to it. Both ends of a link then send heartbeats.
// The Hub reports a child that misses them as Silent, and one whose link ends as Lost.
//
// Posting a frame never blocks, so neither end can stall the other. Only a rank's output is written by a caller that
// waits. Output and input could be unbounded, so they are paced by the windows that package msg defines.
//
// The package touches only the streams that it is given, and the clock. It starts a goroutine for each child.
package tree
