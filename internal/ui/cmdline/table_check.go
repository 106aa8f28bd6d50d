package cmdline

// This file holds the options of check.

// CheckOptions is the options of check.
type CheckOptions struct {
	MPI       bool
	Save      string
	Against   string
	LastGiven string // the name of the last of these options that was given, for a subcommand that refuses them
}

func checkRows() []Option {
	return []Option{
		{
			Names: "--mpi",
			Help: "Also send messages between all hosts through your MPI library. Only this tests a fabric such as " +
				"InfiniBand. It needs the library's mpicc on PATH, or in $MPICC.",
			apply: noValue(func(p *parser) { p.checkOption("--mpi").MPI = true }),
		},
		{
			Names: "--save", Values: "FILE",
			Help:  "Save the results of the check in FILE, for later use with --against.",
			apply: store(parsePath, func(p *parser) *string { return &p.checkOption("--save").Save }),
		},
		{
			Names: "--against", Values: "FILE",
			Help: "List what differs from the check that was saved in FILE, such as one that you ran outside the " +
				"batch job.",
			apply: store(parsePath, func(p *parser) *string { return &p.checkOption("--against").Against }),
		},
	}
}

// checkOption records that one of check's options was given, and returns where its value goes.
func (p *parser) checkOption(name string) *CheckOptions {
	p.Check.LastGiven = name
	return &p.Check
}
