// Package pmi serves PMI-1, the wire-up protocol of MPICH, MVAPICH and Intel MPI.
//
// A rank inherits one end of a socket pair, which the variable PMI_FD names. A Session
// is the other end. Requests and replies are lines of the form "cmd=name key=value",
// and a client waits for each reply before it sends the next request.
//
// # Order of events
//
//	rank sends          reply              meaning
//	init                response_to_init   MPI_Init has begun; the version must be 1
//	get_maxes           maxes              the size limits of names, keys and values
//	get_appnum          appnum             which of the job's programs the rank runs
//	get_my_kvsname      my_kvsname         the name of the world's key-value space
//	get                 get_result         PMI_process_mapping: which ranks share a host
//	put                 put_result         the rank's network address
//	barrier_in          barrier_out        held until the whole world has sent barrier_in
//	get                 get_result         a peer's address; a missing key fails at once
//	finalize            finalize_ack       MPI_Finalize
//
// Clients may repeat put, barrier_in and get. Between init and finalize they may also
// send get_universe_size, publish_name, lookup_name and unpublish_name, and spawn, which is
// the one request of several lines (spawn.go). abort may come at any time, and gets no
// reply. After finalize, a wrapper script's next MPI program may send init on the same socket.
//
// # Not implemented
//
//   - PMI-2. Its init is refused, and the user is told why.
//   - More than one key-value space for a world: the kvsname of a request is ignored.
//   - The limits that maxes reports are not enforced. Only the length of a line is.
//
// Any other request is an error, after which the agent closes the connection.
//
// # Caveats
//
// The package does no I/O. The agent passes the rank's bytes to Feed, and gets replies
// through Config.Send, possibly while it feeds another session. All sessions of a host
// share one kvs.Store, so they must be used from one goroutine at a time.
package pmi
