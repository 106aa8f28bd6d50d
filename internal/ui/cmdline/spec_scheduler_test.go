package cmdline

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/launch/job"
)

// inJobs returns the variables of a job under each scheduler. Its hosts are
// node1 and node2 with two slots each, and node3.example with one. The starters are found, and never run.
func inJobs(t *testing.T, files map[string]string) (envs map[string][]string, directory string) {
	t.Helper()
	starters := strings.Fields("bin/pbsdsh bin/srun bin/mine sge/bin/lx/qrsh lsf/blaunch")
	files["pe"] = "node1 2 q UNDEFINED\nnode2 2 q UNDEFINED\nnode3.example 1 q UNDEFINED\n"
	files["7.server"] = "node1\nnode1\nnode2\nnode2\nnode3.example\n"
	for _, path := range starters {
		files[path] = ""
	}
	directory = inDirectory(t, files)
	for _, path := range starters {
		if err := os.Chmod(path, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", filepath.Join(directory, "bin"))
	return map[string][]string{
		"sge":   {"JOB_ID=7", "SGE_ROOT=" + directory + "/sge", "ARC=lx", "PE_HOSTFILE=pe"},
		"pbs":   {"PBS_JOBID=7.server", "PBS_NODEFILE=7.server"},
		"lsf":   {"LSB_JOBID=7", "LSF_BINDIR=" + directory + "/lsf", "LSB_MCPU_HOSTS=node1 2 node2 2 node3.example 1"},
		"slurm": {"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=node[1-2],node3.example", "SLURM_TASKS_PER_NODE=2(x2),1"},
	}, directory
}

// hostsOf lists the first program's hosts, with a mention for each slot.
func hostsOf(spec *job.Spec) string {
	var names []string
	for _, entry := range spec.Request.Apps[0].Hosts.Entries {
		names = append(names, slices.Repeat([]string{entry.Name}, max(1, entry.Slots))...)
	}
	return strings.Join(names, " ")
}

const wholeAllocation = "node1 node1 node2 node2 node3.example"

func TestHostOutsideTheAllocationIsReachedBySSH(t *testing.T) {
	envs, _ := inJobs(t, map[string]string{})
	spec := mustSpec(t, "-rmk user -H node2,outsider prog", envs["slurm"]...)
	const note = "outsider is not in the Slurm allocation, so other hosts are reached by ssh"
	if spec.Starter != nil || len(spec.Notes) != 1 || !strings.Contains(spec.Notes[0], note) {
		t.Errorf("got the starter %q and the notes %q", spec.Starter, spec.Notes)
	}
}

func TestWhatStartsTheHosts(t *testing.T) {
	envs, directory := inJobs(t, map[string]string{})
	starters := map[string]string{
		"sge": "sge/bin/lx/qrsh", "pbs": "bin/pbsdsh", "lsf": "lsf/blaunch", "slurm": "bin/srun",
	}
	const all, own = "sge pbs lsf slurm", "the scheduler's own"
	for _, c := range []struct{ jobs, variable, options, want string }{ // % is the scheduler
		{all, "", "", own},
		{all, "", "-launcher %", own},
		{all, "HYDRA_BOOTSTRAP=%", "", own},
		{all, "HYDRA_BOOTSTRAP=ssh", "-launcher %", own},
		{all, "HYDRA_BOOTSTRAP=%", "-launcher ssh", "[[ssh]]"},
		{all, "", "-launcher rsh", "[[rsh]]"},
		{all, "", "-launcher-exec mine", "[[mine]]"},
		{all, "", "-launcher % -launcher-exec mine", "bin/mine"},
		{all, "", "-H node2", own},
		{all, "", "-rmk user -H node2", own},
		{all, "", "-rmk user -H node3", own},
		{all, "HYDRA_BOOTSTRAP=%", "-launcher-exec mine", "[[mine]]"},
		{"lsf slurm", "HYDRA_BOOTSTRAP=%", "-mca plm ^%", "[[ssh]]"},
		{"lsf slurm", "HYDRA_BOOTSTRAP=ssh", "-mca plm %", own},
		{"sge", "HYDRA_BOOTSTRAP=%", "-mca plm_rsh_disable_qrsh 1", "[[ssh]]"},

		{"pbs", "", "-mca plm ^tm", "[[ssh]]"},
		{"lsf slurm", "OMPI_MCA_plm=^tm,%", "", "[[ssh]]"},
		{"sge lsf slurm", "", "-mca plm ^tm", own},
		{"pbs lsf slurm", "", "-mca plm rsh", "[[ssh]]"},
		{"pbs lsf slurm", "", "--prtemca plm ssh", "[[ssh]]"},
		{"sge", "", "-mca plm rsh", own},
		{all, "", "-mca plm ssh,tm,lsf,slurm", own},
		{all, "OMPI_MCA_plm=^rsh,tm,lsf,slurm", "-launcher %", own},

		{"sge", "", "-mca plm_rsh_disable_qrsh 1", "[[ssh]]"},
		{"sge", "PRTE_MCA_plm_ssh_disable_qrsh=true", "", "[[ssh]]"},
		{"sge", "OMPI_MCA_plm_rsh_disable_qrsh=1", "-mca plm_rsh_disable_qrsh 0", own},
		{"sge", "", "-mca plm_rsh_agent ssh", "[[ssh]]"},
		{"sge", "", "-mca plm_rsh_agent mine", "[[mine]]"},
		{"sge", "", "-mca plm_rsh_agent qrsh", own},
		{"sge", "OMPI_MCA_plm_rsh_agent=ssh : rsh", "", own}, // Open MPI's default
		{"pbs lsf slurm", "", "-mca plm_rsh_disable_qrsh 1 -mca plm_rsh_agent mine", own},

		{"slurm", "OMPI_MCA_plm_slurm_args=--gres=none --comment 'a b'", "", "bin/srun|--gres=none|--comment|a b"},
		{"sge pbs lsf", "OMPI_MCA_plm_slurm_args=--gres=none", "", own},
	} {
		for name := range strings.FieldsSeq(c.jobs) {
			r := strings.NewReplacer("%", name, own, starters[name])
			spec := mustSpec(t, r.Replace(c.options)+" prog", append([]string{r.Replace(c.variable)}, envs[name]...)...)
			got := strings.TrimPrefix(strings.Join(spec.Starter, "|"), directory+"/")
			if spec.Starter == nil {
				got = fmt.Sprint(spec.Shell.Commands)
			}
			if got != r.Replace(c.want) || spec.Notes != nil || spec.Batch == nil || spec.Batch.Hydra != name {
				t.Errorf("under %s, %q: got %s and the notes %q, in a job of %+v", name, c, got, spec.Notes, spec.Batch)
			}
		}
	}
}

func TestWithoutItsStarterOrItsJobASchedulerOnlyNamesHosts(t *testing.T) {
	envs, _ := inJobs(t, map[string]string{})
	spec := mustSpec(t, "prog", envs["slurm"][1:]...)
	if spec.Starter != nil || spec.Batch != nil || hostsOf(spec) != wholeAllocation {
		t.Errorf("with no job id: got %q on %s", spec.Starter, hostsOf(spec))
	}
	if err := os.Remove("bin/srun"); err != nil {
		t.Fatal(err)
	}
	const note = "srun was not found, so other hosts are reached by ssh, " +
		"where Slurm can neither count nor end their ranks\nIf that is meant, add -launcher ssh."
	for options, want := range map[string][]string{"": {note}, "-launcher ssh": nil, "-H node1": nil} {
		spec := mustSpec(t, options+" prog", envs["slurm"]...)
		expect(t, options+": the starter", spec.Starter, nil)
		expect(t, options+": the notes", spec.Notes, want)
	}
}

func TestWhoseAllocationIsRead(t *testing.T) {
	envs, _ := inJobs(t, map[string]string{})
	for name, ras := range map[string]string{"sge": "gridengine", "pbs": "tm", "lsf": "lsf", "slurm": "slurm"} {
		every := slices.Concat(envs["sge"], envs["pbs"], envs["lsf"], envs["slurm"])
		for _, options := range []string{"-rmk " + name, "-mca ras " + ras} {
			spec := mustSpec(t, options+" prog", every...)
			if spec.Allocation.Hydra != name || spec.Batch.Hydra != name || hostsOf(spec) != wholeAllocation {
				t.Errorf("%s: got %s from %s, in a job of %s", options, hostsOf(spec), spec.Allocation.Name,
					spec.Batch.Name)
			}
		}
		for _, c := range []struct{ variable, options, want string }{
			{"", "", wholeAllocation},
			{"HYDRA_HOST_FILE=absent", "-launcher ssh", wholeAllocation},
			{"HYDRA_RMK=user", "-rmk " + name, wholeAllocation},
			{"HYDRA_RMK=user", "", "localhost"},
			{"", "-rmk user -H outsider:2", "outsider outsider"},
			{"", "-mca ras ^" + ras, "localhost"},
		} {
			spec := mustSpec(t, c.options+" prog", append([]string{c.variable}, envs[name]...)...)
			got, advises := hostsOf(spec), spec.Request.MoreSlots != nil
			if got != c.want || advises != (got == wholeAllocation) {
				t.Errorf("under %s, %q: got %s, and advice on slots: %v", name, c, got, advises)
			}
		}
	}
	expectError(t, "cannot read the host file absent", "prog", "PE_HOSTFILE=absent")
	expect(t, "a stale variable that is turned down", hostsOf(mustSpec(t, "-rmk user prog", "PE_HOSTFILE=absent")),
		"localhost")
	expectError(t, "use PBS outside its jobs", "-launcher pbs prog", envs["slurm"]...)
}

func TestMachineFilesPickFromTheAllocation(t *testing.T) {
	envs, _ := inJobs(t, map[string]string{
		"subset": "node2\n", "fewer": "node2 slots=1\nnode1\nnode1\n", "more": "node1 slots=9\n",
		"hydra":   "node2:1\nnode1:2\n",
		"respelt": "node3\nnode1.example\n", "relative": "+n1\n", "outside": "node1\noutsider\n",
	})
	for name, env := range envs {
		for options, want := range map[string]string{
			"-machinefile subset":         "node2 node2",
			"-machinefile fewer":          "node2 node1 node1",
			"-machinefile more":           "node1 node1",
			"-f hydra":                    "node2 node1 node1",
			"-machinefile respelt":        "node3.example node1 node1",
			"-machinefile relative":       "node2 node2",
			"-H +n2,+n0:2":                "node3.example node1 node1",
			"-machinefile fewer -H NODE1": "node1",
		} {
			if spec := mustSpec(t, options+" prog", env...); hostsOf(spec) != want || spec.Starter == nil {
				t.Errorf("under %s, %s: got %s through %q, want %s", name, options, hostsOf(spec), spec.Starter, want)
			}
		}
		expectError(t, "the host file outside names outsider, which is not in the ", "-machinefile outside prog",
			env...)
		expectError(t, "--host names +n3, which is not in the ", "-H +n3 prog", env...)
	}
}
