package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
)

type plannedRank struct {
	Host  string
	CPUs  idset.Set
	Bound bool
}

func planOf(t *testing.T, topology, options string) ([]plannedRank, result) {
	t.Helper()
	writeFile(t, "machine", topology)
	r := rankrun(t, "plan --json --topology machine "+options).exits(0)
	var plan struct{ Ranks []plannedRank }
	if err := json.Unmarshal([]byte(r.stdout), &plan); err != nil {
		t.Fatal(err)
	}
	return plan.Ranks, r
}

// hostsOf returns a text such as "a4 b4".
func hostsOf(ranks []plannedRank) string {
	var runs []string
	for len(ranks) > 0 {
		n := 1
		for n < len(ranks) && ranks[n].Host == ranks[0].Host {
			n++
		}
		letter := cmp.Or(map[string]string{"alpha": "a", "beta": "b"}[ranks[0].Host], "l")
		runs, ranks = append(runs, letter+strconv.Itoa(n)), ranks[n:]
	}
	return strings.Join(runs, " ")
}

func cpusOf(ranks []plannedRank) string {
	var lists []string
	for _, r := range ranks {
		lists = append(lists, r.CPUs.String())
	}
	return strings.Join(lists, ";")
}

func writeHostFiles(t *testing.T) {
	for name, text := range map[string]string{
		"nodefile": strings.Repeat("alpha\n", 32) + strings.Repeat("beta\n", 32), "hostlist": "alpha\nbeta\n",
		"slots8": "alpha slots=8\nbeta slots=8\n", "slots32": "alpha slots=32\nbeta slots=32\n",
		"colon": "alpha:2\nbeta:8\n", "rankfile": "rank 0=alpha slot=0\nrank 1=beta slot=1\n",
	} {
		writeFile(t, name, text)
	}
}

func enterSlurmJob(t *testing.T, tasks, cpus string) {
	t.Setenv("SLURM_JOB_ID", "7")
	t.Setenv("SLURM_JOB_NODELIST", "alpha,beta")
	t.Setenv("SLURM_TASKS_PER_NODE", tasks+"(x2)")
	t.Setenv("SLURM_JOB_CPUS_PER_NODE", cpus+"(x2)")
}

func TestCommandLinesOfJobScripts(t *testing.T) {
	for line := range strings.Lines(readFile(t, "testdata/command-lines.tsv")) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if strings.HasPrefix(line, "#") {
			continue
		}
		t.Run(fields[0], func(t *testing.T) {
			isolate(t)
			writeHostFiles(t)
			topology := "package:4 numa:2 l3:1 l2:4 core:1 pu:1"
			switch context := fields[2]; context[0] {
			case 'T':
				topology = "package:2 l2:6 core:1 pu:2"
			case 'S':
				enterSlurmJob(t, cmp.Or(context[1:], "32"), "32")
			case 'P':
				t.Setenv("PBS_JOBID", "7")
				t.Setenv("PBS_NODEFILE", "nodefile")
			}
			dialect := cmp.Or(map[string]string{"Open MPI": "openmpi", "Intel MPI": "intel",
				"Cray PALS": "pals"}[fields[1]],
				"hydra")
			ranks, _ := planOf(t, topology, "--dialect "+dialect+" "+fields[0])
			wantPlan(t, ranks, fields[3])
			if fields[0] != "-np 4 -hostfile hostlist ./prog" { // All others need no dialect.
				ranks, _ = planOf(t, topology, fields[0])
				wantPlan(t, ranks, fields[3])
			}
		})
	}
}

func wantPlan(t *testing.T, ranks []plannedRank, want string) {
	t.Helper()
	hosts, cpus, _ := strings.Cut(want, " cpus ")
	expect(t, "hosts", hostsOf(ranks), hosts)
	if strings.Contains(cpus, ";") {
		expect(t, "CPUs", cpusOf(ranks[:2]), cpus)
	} else if cpus != "-" {
		for _, r := range ranks {
			expect(t, "CPUs", map[bool]string{true: strconv.Itoa(r.CPUs.Len()), false: "u"}[r.Bound], cpus)
		}
	}
}

