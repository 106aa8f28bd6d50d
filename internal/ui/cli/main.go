// Package cli is rankrun's command line. One table of options drives parsing,
// help and the reference page.
package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/launch/agent"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/guard"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// Main runs the command that argv names, and returns its exit status.
func Main(argv []string) int {
	status, err := dispatch(filepath.Base(argv[0]), argv[1:])
	if err != nil {
		failure := exit.From(err, exit.Failure)
		if failure.Text != "" {
			fmt.Fprint(os.Stderr, words.Message(failure.Text))
		}
		return failure.Status
	}
	return status
}

// isStandIn reports whether rankrun was called through a link with another launcher's name.
func isStandIn(name string) bool {
	return strings.HasPrefix(name, "mpirun") || strings.HasPrefix(name, "mpiexec")
}

func dispatch(name string, args []string) (int, error) {
	if len(args) == 0 || isStandIn(name) {
		return run(name, args)
	}
	switch args[0] {
	case remote.AgentRole, remote.GuardRole, remote.ConnectingGuardRole:
		return 0, serve(args)
	case stack.UnwinderRole:
		stack.RunUnwinder()
		return 0, nil
	case remote.BuildRole:
		fmt.Println(remote.Build())
		return 0, nil
	case contact.RelayRole, recorderRole:
		return 0, assist(args)
	case "why":
		return withCommand(args[1:], (*command).why)
	case "ps":
		return withCommand(args[1:], (*command).ps)
	case "check":
		return withCommand(args[1:], func(c *command) (int, error) { return c.check(args[1:]) })
	case exchangeRole:
		return withCommand(args[1:], (*command).runExchange)
	case "info":
		return withCommand(args[1:], (*command).info)
	case "run":
		return run(name, args[1:])
	case "plan":
		return withCommand(args[1:], (*command).plan)
	case "topo":
		return withCommand(args[1:], (*command).topo)
	case "clean":
		return withCommand(args[1:], (*command).clean)
	case "help":
		return run(name, []string{"--help"})
	}
	return run(name, args)
}

// serve runs one of the parts that a job starts on a host.
func serve(args []string) error {
	proc.Rename("rankrun")
	proc.LimitThreads()
	host, err := strconv.Atoi(args[len(args)-1])
	errand, errErrand := remote.ParseGuardArgs(args[1:])
	switch {
	case args[0] == remote.ConnectingGuardRole && errErrand == nil:
		return guard.CallBack(errand)
	case args[0] == remote.ConnectingGuardRole || len(args) != 3 || err != nil:
		return exit.Errorf(exit.Usage, "%s is for rankrun's own use", args[0])
	case args[0] == remote.GuardRole:
		return guard.OverShell(args[1], host)
	}
	agent.Run(args[1], host)
	return nil
}

// recorderRole builds the recorder into a directory, for those who install rankrun.
const recorderRole = "--build-recorder"

func assist(args []string) error {
	switch {
	case args[0] == recorderRole && len(args) == 2:
		return record.Build(args[1])
	case args[0] == recorderRole && len(args) == 4:
		return record.CrossBuild(args[1], args[2], args[3])
	case args[0] == contact.RelayRole && len(args) == 3:
		fmt.Print(contact.Relay(args[1], contact.Question(args[2])))
		return nil
	}
	return exit.Errorf(exit.Usage, "write it as: rankrun %s DIR [ARCH COMPILER]", recorderRole)
}

func run(name string, args []string) (int, error) {
	return withCommand(args, func(c *command) (int, error) { return c.run(name) })
}

// run takes the name by which rankrun was called.
func (c *command) run(name string) (int, error) {
	switch {
	case c.document != nil:
		return 0, printOut(c.document())
	case c.version:
		fmt.Print(banner(name))
		return 0, nil
	}
	err := c.prepare(readingSlack, func(context.Context) error {
		if _, err := c.jobSpec(); err != nil {
			return exit.From(err, exit.Usage)
		}
		return c.checkReports()
	})
	if err == nil {
		err = c.prepare(buildingSlack, c.prepareWatch)
	}
	if err != nil {
		return 0, err
	}
	proc.LimitThreads()
	return job.Run(&c.spec).Status, nil
}

// withCommand reads the arguments of a command.
func withCommand(args []string, do func(*command) (int, error)) (int, error) {
	c, err := parseLine(args, thisSystem())
	if err == nil && c.appFile != "" {
		err = c.prepare(readingSlack, func(context.Context) error { return c.readAppFile(options()) })
	}
	if err != nil {
		return 0, exit.From(err, exit.Usage)
	}
	if c.help {
		fmt.Print(Help())
		return 0, nil
	}
	return do(c)
}

// clean runs a job of no ranks, since every agent sweeps its host.
func (c *command) clean() (int, error) {
	spec, err := c.sweepSpec()
	if err != nil {
		return 0, exit.From(err, exit.Usage)
	}
	if !spec.HomeHangs {
		_, _ = contact.Candidates() // which removes the cards of dead jobs
	}
	result := job.Run(spec)
	for _, swept := range result.Swept {
		if swept.Jobs == 0 {
			fmt.Printf("%s: nothing to remove\n", swept.Host)
		} else {
			fmt.Printf("%s: removed what %s had left\n", swept.Host, words.Count(swept.Jobs, "dead job"))
		}
	}
	return result.Status, nil
}
