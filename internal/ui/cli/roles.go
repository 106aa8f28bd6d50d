package cli

import (
	"strconv"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/launch/agent"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/guard"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the roles: the first arguments by which rankrun starts other parts of itself. They are in no help
// text.

// recorderRole builds the recorder into a directory, for those who install rankrun.
const recorderRole = "--build-recorder"

// roles returns each role's function, whose invocation has the arguments that follow the role.
func roles() map[string]func(*invocation) error {
	return map[string]func(*invocation) error{
		remote.AgentRole:           runAgent,
		remote.GuardRole:           runGuard,
		remote.ConnectingGuardRole: runConnectingGuard,
		stack.UnwinderRole:         runUnwinder,
		contact.RelayRole:          relayQuestion,
		exchangeRole:               serveExchange,
		recorderRole:               buildRecorder,
	}
}

// becomeDaemon prepares the process to be an agent or a guard. It may have been started through /proc, whose file
// name would otherwise be the one that ps shows.
func becomeDaemon() {
	proc.Rename("rankrun")
	proc.LimitThreads()
}

func notForUsers(role string) error {
	return exit.Errorf(exit.Usage, "%s is for rankrun's own use", role)
}

// parseJobAndHost reads the arguments of an agent or a guard: a job's id and a host's number.
func parseJobAndHost(args []string) (jobID string, host int, ok bool) {
	if len(args) != 2 {
		return "", 0, false
	}
	host, err := strconv.Atoi(args[1])
	return args[0], host, err == nil
}

func runAgent(in *invocation) error {
	jobID, host, ok := parseJobAndHost(in.args)
	if !ok {
		return notForUsers(remote.AgentRole)
	}
	becomeDaemon()
	agent.Run(jobID, host)
	return nil
}

func runGuard(in *invocation) error {
	build := len(in.args) - 1
	jobID, host, ok := parseJobAndHost(in.args[:max(0, build)])
	if !ok {
		return notForUsers(remote.GuardRole)
	}
	if err := remote.TakeOverShell(in.args[build]); err != nil {
		return err
	}
	becomeDaemon()
	return guard.OverShell(jobID, host)
}

func runConnectingGuard(in *invocation) error {
	args, err := remote.ParseGuardArgs(in.args)
	if err != nil {
		return notForUsers(remote.ConnectingGuardRole)
	}
	becomeDaemon()
	return guard.ConnectBack(args)
}

func runUnwinder(*invocation) error { //nolint:unparam // All roles have this type.
	stack.RunUnwinder()
	return nil
}

// serveExchange passes the job's exit status on as an error with no text.
func serveExchange(in *invocation) error {
	status, err := in.parseAndRun(runExchange, helpText)
	if err == nil && status != 0 {
		return &exit.Error{Status: status}
	}
	return err
}

// relayQuestion asks a job on this host, for a why or ps that runs on another.
func relayQuestion(in *invocation) error {
	if len(in.args) != 2 {
		return recorderUsage()
	}
	_ = in.print(contact.Relay(in.args[0], contact.Question(in.args[1]))) // The caller notices a missing answer.
	return nil
}

func buildRecorder(in *invocation) error {
	switch len(in.args) {
	case 1:
		return record.Build(in.args[0])
	case 3:
		return record.CrossBuild(in.args[0], in.args[1], in.args[2])
	}
	return recorderUsage()
}

func recorderUsage() error {
	return exit.Errorf(exit.Usage, "write it as: rankrun %s DIR [ARCH COMPILER]", recorderRole)
}
