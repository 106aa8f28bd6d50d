package jobinfo

import (
	"path"
	"slices"
	"strings"
)

// This file finds the program or script that a command runs, behind any tools and interpreters.

// A frontEnd is a program whose arguments name what really runs.
type frontEnd struct {
	names      string // separated by spaces, and without version numbers
	valued     string // its options whose value is the next argument
	inline     string // its options that give code in place of a file, after which there is nothing to name
	operands   int    // the arguments before the program that are no options, such as a subcommand
	takesNames bool   // it takes NAME=VALUE before the program
}

func frontEnds() []frontEnd {
	return []frontEnd{
		{names: "env", valued: "-u --unset -C --chdir", inline: "-S", takesNames: true},
		{names: "nohup setsid"},
		{names: "nsys", valued: "-o -t --output --trace", operands: 1},
		{names: "ncu", valued: "-o -k --set"},
		{names: "nice ionice stdbuf time", valued: "-n -c -i -o -e -f --format --output"},
		{names: "timeout", valued: "-k -s --kill-after --signal", operands: 1},
		{names: "taskset", operands: 1},
		{names: "numactl", valued: "-i -m -N -C -p --interleave --membind --cpunodebind --physcpubind --preferred"},
		{names: "gdb", valued: "-ex -iex -x -ix -d -cd --ex --iex --eval-command --command"},
		{names: "valgrind heaptrack"},
		{names: "strace ltrace", valued: "-o -e -s -E -P"},
		{names: "perf", valued: "-o -e -F -c --call-graph", operands: 1},
		{names: "conda mamba micromamba uv pixi poetry", valued: "-n --name -p --prefix -e --with", operands: 1},
		{names: "python pypy", valued: "-W -X", inline: "-c"},
		{names: "sh bash dash zsh ksh", valued: "-o -O", inline: "-c"},
		{names: "R Rscript julia perl ruby", valued: "-t -p -J", inline: "-e -E"},
	}
}

// ProgramName returns what to call a command: its program or its script, and not a tool in front of that. Where the
// command names neither, it returns the last tool.
func ProgramName(argv []string) string {
	name := path.Base(argv[0])
	if c, isContainer := FindContainer(argv); isContainer && c.Runtime == argv[0] {
		return c.programName()
	}
	bare := strings.TrimRight(name, "0123456789.")
	tools := frontEnds()
	i := slices.IndexFunc(tools, func(f frontEnd) bool { return isIn(f.names, bare) })
	if i < 0 {
		return name
	}
	rest := tools[i].command(argv[1:])
	// These Python modules run the script that follows them.
	for len(rest) > 1 && isIn("mpi4py mpi4py.futures mpi4py.run cProfile pdb", rest[0]) {
		rest = frontEnd{valued: "-o -s -rc", inline: "-c"}.command(rest[1:])
	}
	// A word with spaces is code or a command line. It may hold a secret, which must not get into a report.
	if len(rest) == 0 || strings.ContainsAny(rest[0], " \n;=") {
		return name
	}
	return ProgramName(rest)
}

// programName is the image's name unless the command gives a program, since a run script may take any arguments.
func (c Container) programName() string {
	if c.Verb == "exec" && len(c.Command) > 0 && !strings.ContainsAny(c.Command[0], " \n;=") {
		return ProgramName(c.Command)
	}
	return path.Base(c.Image)
}

// command returns the arguments from the program on, or none.
func (f frontEnd) command(args []string) []string {
	for operands := f.operands; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case isIn(f.inline, arg) || isIn(f.inline, "-c") && isClusterEndingInC(arg):
			return nil
		case isIn(f.valued, arg) && len(args) > 1:
			args = args[1:]
		case strings.HasPrefix(arg, "-") || f.takesNames && strings.Contains(arg, "="):
		case operands > 0:
			operands--
		default:
			return args
		}
	}
	return nil
}

// isClusterEndingInC recognizes options such as the -ec of "sh -ec CODE".
func isClusterEndingInC(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "c")
}

func isIn(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
