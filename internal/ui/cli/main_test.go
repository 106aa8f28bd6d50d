package cli

import (
	"fmt"
	"os"
	"testing"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/cluster/remote"
)

func TestEverySubcommandIsInTheDocuments(t *testing.T) {
	isolate(t)
	for _, command := range subcommands() {
		d := command.describe()
		rankrun(t, d.name+" --help").exits(0).prints("rankrun " + d.synopsis)
		rankrun(t, "help").exits(0).prints("rankrun " + d.synopsis)
		rankrun(t, "--print man").exits(0).prints(".TH RANKRUN 1", d.name)
		rankrun(t, "--print completion").exits(0).prints(d.name, "-n | -np | -c) values=1")
	}
}

func TestAStandInHasNoSubcommands(t *testing.T) {
	isolate(t)
	t.Setenv("RANKRUN_NO_RECORD", "1")
	launcher := &fakeLauncher{}
	launcher.rankrun(t, "mpiexec.hydra plan --json").exits(0)
	expect(t, "the program", launcher.spec.Programs[0].Argv, []string{"plan", "--json"})
}

func TestRolesRefuseBadArguments(t *testing.T) {
	expectUsageErrors(t, map[string]string{
		remote.AgentRole + " job":           "is for rankrun's own use",
		remote.GuardRole + " job first":     "is for rankrun's own use",
		remote.ConnectingGuardRole + " job": "is for rankrun's own use",
		recorderRole:                        "DIR [ARCH COMPILER]",
	})
	rankrun(t, remote.GuardRole+" job 1 another-build").exits(exit.NotFound).prints("")
}

func TestFailureToPrintIsAnError(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	in := &invocation{stdout: full}
	expect(t, "the error", fmt.Sprint(in.print("x")), "cannot write to stdout: no space left on device")
}