// The rows are what MPICH 4.0 and Intel MPI 2021 do on hosts of two cores.
func TestHostsInEachDialect(t *testing.T) {
	isolate(t)
	writeHostFiles(t)
	for options, want := range map[string][3]string{
		"-machinefile hostlist -n 2": {"a2", "a1 b1", "a1 b1"},
		"-machinefile hostlist -n 4": {"a2 b2", "a1 b1 a1 b1", "a1 b1 a1 b1"},
		"-machinefile hostlist":      {"a2 b2", "a1 b1", "a1 b1"},
		"-hostfile hostlist -n 2":    {"a2", "a1 b1", "a2"},
		"-f hostlist -n 4":           {"a1 b1 a1 b1", "a1 b1 a1 b1", "a2 b2"},
		"-f colon -n 6":              {"a2 b4", "a2 b4", "a2 b2 a2"},
		"-hosts alpha,beta -n 3":     {"a1 b1 a1", "a1 b1 a1", "a2 b1"},
		"-host alpha -n 2":           {"", "a2", "a2"},
		"-n 3":                       {"", "l3", "l3"},
		"":                           {"l2", "l1", "l2"},
	} {
		for i, dialect := range []string{"", "--dialect hydra ", "--dialect intel "} {
			if want[i] == "" {
				rankrun(t, "plan --topology core:2 "+options).exits(1).warns("do not fit")
				continue
			}
			ranks, _ := planOf(t, "core:2", dialect+options)
			expect(t, dialect+options, hostsOf(ranks), want[i])
		}
	}
	ranks, _ := planOf(t, "core:8", "-n 5 --hostfile hostlist --dialect pals")
	expect(t, "PALS", hostsOf(ranks), "a3 b2")
	ranks, _ = planOf(t, "core:8", "-n 5 --hostfile hostlist --dialect intel -genv I_MPI_PERHOST 2")
	expect(t, "I_MPI_PERHOST", hostsOf(ranks), "a2 b2 a1")
}

func TestTheDialectOfAScriptIsThatOfTheMPIOnPath(t *testing.T) {
	isolate(t)
	writeHostFiles(t)
	writeFile(t, "hydra_pmi_proxy", "")
	const options = "-machinefile hostlist -n 2 ./script"
	ranks, r := planOf(t, "core:2", options)
	expect(t, "the released meaning", hostsOf(ranks), "a2")
	r.warns("MPICH's mpiexec gives the hosts of the host file hostlist other numbers", "--dialect hydra")
	rankrun(t, "plan --topology core:2 -n 3 ./script").exits(1).warns("--dialect hydra")
	for _, options := range []string{"--dialect openmpi " + options, "-ppn 1 " + options, "-f hostlist ./script"} {
		_, r := planOf(t, "core:2", options)
		expect(t, options, r.stderr, "")
	}
	for line, wraps := range map[string]bool{"mpiexec ": true, "mpirun --dialect openmpi ": false, "rankrun ": false} {
		l := &fakeLauncher{}
		l.rankrun(t, line+"--no-record -n 2 -host localhost ./script").exits(0)
		expect(t, line, l.spec.Request.Wraps(l.spec.Request.Apps[0].Hosts), wraps)
	}
}

// The rows without a remark are what Intel MPI 2021.17 does on such a machine, whose CPU numbers are here in order.
func TestIntelsPinning(t *testing.T) {
	for _, c := range []struct {
		ranks           int
		variables, want string
	}{
		{2, "DOMAIN=core", "0-1;16-17"},
		{5, "DOMAIN=core", "0-1;2-3;4-5;16-17;18-19"},
		{2, "DOMAIN=numa", "0-7;16-23"},
		{5, "DOMAIN=numa", "0-7;8-15;16-23;24-31;0-7"},
		{3, "DOMAIN=socket", "0-15;16-31;0-15"},
		{2, "DOMAIN=cache3", "0-7;16-23"},
		{2, "DOMAIN=node", "0-31;0-31"},
		{2, "DOMAIN=auto", "0-15;16-31"},
		{2, "DOMAIN=omp:compact", "0-3;16-19"},
		{4, "DOMAIN=4", "0-3;8-11;16-19;24-27"},
		{5, "DOMAIN=3", "0-2;3-5;6-8;16-18;19-21"},
		{4, "DOMAIN=4 ORDER=compact", "0-3;4-7;8-11;12-15"},
		{4, "DOMAIN=4 ORDER=scatter", "0-3;16-19;8-11;24-27"},
		{6, "DOMAIN=core ORDER=spread", "0-1;4-5;8-9;16-17;20-21;24-25"},
		{4, "ORDER=scatter", "0-7;16-23;8-15;24-31"},
		{2, "DOMAIN=4 CELL=core", "0,2,4,6;16,18,20,22"},
		{3, "PROCESSOR_LIST=allcores", "0;2;4"},
		{2, "PROCESSOR_LIST=0-1 DOMAIN=socket", "0-1;0-1"},
		{2, "PROCESSOR_LIST=30-47", "30;31"},
		{2, "PROCESSOR_EXCLUDE_LIST=0,2", "1,3-15;16-31"},
		{5, "PROCESSOR_LIST=3,1,5-6", "3;1;5;6;3"}, // by Intel's manual; that launcher sorts the list
		{2, "DOMAIN=[3,c]", "0-1;2-3"},             // by Intel's manual
	} {
		t.Run(c.variables, func(t *testing.T) {
			isolate(t)
			t.Setenv("OMP_NUM_THREADS", "4")
			for setting := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv("I_MPI_PIN_"+name, value)
			}
			ranks, _ := planOf(t, "package:2 numa:2 l3:1 core:4 pu:2", fmt.Sprint("-n ", c.ranks, " ./program"))
			expect(t, "CPUs", cpusOf(ranks), c.want)
		})
	}
}

