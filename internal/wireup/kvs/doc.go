// Package kvs is the key-value store under both wire-up protocols. Wire-up is how
// ranks learn each other's network addresses during MPI_Init.
//
// There are three parts. Each agent has a Store, which the PMI and PMIx sessions of
// its ranks share. Each guard has a FenceMerger for the hosts below it. The launcher
// has the Coordinator, which completes fences and keeps published names.
//
// # Order of events
//
// The names that begin with "msg." are messages between the hosts and the launcher.
//
//  1. Store.Add makes a world known on a host, before its ranks start.
//  2. A rank enters MPI_Init (Join). The first one on each host causes msg.Initialized.
//  3. The rank offers its addresses, as one opaque blob for PMIx (Commit) or as pairs
//     of strings for PMI-1 (Put). Nothing is sent yet.
//  4. The rank enters a fence (Enter, Barrier). When all of a host's members have
//     entered, the host sends one msg.FenceIn with their data. Each guard merges those
//     of its subtree into one. A fence whose members share a host sends nothing,
//     unless it needs a context id or an earlier instance is still open.
//  5. When all members are counted, the Coordinator sends msg.FenceOut to their hosts,
//     with a table of all the data. The stores keep the table and release the ranks.
//  6. A rank reads a peer's data (Get, Cached). If no fence has brought it, Fetch sends
//     msg.Fetch, which the Coordinator passes to the peer's host. msg.Reply comes back
//     the same way, once the peer has committed or ended.
//  7. The rank leaves MPI (Finalize) or ends (Ended). A wrapper script may start another
//     MPI program as the same rank, which begins again at step 2 with a higher init count.
//  8. msg.Forget removes a world whose ranks have all ended.
//
// At any time a rank may publish, look up or unpublish a name, or spawn. Each of
// those is one message to the launcher, and one msg.Reply.
//
// # Not implemented
//
//   - A fence has no timeout, and does not fail when a member dies. The launcher ends
//     the job, or the watchdog explains the wait.
//   - Published names are visible in one job only, and any rank may unpublish any name.
//   - A pair cannot be deleted. A later Put of its key replaces it.
//   - Records and tables are not validated, since only rankrun's own processes write them.
//
// # Caveats
//
// The package does no I/O, reads no clock and takes no lock. It sends through a
// function that its owner supplies, and messages between two nodes must keep their
// order. It answers through callbacks, which may run before the method returns. The
// owner must call it from one goroutine at a time.
package kvs
