// Rankrun starts MPI jobs, in place of mpirun, for programs built with any MPI.
package main

import (
	"os"

	"github.com/rankrun/rankrun/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