func TestOtherWaysToPin(t *testing.T) {
	isolate(t)
	for options, want := range map[string]string{
		"-binding domain=core;order=compact": "0-1;2-3",
		"-genv I_MPI_PIN off":                "0-15;0-15",
		"--cpu-bind none":                    "0-15;0-15",
		"--cpu-bind core -d 2":               "0-3;4-7",
		"--cpu-bind thread":                  "0;1",
		"--cpu-bind socket":                  "0-7;8-15",
		"--cpu-bind mask:0x3,f0":             "0-1;4-7",
		"-bind-to socket:2":                  "0-15;0-15",
		"--depth 3":                          "0-2;3-5",
		"--depth 99":                         "0-15;0-15",
		"--map-by sock --bind-to hwt":        "0;8",
		"--map pack:pe=2 --rank-by sl":       "0-3;8-11",
	} {
		ranks, _ := planOf(t, "package:2 core:4 pu:2", "-n 2 "+options+" ./program")
		expect(t, options, cpusOf(ranks), want)
	}
	_, r := planOf(t, "core:2 pu:2", "-n 2 --cpu-bind list:1 ./program")
	r.warns("ranks 0-1 on", "share a core")
	_, r = planOf(t, "core:2", "-genv I_MPI_PIN_DOMAIN core --bind-to none ./program")
	r.warns("I_MPI_PIN_DOMAIN has no effect, since the command line")
	rankrun(t, "plan --topology core:2 --cpu-bind list:0:7 -n 2 x").exits(1).warns("--cpu-bind names CPUs 7")
	rankrun(t, "plan --topology core:2 -genv I_MPI_PIN_PROCESSOR_EXCLUDE_LIST 0-1 x").exits(1).warns("leaves none")
	t.Setenv("I_MPI_PIN_DOMAIN", "core")
	ranks, r := planOf(t, "core:4", "--dialect openmpi -n 2 ./program")
	expect(t, "under another dialect", cpusOf(ranks), "0-1;2-3")
	r.warns("I_MPI_PIN_DOMAIN has no effect on a program of another MPI")
}

func TestSlurmsCPUsPerTask(t *testing.T) {
	for _, c := range []struct{ topology, tasks, cpus, each, more, options, want string }{
		{"package:2 core:7", "3", "14", "4", "", "-n 3", "0-3;4-7;8-11"},
		{"package:2 core:8", "2", "16", "2", "", "-n 2", "0-1;8-9"},
		{"package:2 core:8", "1", "16", "16", "", "-n 1", "0-15"},
		{"package:2 core:4 pu:2", "2", "16", "4", "", "-n 2", "0-3;8-11"},
		{"package:2 core:4 pu:2", "2", "8", "2", "", "-n 2", "0-3;8-11"},
		{"package:2 core:4 pu:2", "2", "16", "2", "SLURM_HINT=nomultithread", "-n 2", "0-3;8-11"},
		{"core:2 pu:2", "4", "4", "1", "", "-n 4", "0;1;2;3"},
		{"package:2 core:8", "8", "16", "2", "OMP_NUM_THREADS=8", "-n 2", "0-7;8-15"},
		{"package:2 core:4", "8", "8", "1", "", "-n 2", "0-3;4-7"},
		{"numa:2 core:7", "4", "14", "4", "", "-n 3", "0-3;4-7;8-11"},
		{"package:2 core:4", "2", "16", "8", "", "-n 2", "0-3;4-7"},
		{"package:2 core:4", "2", "8", "2", "", "-n 2 --bind-to socket", "0-3;4-7"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			isolate(t)
			enterSlurmJob(t, c.tasks, c.cpus)
			t.Setenv("SLURM_CPUS_PER_TASK", c.each)
			if name, value, isSet := strings.Cut(c.more, "="); isSet {
				t.Setenv(name, value)
			}
			ranks, _ := planOf(t, c.topology, "-H alpha:* "+c.options+" ./program")
			expect(t, "CPUs", cpusOf(ranks), c.want)
		})
	}
}

