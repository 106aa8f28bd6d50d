// Package proc is rankrun's interface to Linux processes. It starts, reaps, finds and kills them, and reads what the
// kernel says of their threads and sockets.
//
// A process that starts children makes one [Reaper] first, and starts them all through it. When it has finished with
// them, it passes [Descendants] to [KillAll], and waits until the Reaper is childless.
//
// The package makes system calls, reads /proc and /sys, asks the kernel about sockets over netlink, and reads the
// clock. It sends nothing over a network.
//
// Caveats:
//
//   - A process can end at any moment, so the functions that read /proc return a zero value, and no error, for one that
//     has gone or may not be read.
//   - A Reaper collects every child of its process. Package os/exec cannot wait for a child once there is one.
package proc
