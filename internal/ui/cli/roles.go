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
func roles() map[string]func(*invocation) (int, error) {
	return map[string]func(*invocation) (int, error){
		remote.AgentRole:           runAgent,
		remote.GuardRole:           runGuard,
		remote.ConnectingGuardRole: runConnectingGuard,
		remote.BuildRole:           printBuild,
		stack.UnwinderRole:         runUnwinder,
		contact.RelayRole:          relayQuestion,
		exchangeRole:               func(in *invocation) (int, error) { return in.parseAndRun(runExchange) },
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

func runAgent(in *invocation) (int, error) {
	jobID, host, ok := parseJobAndHost(in.args)
	if !ok {
		return 0, notForUsers(remote.AgentRole)
	}
	becomeDaemon()
	agent.Run(jobID, host)
	return 0, nil
}

func runGuard(in *invocation) (int, error) {
	jobID, host, ok := parseJobAndHost(in.args)
	if !ok {
		return 0, notForUsers(remote.GuardRole)
	}
	becomeDaemon()
	return 0, guard.OverShell(jobID, host)
}

func runConnectingGuard(in *invocation) (int, error) {
	args, err := remote.ParseGuardArgs(in.args)
	if err != nil {
		return 0, notForUsers(remote.ConnectingGuardRole)
	}
	becomeDaemon()
	return 0, guard.CallBack(args)
}

func printBuild(in *invocation) (int, error) {
	_ = in.print(remote.Build() + "\n") // The caller takes a missing answer for another build.
	return 0, nil
}

func runUnwinder(*invocation) (int, error) {
	stack.RunUnwinder()
	return 0, nil
}

// relayQuestion asks a job on this host, for a why or ps that runs on another.
func relayQuestion(in *invocation) (int, error) {
	if len(in.args) != 2 {
		return 0, recorderUsage()
	}
	_ = in.print(contact.Relay(in.args[0], contact.Question(in.args[1]))) // The caller notices a missing answer.
	return 0, nil
}

func buildRecorder(in *invocation) (int, error) {
	switch len(in.args) {
	case 1:
		return 0, record.Build(in.args[0])
	case 3:
		return 0, record.CrossBuild(in.args[0], in.args[1], in.args[2])
	}
	return 0, recorderUsage()
}

func recorderUsage() error {
	return exit.Errorf(exit.Usage, "write it as: rankrun %s DIR [ARCH COMPILER]", recorderRole)
}
