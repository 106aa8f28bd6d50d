package cmdline

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/launch/job"
)

func TestOtherOptionsThatStandForOurs(t *testing.T) {
	inDirectory(t, map[string]string{"hosts": "192.0.2.1:2\n", "tune": "btl = self\n"})
	for other, ours := range map[string]string{
		"-rr": "-ppn 1", "-grr 2": "-ppn 2", "-perhost allcores": "", "-machine hosts": "-machinefile hosts",
		"-machines 192.0.2.1": "-hosts 192.0.2.1", "-hosts-group n[1-2] --topology core:2": "-hosts " +
			"n1,n2 --topology core:2",
		"-r rsh": "-launcher-exec rsh", "-bootstrap-exec-args -4": "--mca plm_rsh_args " +
			"-4", "-branch-count 3": "--fanout 3",
		"-print-rank-map": "--display-map", "-gwdir /x": "-wdir /x", "-gpath /x": "--path /x", "-s 1,3": "--stdin 1,3",
		"-s all": "--stdin all", "-am tune": "--mca btl self",
		"--dialect pals --label": "--dialect pals -l", "--with-ft no": "",
		"-n2 -d1": "-n 2 --depth 1", "--bind-to core:REPORT": "--bind-to core --report-bindings",
		"--rtos timeout=5,get-stack-traces=true": "--timeout 5 --get-stack-traces", "-ppn all": "--use-hwthread-cpus",
		"--oversub": "--oversubscribe", "--tag": "--tag-output", "--output rank": "-l", "-usize INFINITE": "",
		"--output directory=d:nocopy": "--output-directory d:nocopy", "--display alloc": "--display-allocation",
		"--map-by ppr:2:n": "--map-by ppr:2:node", "-H localhost:auto": "-H localhost:*",
		"-map-by numa:1": "--map-by numa",
		"--dialect intel -tune a": "--dialect intel " +
			"-genv I_MPI_TUNING_BIN a",
	} {
		expect(t, other, mustSpec(t, other+" prog"), mustSpec(t, ours+" prog"))
	}
}

func TestEveryOtherOptionIsFollowedNotedOrRefused(t *testing.T) {
	sections := OtherSections()
	for _, o := range sections[1].Options {
		for _, spelling := range o.Spellings() {
			spec := mustSpec(t, spelling+strings.Repeat(" value", o.ValueCount())+" prog")
			if len(spec.Notes) != 1 || !strings.HasPrefix(spec.Notes[0], spelling+" has no effect: ") {
				t.Errorf("%s draws the notes %q", spelling, spec.Notes)
			}
			expect(t, spelling, spec, plainSpec(nil, func(s *job.Spec) { s.Notes = spec.Notes }))
		}
	}
	for _, o := range sections[2].Options {
		for _, spelling := range o.Spellings() {
			expectError(t, spelling+" is not supported: ", spelling+" prog")
		}
	}
	all := slices.Concat(AllOptions(), otherOptions())
	for name := range strings.FieldsSeq(abbreviable) {
		if !slices.ContainsFunc(all, func(o Option) bool { return o.isNamed(name) }) {
			t.Errorf("%s may be abbreviated, but is no option", name)
		}
	}
}

func TestOmittedVariables(t *testing.T) {
	spec := mustSpec(t, "-genvexcl A,C* one : -envexcl AB two", "A=1", "AB=2", "CD=3")
	expect(t, "the first program", spec.Programs[0].Env, []string{"AB=2"})
	expect(t, "the second", len(spec.Programs[1].Env), 0)
}

func TestTuneFiles(t *testing.T) {
	inDirectory(t, map[string]string{
		"a":   "# mine\r\n--mca pml ob1 -x A='1 2' -x B\r\n\r\nbtl = self,tcp # no shared memory\r\n",
		"b":   "-mca hwloc_base_report_bindings 1",
		"cut": "-x A=1\n--mca pml\n", "word": "pml ob1", "spaced": "-x X = a",
		"loop": "mca_base_envar_file_prefix = loop",
	})
	spec := mustSpec(t, "--mca pml cm --tune a,b prog", "B=3")
	expect(t, "variables", spec.Programs[0].Set, []string{
		"OMPI_MCA_pml=cm", "A=1 2", "B=3", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_hwloc_base_report_bindings=1",
	})
	expect(t, "a parameter for the launcher", spec.ReportBindings, true)
	expect(t, "the parameter", mustSpec(t, "--mca mca_base_envar_file_prefix spaced prog").Programs[0].Set[0], "X=a")
	expectError(t, "cannot name another", "--tune loop prog")
	expectError(t, `cut:2: "--mca pml" is cut short or mistyped`, "--tune cut prog")
	expectError(t, `word:1: "pml ob1" is cut short or mistyped`, "--tune word prog")
	expectError(t, "cannot read the tune file absent", "--tune absent prog")
}
