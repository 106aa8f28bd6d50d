// Package stack takes the stacks of running processes and names their frames. It needs no debugger and no cgo.
//
// The work is split between two processes. The caller stops the threads itself, because Yama may admit no tracer but an
// ancestor. A child process, the unwinder, reads programs and libraries, which may be huge, damaged, or on a file
// system that hangs. The caller can always kill it.
//
// One call of [Sampler.Sample] goes as follows.
//
//  1. The Sampler starts the unwinder (unwinder_process.go).
//  2. The [Tracer] stops each thread with ptrace, copies its registers and the top of its stack, and lets it go
//     (tracer.go, target.go). It repairs a system call that the stop has cut short (tracee.go, transfer.go).
//  3. The Sampler sends the copies to the unwinder, with a descriptor of the process's memory (wire.go).
//  4. The unwinder follows each stack by the modules' .eh_frame tables (unwind.go, cfi_*.go), names the frames from
//     symbols and DWARF (symbols.go, source.go), and answers with a [View] of each thread (view.go, proof.go).
//
// For a profile, the Sampler first tries perf events in step 2, which need no stop (events.go).
//
// The package reads /proc, the memory of other processes, their programs and libraries, and the clock. It never writes
// to a process's memory. It writes a thread's registers only to repair a system call.
//
// Caveats:
//
//   - A thread that is blocked in a system call which a stop would disturb is not stopped. Only its stack pointer and
//     program counter are then known, so its stack may end early.
//   - System calls can be repaired only on amd64. On arm64 the Tracer waits for a safe moment instead (safe_stop.go).
//   - If the unwinder fails, a second one is tried without debug information, so stacks then lack files and lines.
package stack
