// Package place decides the host, the CPUs and the GPUs of each rank.
//
// # From a request to a plan
//
// The caller fills in a Request, with the help of the parsers for --map-by,
// --bind-to and --rank-by (options.go), for rankfiles (rankfile.go) and for LAMA
// (lama.go). Place then takes the same steps for every syntax:
//
//  1. Check refuses options that contradict each other (policy.go).
//  2. The options that are missing get Open MPI 5's defaults (rules.go).
//  3. Each host list becomes a pool of slots (slots.go).
//  4. The ranks of an app are mapped, one at a time, to a host and to an object on
//     it, such as a socket (mapper.go, explicit.go, lama_walk.go). A rank is bound
//     to CPUs at the moment when it is mapped (host.go).
//  5. The app's ranks get their numbers (numbering.go). Steps 4 and 5 repeat for
//     each app.
//  6. If no option speaks of CPUs, step 4 has bound nothing. The cores of each host
//     are now divided evenly among its ranks (shares.go), or into domains of a
//     size that another launcher's options or the scheduler give (domains.go).
//  7. If the request asks for GPUs, each host's ranks get theirs (gpus.go, gpu_choice.go). Unless other options have
//     chosen the CPUs, steps 4 and 6 have bound nothing, and the ranks are now bound beside their GPUs (gpu_cores.go).
//     Step 3 has lowered the slots to what the GPUs have room for (gpu_slots.go).
//  8. The plan gets warnings about ranks that share CPUs (warnings.go).
//
// A request that does not fit gets an error that names the limit and a way out
// (refusal.go). Every loop maps a rank or ends, so Place always returns, and the
// same input gives the same result.
//
// Cores that other jobs use are not known here. Each agent resolves those later,
// with ResolveClaims (claims.go).
//
// # Terms
//
//   - A slot is room for one rank on a host.
//   - A unit is what a bound rank uses up: a core, or a hardware thread if the
//     request counts those as cores. Units are numbered among a host's granted CPUs.
//   - A rank's width is the number of units that it uses up, as in PE=4.
//   - To oversubscribe is to put more ranks on a host than it has slots.
//   - To overload is to bind more than one rank to a unit.
//
// # Caveats
//
// The package does no I/O and reads no clock. It calls Cluster.Index and
// Request.MoreSlots, so Place blocks if those do.
//
// A world may have millions of ranks. The work for each rank must therefore not
// grow with the number of ranks or hosts, and should not allocate: ranks with the
// same CPUs share one binding, and hosts with the same Machine share one view.
package place
