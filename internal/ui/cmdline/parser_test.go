package cmdline

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func TestBadCommandLines(t *testing.T) {
	inDirectory(t, nil)
	for line, want := range map[string]string{
		"--oversubcribe prog":        "unknown option --oversubcribe; the nearest known one is --oversubscribe",
		"-hostfiel=x prog":           "unknown option -hostfiel; the nearest known one is --hostfile",
		"--tag_output prog":          "the nearest known one is --tag-output",
		"-NP 2 prog":                 "the nearest known one is -np",
		"–np 2 prog":                 "typographic dash; type it again with a plain one, as in -np",
		"":                           "no program is named",
		"-n 2":                       "no program is named",
		"a :":                        "no program follows the last ':'",
		"-n 2 : b":                   "no program stands before a ':'",
		"-n":                         "-n needs a value; write it as: -n N",
		"-mca btl":                   "-mca needs a value",
		"--oversubscribe=1 prog":     "--oversubscribe takes no value",
		"-n prog":                    `-n: "prog" is not a count`,
		"-n 0 prog":                  "is not a count",
		"-n 16777217 prog":           "is not a count",
		"-H a:x prog":                `-H: in "a:x"`,
		"-f absent prog":             "cannot read the host file absent",
		"-default-hostfile x prog":   "That is the default host file",
		"-wdir= prog":                "the path is empty",
		"-x -n 2 prog":               `"-n" is not a name`,
		"-genv =1 prog":              "is not a name",
		"-mca plm_rsh_args ' prog":   "plm_rsh_args: a ' quote is never closed",
		"--map-by nde prog":          `cannot be mapped by "nde"`,
		"--bind-to cre prog":         `cannot be bound to "cre"`,
		"--display none prog":        "choose bind, map or allocation",
		"-rf absent prog":            "cannot read the rankfile absent",
		"-H +n1 prog":                "counts the hosts of an allocation, and there is none",
		"--topology a= prog":         "the path is empty",
		"--cpus a= prog":             "names no CPU",
		"-outfile o.%d prog":         "% must be followed by",
		"--output xml prog":          `"xml" is not known`,
		"--stdin -1 prog":            "is not a rank",
		"-launcher pigeon prog":      "choose ssh, rsh, fork, flux, sge, pbs, lsf, slurm or oar",
		"-launcher sge prog":         "use Grid Engine outside its jobs",
		"-launcher pbs prog":         "use PBS outside its jobs",
		"-launcher lsf prog":         "use LSF outside its jobs",
		"-launcher slurm prog":       "use Slurm outside its jobs",
		"-rmk pigeon prog":           "choose user, flux, sge, pbs, lsf, slurm or oar",
		"-rmk pbs prog":              "PBS outside its jobs",
		"--ports 9-1 prog":           "is not a range of ports",
		"--ports 65536 prog":         "is not a range of ports",
		"--ports= prog":              "is not a range of ports",
		"--fanout 0 prog":            "is not a count",
		"-mca plm_slurm_args ' prog": "plm_slurm_args: a ' quote is never closed",
		"--timeout 5n prog":          "is not a length of time",
		"--grace -1 prog":            "is not a length of time",
		"--start-timeout 0 prog":     "no host can start in no time",
		"--link-timeout 1 prog":      "at least 2s",
	} {
		expectError(t, want, line)
	}
}

