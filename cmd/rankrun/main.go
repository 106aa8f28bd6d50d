// Rankrun starts MPI jobs, in place of mpirun, for programs built with any MPI.
package main

import (
	"os"
	"runtime"

	"github.com/rankrun/rankrun/internal/ui/cli"
)

// The kernel hands a signal to the process's first thread, even if that is blocked on
// a hung file system, and the signal then waits with it. So that thread is kept idle.
func init() { runtime.LockOSThread() }

func main() {
	go func() { os.Exit(cli.Main(os.Args)) }()
	select {}
}
