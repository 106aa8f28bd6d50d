package jobinfo

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestProgramName(t *testing.T) {
	for command, want := range map[string]string{
		"./solver input.py":                                         "solver",
		"/usr/bin/python3.11 -u -W ignore model.py a":               "model.py",
		"python -m mpi4py.futures pool.py":                          "pool.py",
		"python3 -m mpi4py -m climate.run":                          "climate.run",
		"python3 -c secret":                                         "python3",
		"env -u A B=1 gdb -q -ex run --args ./solver x":             "solver",
		"timeout -k 1 10 valgrind --tool=memcheck ./a":              "a",
		"apptainer exec -B /data image.sif python3 m.py":            "m.py",
		"apptainer run image.sif in.dat":                            "image.sif",
		"env A=1 singularity -s exec --app a -eB /x i.sif ./solver": "solver",
		"taskset -c 0-3 nice -n 5 lmp -in melt":                     "lmp",
		"bash -euc secret":                                          "bash",
		"bash ./wrapper.sh ./solver":                                "wrapper.sh",
		"Rscript --vanilla fit.R":                                   "fit.R",
		"env":                                                       "env",
	} {
		if got := ProgramName(strings.Fields(command)); got != want {
			t.Errorf("%s is called %s, not %s", command, got, want)
		}
	}
}

func TestProgramNameIsNeverCode(t *testing.T) {
	word := rapid.SampledFrom(strings.Split("env,sh,python3,gdb,-c,-x,-m,mpi4py,KEY=1,echo key,a", ","))
	rapid.Check(t, func(t *rapid.T) {
		argv := append([]string{"env"}, rapid.SliceOf(word).Draw(t, "arguments")...)
		if name := ProgramName(argv); name == "" || strings.ContainsAny(name, " =") {
			t.Fatalf("%q is called %q", argv, name)
		}
	})
}