func TestPhysicalRankfile(t *testing.T) {
	isolate(t)
	const machine = "Core P#0 PU P#0 PU P#2 Core P#1 PU P#1 PU P#3"
	const options = "--mca rmaps_rank_file_physical 1 -rf ranks ./program"
	writeFile(t, "ranks", "rank 0=alpha slot=2\nrank 1=alpha slot=3\n")
	ranks, r := planOf(t, machine, options)
	expect(t, "CPUs", cpusOf(ranks)+r.stderr, "0,2;1,3")
	for slot, want := range map[string]string{"0:1": "names no socket", "4": "there is no CPU 4"} {
		writeFile(t, "ranks", "rank 0=alpha slot="+slot)
		rankrun(t, "plan --topology machine "+options).exits(1).warns("ranks:1", want)
	}
}

func TestLstopoWithPhysicalNumbers(t *testing.T) {
	isolate(t)
	const machine = `Machine (1024MB total)
		NUMANode P#0 (1024MB)
		Package
		  L3 (16MB) + L2 (4096KB)
		    Core P#0 + PU P#0
		    Core + PU P#1
		  L3 (16MB) + L2 (4096KB)
		    Core P#2 + PU P#2
		    Core P#3 + PU P#3`
	ranks, _ := planOf(t, machine, "-n 2 --map-by l3cache")
	expect(t, "CPUs", cpusOf(ranks), "0-1;2-3")
	ranks, _ = planOf(t, machine, "--map-by socket --bind-to core")
	expect(t, "CPUs", cpusOf(ranks), "0;1;2;3")
	ranks, _ = planOf(t, "Group0 NUMANode P#0 Core P#0 + PU P#0 Group0 NUMANode P#1 Core P#0 + PU P#1", "--map-by numa")
	expect(t, "CPUs", cpusOf(ranks), "0;1")
}

func TestWhatOtherLaunchersTakeIsRefusedByName(t *testing.T) {
	isolate(t)
	writeFile(t, "app", "-h localhost -np 1 true\n")
	writeFile(t, "hosts", "alpha:2 binding=user:0,1\n")
	expectUsageErrors(t, map[string]string{
		"--app app":                           "app:1: -h and --help make no sense in an app file",
		"-f hosts x":                          "hosts:1: a host cannot have a binding of its own",
		"--xterm=0 x":                         "--xterm is not supported: rankrun has no interface for debuggers",
		"-s ./x":                              "rankrun copies no files",
		"--pmi=cray x":                        "not Cray's own PMI",
		"--with-ft ulfm x":                    "ends a job when a rank fails",
		"-export x":                           "mpirun_rsh",
		"--time 3 x":                          "short for several options, --timeout and --timestamp-output",
		"--dialect mpich x":                   "choose openmpi, hydra",
		"--depth x":                           "needs a number of CPUs",
		"-d 2 --bind-to core x":               "use one kind only",
		"--cpu-bind mask:zz x":                `"zz" is not a mask`,
		"-genv I_MPI_PIN_DOMAIN corr x":       `I_MPI_PIN_DOMAIN: "corr" is not a domain`,
		"-genv I_MPI_PIN_PROCS all:shift=2 x": "cannot follow",
	})
	if err := os.WriteFile("program", nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"-np 2 alpha beta ./program", "-np 2 MV2_USE_CUDA=1 ./program"} {
		rankrun(t, line).exits(127).warns("mpirun_rsh", "-hosts node1,node2 -genv")
	}
	if r := rankrun(t, "--frobnicate x").exits(2); strings.Contains(r.stderr, "nearest") {
		t.Errorf("a word that is like no option draws a suggestion: %s", r.stderr)
	}
	rankrun(t, "--no-record -np 2 program a ./program").exits(0)
}

func TestDisplayAllocation(t *testing.T) {
	isolate(t)
	enterSlurmJob(t, "3", "3")
	_, r := planOf(t, "core:4", "--display-allocation ./program")
	r.warns("the hosts of the Slurm allocation:", "alpha: 3 slots", "beta: 3 slots")
}
