package cmdline

import (
	"errors"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
)

func TestBuildingASpecLeavesTheOptionsAsTheyWere(t *testing.T) {
	o := mustParse(t, "-mca rmaps_lama_map c -H a:2 -n 2 prog")
	first, errFirst := o.Spec()
	second, errSecond := o.Spec()
	if err := errors.Join(errFirst, errSecond); err != nil {
		t.Fatal(err)
	}
	expect(t, "the second Spec", second, first)
}

func TestVisitIgnoresTheJobOfThisProcess(t *testing.T) {
	envs, directory := inJobs(t, map[string]string{})
	for _, c := range []struct{ options, scheduler, hosts, starter string }{
		{"", "PBS", "n1 n2", ""},
		{"-mca plm_slurm_args -Q", "Slurm", "n1 n2", directory + "/bin/srun --jobid=9 --gres=none -Q"},
		{"-H n3", "Slurm", "n3", ""},
	} {
		listing := alloc.Listing{Scheduler: c.scheduler, ID: "9", Hosts: []string{"n1", "n2"}}
		for name, env := range envs {
			spec, err := mustParse(t, c.options, env...).VisitSpec(listing)
			if err != nil {
				t.Fatal(err)
			}
			if starter := strings.Join(spec.Starter, " "); hostsOf(spec) != c.hosts || starter != c.starter {
				t.Errorf("under %s, %q: got %s through %q", name, c, hostsOf(spec), starter)
			}
		}
	}
}

func TestFilesOfAnotherProcessAreOpenedInItsDirectory(t *testing.T) {
	directory := inDirectory(t, map[string]string{"app": "-rf ranks prog", "ranks": rankfile})
	t.Chdir(t.TempDir())
	o, err := parseAll([]string{"--app", "app"}, Process{Dir: directory, Other: true})
	if err != nil {
		t.Fatal(err)
	}
	if spec, err := o.HostsSpec(); err != nil || hostsOf(spec) != "a" {
		t.Errorf("got %+v, %v", spec, err)
	}
}

func TestOptionsMayFollowAnOperand(t *testing.T) {
	o := mustParse(t, "-q 17 --json")
	if operand, err := o.TakeOperand(); operand != "17" || err != nil || o.Plan.Format != JSON || !o.Job.Quiet {
		t.Errorf("got %q, %v and %+v", operand, err, o)
	}
	if operand, err := o.TakeOperand(); operand != "" || err != nil {
		t.Errorf("a second time: got %q, %v", operand, err)
	}
}

func TestValuesForHosts(t *testing.T) {
	values := mustParse(t, "--cpus a=1 --cpus 2 --cpus A=3 --cpus 4").Plan.CPUs
	for host, want := range map[string]string{"a": "3", "b": "4"} {
		got, _ := values.For(host)
		expect(t, host, got, want)
	}
}
