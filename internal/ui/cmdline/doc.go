// Package cmdline reads a command line in the dialects of Open MPI's mpirun and of the mpiexec of MPICH (Hydra), Intel
// and Cray (PALS), and builds the Spec of the job that it asks for. All subcommands share its one table of options,
// which also drives the help text and the reference page.
//
// There are two steps:
//
//  1. Parse yields Options. It reads Open MPI's parameter files, then variables, then the arguments, so that each
//     wins over the one before. Options.ReadAppFile adds the programs of --app. The files table_*.go hold the
//     options, one topic each, and parameters.go holds the Open MPI parameters that are meant for the launcher.
//  2. Options.Spec builds a job.Spec. It decides what depends on several options together: the mapping, each
//     program's hosts, and whether the scheduler or a remote shell starts them. The files spec*.go do this.
//
// The package reads files and may look host names up. It starts no process, prints nothing, and takes variables
// only from the Process that it is given, so it can also read the command line of another launcher. Remarks for the
// user are collected in the Spec's Notes.
//
// Parse never waits without limit for a file. ReadAppFile and Spec do wait for the files that the user has named,
// so a caller that must heed a signal or a time limit runs them in a goroutine.
package cmdline