func TestRemovedWorkingDirectory(t *testing.T) {
	for line, fails := range map[string]bool{"prog": true, "-wdir /run prog": false} {
		c, err := parseAll(strings.Fields(line), Process{})
		if err == nil {
			_, err = specToRun(c)
		}
		if (err != nil) != fails {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestSeveralPrograms(t *testing.T) {
	const line = "-n 2 -x X=1 -env E a -genvlist A a -n 9 : -n 3 -genv G 1 -wdir /b -envall b x:y : -x X=2 -- -c"
	spec := mustSpec(t, line, "A=1", "B=2")
	expect(t, "programs", spec.Programs, []jobinfo.App{
		{
			Argv: []string{"a", "-n", "9"}, Dir: "/here", Set: []string{"G=1", "X=1", "E=a"}, Env: []string{"A=1"},
			EnvOnly: true,
		},
		{
			Argv: []string{"b", "x:y"}, Dir: "/b", DirGiven: true, Set: []string{"G=1", "X=1"},
			Env: []string{"A=1", "B=2"},
		},
		{Argv: []string{"-c"}, Dir: "/here", Set: []string{"G=1", "X=1", "X=2"}, Env: []string{"A=1"}, EnvOnly: true},
	})
	here := hostlist.Localhost()
	expect(t, "ranks", spec.Request.Apps,
		[]place.App{{Count: 2, Hosts: here}, {Count: 3, Hosts: here}, {Count: 1, Hosts: here}})
}

// The hosts are addresses because picking from a file looks names up.
func TestWhereProgramsRun(t *testing.T) {
	const a, b = "192.0.2.1", "192.0.2.2"
	inDirectory(t, map[string]string{
		"hosts": a + ":2\n" + b + ":2\n",
		"local": "localhost:2",
		"app":   "-n 1 p\n-n 2 q\n",
	})
	cluster := place.Cluster{
		Hosts: slices.Repeat([]place.Host{{Machine: topo.Single()}}, 3),
		Index: func(h hostlist.Host) int { return slices.Index([]string{a, b, "localhost"}, h.Name) },
	}
	for line, want := range map[string][]int{
		"-hostfile hosts -n 1 p : -n 2 q":                 {0, 0, 1},
		"-hostfile hosts -n 1 p : -hostfile hosts -n 2 q": {0, 0, 1},
		"-hostfile hosts p : q":                           {0, 0},
		"-H B:2 p : -H A q":                               {1, 1, 0},
		"-H B -H A:2 p":                                   {1, 0, 0},
		"-H A:2,B:2 --app app":                            {0, 0, 1},
		"-hostfile hosts -H B:9 p":                        {1, 1},
		"-hostfile local -H Localhost p":                  {2},
		"-hostfile hosts -ppn 1 -n 2 p : -n 1 q":          {0, 1, 0},
		"-launcher fork -hosts A,B -n 3 p":                {2, 2, 2},
	} {
		line = strings.NewReplacer("A", a, "B", b).Replace(line)
		plan, err := place.Place(mustSpec(t, line).Request, cluster)
		if err != nil || !slices.Equal(plan.Hosts, want) {
			t.Errorf("%s: got %v, %v; want %v", line, plan, err, want)
		}
	}
	expectError(t, "names 192.0.2.3, which is not in the host file hosts", "-hostfile hosts -H 192.0.2.3 p")
}

// anyWord draws mostly words that mean something to the parser.
func anyWord() *rapid.Generator[string] {
	var spellings []string
	for _, o := range slices.Concat(AllOptions(), otherOptions()) {
		spellings = append(spellings, o.Spellings()...)
	}
	values := []string{
		"", ":", "-", "--", "=", "1", "2", "K=V", "*", "'", "%", "–", "prog", "none", "fork", "app", "plm_rsh_agent",
		"plm_rsh_args", "mca_base_env_list",
	}
	option, value := rapid.SampledFrom(spellings), rapid.SampledFrom(values)
	attached := rapid.Custom(func(t *rapid.T) string { return option.Draw(t, "option") + "=" + value.Draw(t, "value") })
	// With no slash, a path stays in the test's directory.
	return rapid.OneOf(option, value, attached, rapid.StringMatching(`[^/]{0,6}`))
}

func TestProgramArgumentsAreUntouched(t *testing.T) {
	words := rapid.SliceOf(anyWord().Filter(func(word string) bool { return word != ":" }))
	rapid.Check(t, func(t *rapid.T) {
		argv := append([]string{"/bin/true"}, words.Draw(t, "arguments")...)
		spec, err := specOf(slices.Concat([]string{"-n", "2"}, argv, []string{":", "next"}))
		if err != nil || len(spec.Programs) != 2 || !slices.Equal(spec.Programs[0].Argv, argv) ||
			spec.Request.Apps[0].Count != 2 {
			t.Fatalf("got %+v, %v", spec, err)
		}
	})
}

func TestAnyArgumentsGiveAJobOrAReason(t *testing.T) {
	inDirectory(t, map[string]string{"app": "-n 2 a :\n-x K=V b\n"})
	words := rapid.SliceOfN(anyWord(), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 { // most lists are refused early, so few would reach the later steps
			c, err := parseAll(words.Draw(t, "arguments"), Process{Env: []string{"K=1"}, Dir: "/here"})
			if err != nil || slices.ContainsFunc(c.segments, func(s *segment) bool {
				return s.hostOption != nil && s.hostFile.path != ""
			}) {
				continue // picking from a host file would look names up
			}
			spec, err := specToRun(c)
			if err != nil {
				continue
			}
			for i, program := range spec.Programs {
				if program.Argv[0] == "" || len(spec.Request.Apps[i].Hosts.Entries) == 0 {
					t.Fatalf("accepted %+v", spec)
				}
			}
		}
	})
}
