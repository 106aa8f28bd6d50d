// Package alloc holds all that rankrun knows about batch schedulers: how to read a job's allocation, the command that
// starts a task on another host, their variables, and how to ask them about a job from outside it.
//
// Each scheduler is one file that returns a Scheduler, and one line in Schedulers. Other packages go by that value's
// fields, or by the functions here that ask all schedulers, and never by a scheduler's name. lsf.go and oar.go are
// the examples to copy.
//
// A launch uses the package in this order:
//
//  1. Detect finds the scheduler from the environment, and reads its Allocation.
//  2. Scheduler.Starter finds the starter program, and package remote runs it with Scheduler.Command.
//  3. Once a host has reported, Allocation.CheckLanding makes sure that it is the one that was meant, and
//     Allocation.Confine restricts it to the CPUs that the job was granted.
//
// The package reads the files that a scheduler's variables name, and searches PATH, with no timeout. The functions
// of listing.go run a scheduler's commands, as Detect does under Flux, and a LocalHost may ask DNS; all have timeouts.
// Variables come only from the Env that the caller passes, except that PBS also reads those of this process's
// ancestors.
package alloc
