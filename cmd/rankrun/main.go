// Rankrun starts MPI jobs, in place of mpirun, for programs built with any MPI.
package main

import (
	"os"
	"runtime"

	"github.com/rankrun/rankrun/internal/ui/cli"
)

// The first thread is kept idle, and all work is done on others. The kernel hands a signal to that thread even if it
// is blocked on a hung file system, and the signal would then wait with it.
func init() { runtime.LockOSThread() }

func main() {
	go func() { os.Exit(cli.Main(os.Args)) }()
	select {}
}
