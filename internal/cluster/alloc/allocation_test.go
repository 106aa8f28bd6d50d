package alloc

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// vars are a job's variables. A value that starts with "<" is the text of a file, which the variable names.
type vars map[string]string

func (v vars) env(t *testing.T) Env {
	t.Helper()
	values := map[string]string{}
	for name, value := range v {
		if text, isFile := strings.CutPrefix(value, "<"); isFile {
			value = filepath.Join(t.TempDir(), cmp.Or(v["PBS_JOBID"], "hosts")) // PBS names its file after the job
			if err := os.WriteFile(value, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

func anyScheduler(*Scheduler) bool { return true }

func detect(t *testing.T, v vars) *Allocation {
	t.Helper()
	a, err := Detect(v.env(t), anyScheduler)
	if a == nil || err != nil {
		t.Fatalf("%q: got %v, %v", v, a, err)
	}
	return a
}

func named(name string) hostlist.Host { return hostlist.Host{Name: name} }

// summary lists the hosts in order, each once and with all its slots.
func summary(a *Allocation) string {
	var names []string
	slots := map[string]int{}
	for _, entry := range a.Hosts.Entries {
		if slots[entry.Name] == 0 {
			names = append(names, entry.Name)
		}
		slots[entry.Name] += max(1, entry.Slots)
	}
	text := a.Name
	for _, name := range names {
		text += fmt.Sprintf(" %s:%d", name, slots[name])
	}
	return text
}

func sbatch(nodes, tasks, cpus string) vars {
	return vars{"SLURM_JOB_NODELIST": nodes, "SLURM_TASKS_PER_NODE": tasks, "SLURM_JOB_CPUS_PER_NODE": cpus}
}

func (v vars) with(pairs ...string) vars {
	more := vars{}
	maps.Copy(more, v)
	for pair := range slices.Chunk(pairs, 2) {
		more[pair[0]] = pair[1]
	}
	return more
}

const twoQueues = `<node1 2 extra.q@node1 UNDEFINED
node1 2 all.q@node1 UNDEFINED
node2 2 all.q@node2 UNDEFINED
node2 2 extra.q@node2 UNDEFINED
node3 2 all.q@node3 UNDEFINED
node3 1 extra.q@node3 UNDEFINED
`

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		vars vars
		want string
	}{
		{vars{"PE_HOSTFILE": twoQueues}, "Grid Engine node1:4 node2:4 node3:3"},
		{vars{"PE_HOSTFILE": "<\ufeffb 2 q@b 0,0:0,1\r\n\r\n# note\r\na.example\t1"}, "Grid Engine b:2 a.example:1"},

		{vars{"PBS_NODEFILE": "<a\na\na\na\nb\nb\nb\nb\n"}, "PBS a:4 b:4"},
		{vars{"PBS_NODEFILE": "<a\nb\n", "NCPUS": "4"}, "PBS a:1 b:1"},
		{vars{"PBS_NODEFILE": "<\ufeffb\r\na\r\nb\r\n"}, "PBS b:2 a:1"},

		{vars{"LSB_MCPU_HOSTS": "a 2 b 1 a 1 ", "LSB_DJOB_HOSTFILE": "<c\n", "LSB_HOSTS": "d"}, "LSF a:3 b:1"},
		{vars{"LSB_DJOB_HOSTFILE": "<c\nc\nb\n", "LSB_HOSTS": "d"}, "LSF c:2 b:1"},
		{vars{"LSB_HOSTS": "d d e", "LSB_AFFINITY_HOSTFILE": "<"}, "LSF d:2 e:1"},

		{vars{"OAR_NODEFILE": "<a.example\na.example\nb.example\n"}, "OAR a.example:2 b.example:1"},
		{vars{"OAR_FILE_NODES": "<b\n"}, "OAR b:1"},

		{sbatch("node[1-3]", "4,2,1", "4,2,1"), "Slurm node1:4 node2:2 node3:1"},
		{sbatch("node[1-3]", "2(x3)", "4(x3)").with("SLURM_CPUS_PER_TASK", "2"), "Slurm node1:2 node2:2 node3:2"},
		{sbatch("node[1-2]", "1(x2)", "1(x2)"), "Slurm node1:1 node2:1"},
		{sbatch("node[1-2]", "4(x2)", "4(x2)"), "Slurm node1:4 node2:4"},
		{sbatch("node[1-3]", "", "4(x2),1"), "Slurm node1:4 node2:4 node3:1"},
		{vars{"SLURM_NODELIST": "gpu,n[09-10]", "SLURM_TASKS_PER_NODE": "1,2(x2)"}, "Slurm gpu:1 n09:2 n10:2"},
		// Inside a step.
		{
			sbatch("node[1-3]", "1(x3)", "4(x3)").with("SLURM_STEP_ID", "0", "SLURM_STEP_NODELIST", "node[1-3]"),
			"Slurm node1:1 node2:1 node3:1",
		},
		{sbatch("node[1-3]", "2", "4(x3)").with("SLURM_STEP_ID", "0", "SLURM_STEP_NODELIST", "node2"), "Slurm node2:2"},
	} {
		if got := summary(detect(t, c.vars)); got != c.want {
			t.Errorf("%q: got %s, want %s", c.vars, got, c.want)
		}
	}
}

func TestAJobWithoutHostsHasNoAllocation(t *testing.T) {
	for _, v := range []vars{nil, {"PE_HOSTFILE": "", "SLURM_JOB_NODELIST": ""}, {"JOB_ID": "1", "SGE_ROOT": "/sge"}} {
		if a, err := Detect(v.env(t), anyScheduler); a != nil || err != nil {
			t.Errorf("%q: got %v, %v", v, a, err)
		}
	}
}

func TestBadAllocations(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		variable, value string
		others          vars
		want            string
	}{
		{"PE_HOSTFILE", "absent", nil, "cannot read the host file absent"},
		{"PE_HOSTFILE", "<\n", nil, "PE_HOSTFILE names no host"},
		{"PE_HOSTFILE", "<a 1\nb\n", nil, "hosts:2: the host has no count of slots"},
		{"PE_HOSTFILE", "<a 0 q UNDEFINED", nil, `hosts:1: "0" is not a count`},
		{"PE_HOSTFILE", "<-V 1", nil, `hosts:1: "-V" is not a host name`},
		{"PBS_NODEFILE", "absent", nil, "cannot read the host file absent"},
		{"PBS_NODEFILE", "<", nil, "names no host"},
		{"PBS_NODEFILE", "<a\nb;c\n", nil, "hosts:2: "},
		{"LSB_MCPU_HOSTS", " ", nil, "LSB_MCPU_HOSTS names no host"},
		{"LSB_MCPU_HOSTS", "a 2 b", nil, `"b" has no count of slots`},
		{"LSB_MCPU_HOSTS", "a b", nil, `"b" is not a count`},
		{"LSB_DJOB_HOSTFILE", "<", nil, "names no host"},
		{"LSB_HOSTS", "a b;c", nil, `"b;c" is not a host name`},
		{"LSB_HOSTS", "a", vars{"LSB_AFFINITY_HOSTFILE": "absent"}, "cannot read the LSB_AFFINITY_HOSTFILE absent"},
		{"LSB_HOSTS", "a a", vars{"LSB_AFFINITY_HOSTFILE": "<a 0\na x\n"}, `hosts:2: "x" is not a number`},
		{"SLURM_JOB_NODELIST", "n[1-", nil, "is not a list"},
		{"SLURM_JOB_NODELIST", "n1", nil, "has a count for each node"},
		{"SLURM_JOB_NODELIST", "n[1-3]", sbatch("", "1,1", "1(x4)"), "has a count for each node"},
		{"SLURM_JOB_NODELIST", "n1", sbatch("", "many", ""), `"many" is not a count`},
		{"SLURM_JOB_NODELIST", "n1", sbatch("", "1(x0)", ""), `SLURM_TASKS_PER_NODE: "0" is not a count`},
		{"SLURM_JOB_NODELIST", "n1", sbatch("", "1(x9999999)", ""), "more than the limit of 1048576 nodes"},
		{"SLURM_JOB_NODELIST", "-n1", sbatch("", "1", ""), `"-n1" is not a host name`},
	} {
		a, err := Detect(c.others.with(c.variable, c.value).env(t), anyScheduler)
		aboutHosts := c.others["LSB_AFFINITY_HOSTFILE"] == ""
		if a != nil || err == nil || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), "hosts come from "+c.variable+";") != aboutHosts {
			t.Errorf("%s=%q: got %v, want %q, and the variable's name if it is at fault", c.variable, c.value, err,
				c.want)
		}
	}
}

func TestSlurmListsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var names, counts []string
		want := "Slurm"
		for _, slots := range rapid.SliceOfN(rapid.IntRange(1, 200), 1, 4).Draw(t, "slots") {
			times := rapid.IntRange(1, 12).Draw(t, "times")
			counts = append(counts, strings.TrimSuffix(fmt.Sprintf("%d(x%d)", slots, times), "(x1)"))
			for range times {
				names = append(names, fmt.Sprint("n", len(names)))
				want += fmt.Sprintf(" %s:%d", names[len(names)-1], slots)
			}
		}
		v := sbatch(hostlist.Fold(names), strings.Join(counts, ","), "")
		a, err := Detect(func(name string) string { return v[name] }, anyScheduler)
		if err != nil || summary(a) != want {
			t.Fatalf("%q: got %+v, %v; want %s", v, a, err, want)
		}
	})
}

func TestAnyTextGivesHostsOrAnError(t *testing.T) {
	text := rapid.StringMatching(`([ab12 ,;-]|\(x2\)|\(x|\[1-2\]|\[){1,5}`)
	rapid.Check(t, func(t *rapid.T) {
		variable := rapid.SampledFrom([]string{"SLURM_NODELIST", "LSB_MCPU_HOSTS", "LSB_HOSTS"}).Draw(t, "variable")
		v := vars{variable: text.Draw(t, "hosts")}
		v["SLURM_TASKS_PER_NODE"] = text.Draw(t, "counts")
		a, err := Detect(func(name string) string { return v[name] }, anyScheduler)
		unfit := func(e hostlist.Entry) bool {
			return e.Slots < 1 || e.Name == "" || e.Name[0] == '-' || strings.ContainsAny(e.Name, " ,;([")
		}
		if (a == nil) == (err == nil) ||
			a != nil && (len(a.Hosts.Entries) == 0 || slices.ContainsFunc(a.Hosts.Entries, unfit)) {
			t.Fatalf("%q: got %+v, %v", v, a, err)
		}
	})
}

