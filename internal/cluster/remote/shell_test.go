package remote

import (
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/proc"
)

func TestShellCommand(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(script(t, "ssh", ""))+":"+filepath.Dir(script(t, "srun", "")))
	shell := Shell{Commands: [][]string{{"absent"}, {"ssh", "-4"}}, Args: []string{"-q"}, Timeout: ample}
	const throughSSH = "ssh -4 -q -T -o BatchMode=yes -o ConnectTimeout=9 a.example /bin/sh"
	for scheduler, want := range map[string]string{
		"":    throughSSH,
		"PBS": throughSSH,
		"Slurm": "srun --jobid=7 --overlap --nodes=1 --ntasks=1 --nodelist=a --mpi=none --gres=none " +
			"--job-name=rankrun /bin/sh",
	} {
		argv, err := ShellCommand(shell, scheduler, "7", "a.example")
		if err != nil || strings.Join(argv, " ") != want {
			t.Errorf("under %q: got %q, %v", scheduler, argv, err)
		}
	}
	if argv, err := ShellCommand(shell, "", "", "-v"); err == nil {
		t.Errorf("an option is taken for a host: %q", argv)
	}
	_, err := ShellCommand(Shell{Commands: [][]string{{"one"}, {"two"}}}, "", "", "a")
	expectParts(t, fmt.Sprint(err), "the remote shell one or two was not found")
}

func TestOnlySSHGetsOptionsOfItsOwn(t *testing.T) {
	argv := loginCommand([]string{"/opt/rsh"}, ample, hostlist.Host{Name: "a", User: "ana", Port: 2222})
	if got := strings.Join(argv, " "); got != "/opt/rsh -l ana -p 2222 a /bin/sh" {
		t.Error(got)
	}
}

func TestRunEitherPassesArgumentsUnchanged(t *testing.T) {
	installed := script(t, "it's rankrun", `printf '<%s>' "$@"`)
	for second, want := range map[string]string{
		installed: `<a b><'$HOME"><>`,
		"absent":  "rankrun is not installed there\n",
	} {
		cmd := exec.Command("/bin/sh", "-c", RunEither("absent", second, "a b", `'$HOME"`, ""))
		cmd.Env = []string{"PATH=" + t.TempDir()}
		if output, _ := cmd.CombinedOutput(); string(output) != want {
			t.Errorf("got %q, want %q", output, want)
		}
	}
}

func TestTaskScriptPassesOnTheGuardsStatus(t *testing.T) {
	for guard, want := range map[string]int{
		script(t, "guard", "exit 5"):                   5,
		script(t, "guard", "kill -USR1 $PPID; exit 6"): 6, // The script survives the signal.
		filepath.Join(t.TempDir(), "absent"):           exit.NotFound,
	} {
		cmd := exec.Command("/bin/sh", "-c", taskScript, "rankrun", guard)
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != want {
			t.Errorf("got %v, want the status %d", err, want)
		}
	}
}

func TestSSHConnection(t *testing.T) {
	ends := func(near, far string) proc.Connection {
		return proc.Connection{Near: netip.MustParseAddrPort(near), Far: netip.MustParseAddrPort(far)}
	}
	for text, want := range map[string]proc.Connection{
		"192.0.2.1 50000 192.0.2.2 22\n":     ends("192.0.2.1:50000", "192.0.2.2:22"),
		"2001:db8::1 50000 2001:db8::2 2222": ends("[2001:db8::1]:50000", "[2001:db8::2]:2222"),
		"":                                   {},
		"192.0.2.1 50000 22":                 {},
		"192.0.2.1 50000 192.0.2.2 65536":    {},
		"UNKNOWN 65535 192.0.2.2 22":         {},
	} {
		if got := SSHConnection(text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
