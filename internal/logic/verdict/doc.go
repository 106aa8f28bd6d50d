// Package verdict decides what is wrong with a job, from one snapshot of its ranks. Its Result holds typed values
// and no sentences: package diagnose puts those in words. It touches no file, network or clock.
//
// # Order of events
//
// Decide works in four steps.
//
//  1. It joins the hosts' parts of the snapshot into one World (world.go), and compares the collectives that the
//     members of each communicator have made (mismatch.go).
//  2. It finds what each open operation depends on: for sends and receives by replaying MPI's matching (messages.go,
//     matching.go), and for collectives by comparing how many each member has begun (collectives.go).
//  3. It joins those dependencies into a wait graph (waits.go, graph.go).
//  4. It tries the rules of decide.go in order. The first that fits gives the Verdict, the Cause and the culprits.
//     For a deadlock, the rules of causes.go then look for the mistake behind it.
//
// # The proof
//
// A job can be killed on a proof, so a proof must never be false. A proof is a set of ranks, at least one of them
// waiting, of which none can go on unless another of the set goes on first. Suppose that some rank of the set does go
// on, and take the first one that does. It needed another to go before it, which is a contradiction.
//
// The set is found by elimination. All ranks start in it. Every rank that might go on by itself is taken out: one that
// computes, moves, was not seen or is in doubt. Then every rank is taken out whose wait could be ended by those that
// are already out, until nothing changes. A rank that has finished with MPI stays in, since it will free nobody. What
// remains is the greatest such set, and finding it takes time linear in the size of the graph.
//
// The proof is sound if the graph never overstates what a rank needs. These are the only needs that it holds:
//
//   - A receive needs one of its possible senders, if all their messages are counted and none is left for it once the
//     receives posted before it have taken theirs.
//   - A synchronous send needs its receiver, if both ends are counted and no posted receive takes its message.
//   - A collective needs the members that have not begun it, if MPI makes its result depend on them.
//   - A standard send, or a collective that MPI allows to end early, needs the other ranks only because it has not
//     ended. That counts only if no slow network or long copy could be holding it up (slow.go).
//   - A wait for all of several operations is stuck if one of them is. Any other wait is stuck only if every one of its
//     operations is on record, and no rank that could end one of them goes on.
//
// Whatever is unknown gives a rank fewer needs or takes it out at the start, and either can only make the set smaller.
// So a lack of evidence can lose a proof, but cannot make one.
//
// # Caveats
//
// The hosts are not surveyed at the same instant. A rank therefore counts as blocked only if it has stood still for
// as long as the whole survey took, so that there was a moment at which all ranks of the set were as recorded.
//
// Whether a single rank really is blocked in its recorded call is judged by its agent, which otherwise gives it an
// evidence.Doubt. This package judges only what depends on several ranks. docs/proof.md lists all premises, and what is
// assumed of the MPI library. Only Deadlock and Mismatch can be proven; the other verdicts are the likeliest cause.
//
// # Making a change
//
// A new verdict is a constant in result.go and a rule in the list in decide.go. A finer distinction within a verdict is
// a Cause. Package diagnose then needs a summary for the first, and advice for the second.
package verdict
