// Package cli is rankrun's entry point and its subcommands.
//
// Main picks a subcommand from the table in main.go, has package cmdline parse the remaining arguments, and runs the
// subcommand. A first argument that names no subcommand means run, and so does any command line when rankrun is
// called as mpirun or mpiexec. The arguments by which rankrun starts its own parts, such as an agent, are handled in
// roles.go before all that.
//
// A new subcommand is a file with a type that implements the subcommand interface, and one line in that table. The
// help text, the manual page and the completion scripts follow from the table.
//
// Subcommands may touch anything. They print through their invocation, and start processes on hosts through its
// launcher, so tests can replace both. The real launcher takes over the process's signals and children, and can
// therefore be used only once in a process.
package cli
