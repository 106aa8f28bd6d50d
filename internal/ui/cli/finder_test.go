package cli

import (
	"bufio"
	"errors"
	"os/exec"
	"testing"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// otherLauncher starts a process whose arguments are "-f hosts", in a directory with that host file. It is a shell,
// for which the option means something else, and which takes the file for a script. There, a line names a command.
func otherLauncher(t *testing.T, env ...string) (pid int) {
	dir := t.TempDir()
	writeFile(t, dir+"/hosts", "n2\nn1\nn2\n")
	writeFile(t, dir+"/n2", "#!/bin/sh\necho started; read line\n")
	writeFile(t, dir+"/allocated", "n1\nn2\nn3\n")
	cmd := exec.Command("/bin/sh", "-f", "hosts")
	cmd.Dir = dir
	cmd.Env = append([]string{"PATH=" + dir}, env...)
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(stdin.Close(), cmd.Wait()) })
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid
}

func TestHostsOfAnotherLauncherAreReadInItsDirectory(t *testing.T) {
	isolate(t)
	expect(t, "its host file", hostsOfProcess(otherLauncher(t), true), alloc.Listing{Hosts: []string{"n1", "n2"}})
	inJob := otherLauncher(t, "LSB_JOBID=7", "LSB_DJOB_HOSTFILE=allocated")
	want := alloc.Listing{Scheduler: "LSF", ID: "7", Hosts: []string{"n1", "n2", "n3"}}
	expect(t, "its allocation", hostsOfProcess(inJob, false), want)
}

func TestFinderStartsAQuietFleetOnTheListedHosts(t *testing.T) {
	options, err := cmdline.Parse(nil, cmdline.Process{})
	if err != nil {
		t.Fatal(err)
	}
	config, err := newFinder(&invocation{options: options}, "why").FleetOn(alloc.Listing{Hosts: []string{"n1"}})
	if err != nil || !config.Quiet || config.Request.Apps[0].Hosts.Entries[0].Name != "n1" {
		t.Errorf("got %+v, %v", config, err)
	}
}
