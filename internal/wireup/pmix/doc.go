// Package pmix serves PMIx, the wire-up protocol of Open MPI and of some builds of MPICH.
//
// The PMIx standard defines an API and no wire format. This package speaks the format
// of OpenPMIx, as its client libraries from 2.1 to 6 use it. A rank connects over TCP to
// the port on 127.0.0.1 that Server.Env names. Every message is a 16-byte header and a
// body. A request's body starts with a command, and its reply repeats the header's tag.
//
// # Order of events
//
//	rank sends    reply                                          file
//	handshake     success, if it names a rank of this host       handshake.go
//	job info      the world's sizes, this host's ranks and       jobinfo.go
//	              their CPUs, any cached topology, and the
//	              hosts of the other ranks                       layout.go
//	commit        success; the rank's addresses are stored       modex.go
//	fence         success, held until all members have entered   fence.go
//	get           all data of one peer, held until it commits    modex.go
//	job control   success; files to remove at the job's end      control.go
//	finalize      success                                        control.go
//
// The exchange of addresses by commit, fence and get is what Open MPI calls the modex. A
// rank learns its peers' addresses only by asking. What it is sent at its start grows with
// the ranks up to MaxListedRanks, and beyond that only with the hosts.
//
// Between job info and finalize a rank may also publish, look up and unpublish names
// (names.go), spawn, connect and disconnect (spawn.go), construct and destruct groups
// (group.go), and log text (control.go). An abort gets no reply.
//
// # Not implemented
//
//   - Tools. Their handshake is refused.
//   - Events. Registering and notifying succeed, but no event is ever delivered.
//   - Queries, forwarded I/O, allocation requests, and job control other than the
//     removal of files. These and all unknown commands are answered "not supported", and
//     so is a request that holds a value of an unknown type.
//   - The shared-memory stores, fully described buffers, and encodings before "v21".
//   - Translation between the two encodings. A rank cannot read the data of a peer whose
//     library uses the other one.
//   - Timeouts, except that of a lookup.
//
// # Caveats
//
// The package does no I/O. The agent accepts connections, asks the kernel who owns them,
// and passes their bytes to Session.Feed. A reply may be sent while another session is
// fed, so a Server, its sessions and its store must be used from one goroutine at a time.
//
// A handler first reads its whole request, and does nothing if the decoder has failed.
// A malformed request thus has no effect, and costs only its own connection.
package pmix