// onPath makes a PATH of programs that are found, and never run.
func onPath(t *testing.T, programs string) {
	t.Helper()
	directory := t.TempDir()
	t.Setenv("PATH", directory)
	for name := range strings.FieldsSeq(programs) {
		if err := os.WriteFile(filepath.Join(directory, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTwoSchedulersAtOnce(t *testing.T) {
	both := sbatch("s", "1", "1").with("SLURM_JOB_ID", "2").
		with("PE_HOSTFILE", "<g 1", "SGE_ROOT", t.TempDir(), "JOB_ID", "1")
	for _, c := range []struct {
		vars                    vars
		programs, refused, want string
	}{
		{both, "qrsh srun", "", "Grid Engine g:1"},
		{both, "", "", "Grid Engine g:1"},
		{both, "srun", "", "Slurm s:1"},
		{both, "qrsh srun", "Grid Engine", "Slurm s:1"},
		{both.with("JOB_ID", ""), "qrsh srun", "", "Slurm s:1"},
		{both.with("SGE_ROOT", ""), "qrsh srun", "", "Slurm s:1"}, // JOB_ID is a common name
		{both.with("PE_HOSTFILE", "", "PBS_NODEFILE", "<p"), "pbsdsh srun", "", "Slurm s:1"},
		{both.with("PE_HOSTFILE", "", "PBS_NODEFILE", "<p", "PBS_JOBID", "3"), "pbsdsh srun", "", "PBS p:1"},
	} {
		onPath(t, c.programs)
		a, err := Detect(c.vars.env(t), func(s *Scheduler) bool { return s.Name != c.refused })
		if a == nil || summary(a) != c.want {
			t.Errorf("%q: got %+v, %v", c, a, err)
		}
	}
}

func TestWhereInASlurmJobThisProcessIs(t *testing.T) {
	salloc := sbatch("n[1-2]", "1(x2)", "")
	for name, c := range map[string]struct {
		vars vars
		want [3]bool
	}{
		"salloc": {salloc, [3]bool{true, true, false}},
		"sbatch": {salloc.with(slurmNodeVariable, "n1"), [3]bool{false, true, true}},
		"srun":   {salloc.with(slurmNodeVariable, "n2", "SLURM_STEP_ID", "0"), [3]bool{false, false, false}},
	} {
		a := detect(t, c.vars)
		if got := [3]bool{a.Outside, a.Stepless, a.IsSelf(named("N1"))}; got != c.want {
			t.Errorf("%s: outside, stepless and on n1: %v, want %v", name, got, c.want)
		}
	}
}

func TestMoreSlots(t *testing.T) {
	torque, lsf, slurm := vars{"PBS_NODEFILE": "<a\nb\n"}, vars{"LSB_HOSTS": "a"}, sbatch("a", "1", "")
	for _, c := range []struct {
		vars     vars
		shortage place.Shortage
		want     string
	}{
		{vars{"PE_HOSTFILE": twoQueues, "PE": "mpi"}, place.Shortage{Ranks: 16, Slots: 11}, "qsub -pe mpi 16"},
		{torque, place.Shortage{Ranks: 8, Slots: 2, Cores: 16}, "qsub -l nodes=2:ppn=4"},
		{torque, place.Shortage{Ranks: 9, Slots: 2, Cores: 4}, "qsub -l nodes=3:ppn=4"},
		{torque, place.Shortage{Ranks: 6, Slots: 2, PerHost: 3, Cores: 2}, "qsub -l nodes=2:ppn=3"},
		{
			torque.with("NCPUS", "8"), place.Shortage{Ranks: 16, Slots: 2, Cores: 8},
			"qsub -l select=2:ncpus=8:mpiprocs=8",
		},
		{
			torque.with("NCPUS", "8"), place.Shortage{Ranks: 4, Slots: 2, Cores: 8},
			"qsub -l select=2:ncpus=8:mpiprocs=2",
		},
		{
			torque.with("NCPUS", "1"), place.Shortage{Ranks: 4, Slots: 2, Cores: 8},
			"qsub -l select=2:ncpus=2:mpiprocs=2",
		},
		{lsf, place.Shortage{Ranks: 8, Slots: 1}, "bsub -n 8"},
		{lsf, place.Shortage{Ranks: 8, Slots: 1, PerHost: 4}, "bsub -n 8 -R 'span[ptile=4]'"},
		{vars{"OAR_NODEFILE": "<a"}, place.Shortage{Ranks: 8, Slots: 1}, "oarsub -l /core=8"},
		{vars{"OAR_NODEFILE": "<a"}, place.Shortage{Ranks: 8, Slots: 1, PerHost: 4}, "oarsub -l /nodes=2/core=4"},
		{slurm, place.Shortage{Ranks: 8, Slots: 1}, "sbatch --ntasks=8"},
		{slurm, place.Shortage{Ranks: 8, Slots: 2, PerHost: 4}, "sbatch --nodes=2 --ntasks-per-node=4"},
		{
			slurm.with("SLURM_CPUS_PER_TASK", "32"), place.Shortage{Ranks: 32, Slots: 1},
			"sbatch --ntasks=32 --cpus-per-task=1",
		},
		{
			slurm.with("SLURM_CPUS_PER_TASK", "32"), place.Shortage{Ranks: 8, Slots: 1},
			"sbatch --ntasks=8 --cpus-per-task=4",
		},
		{
			slurm.with("SLURM_CPUS_PER_TASK", "2"), place.Shortage{Ranks: 8, Slots: 1},
			"sbatch --ntasks=8 --cpus-per-task=2",
		},
	} {
		if got := detect(t, c.vars).MoreSlots(c.shortage); got != c.want {
			t.Errorf("%q %+v: got %s, want %s", c.vars, c.shortage, got, c.want)
		}
	}
}

func TestSpelling(t *testing.T) {
	a := detect(t, vars{"LSB_HOSTS": "short long.example twin.a.example twin.b.example 192.0.2.1"})
	for name, want := range map[string]string{
		"short": "short", "short.example": "short", "long": "long.example", "LONG": "long.example",
		"twin.b.example": "twin.b.example",
		// These name no host of the job, or two.
		"twin": "twin", "long.other.example": "long.other.example", "192": "192", "other": "other",
	} {
		if got := a.Spelling(named(name)); got != named(want) {
			t.Errorf("%s is spelt %s, want %s", name, got.Name, want)
		}
	}
}

func TestANilAllocationKnowsNoHost(t *testing.T) {
	var a *Allocation
	host := named("a.example")
	if a.Has(host) || a.IsSelf(host) || a.Spelling(host) != host || a.Target(3, host).Login != host {
		t.Error("it knows or changes a host")
	}
}
