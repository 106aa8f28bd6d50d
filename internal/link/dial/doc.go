// Package dial makes authenticated connections between a job's processes, over TLS 1.3. A guard uses it to connect to
// its parent in the tree, and a command such as rankrun why to reach a launcher on another host.
//
// All of a job's processes hold one random key. Each derives the same key pair from it, and accepts only a peer that
// proves to have that pair too. So there is no certificate authority, and neither host names nor clocks matter.
//
// The order of events is:
//
//  1. The server calls [Listen], and registers a token with [Listener.Expect].
//  2. The client gets the key, the token and the server's addresses by other means, and calls [Connect].
//  3. After the handshake the client sends the token on one line, and the server answers with the client's host number.
//     The connection then belongs to the callers.
//
// The package listens on all of the host's addresses, connects over TCP, and reads the clock. Anyone on the network can
// open a connection, so the number of those that have not authenticated is bounded.
package dial
