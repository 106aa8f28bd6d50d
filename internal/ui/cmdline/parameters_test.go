package cmdline

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

const userFile = ".openmpi/mca-params.conf"

func TestEveryParameterFromEverySource(t *testing.T) {
	var tested []string
	for _, c := range []struct {
		names, value string
		effect       effect
	}{
		{"rmaps_base_oversubscribe rmaps_default_oversubscribe", "1", oversubscribes},
		{"rmaps_base_mapping_policy rmaps_default_mapping_policy mapby", ":oversubscribe", oversubscribes},
		{
			"rmaps_base_mapping_policy rmaps_default_mapping_policy", "slot:OVERSUBSCRIBE",
			both(mapsBy(place.BySlot, topo.Host), oversubscribes),
		},
		{"rmaps_base_no_oversubscribe", "1", keepsToSlots},
		{"plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", "1", func(s *job.Spec) { s.FlatStart = true }},
		{"hwloc_base_binding_policy hwloc_default_binding_policy bindto", "core", binds(topo.Core)},
		{"rmaps_base_ranking_policy rmaps_default_ranking_policy rankby", "node", ranksByNode},
		{"rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "2", mapsAs(place.Mapping{Width: 2})},
		{
			"hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list", "3,1",
			mapsAs(place.Mapping{List: []int{3, 1}}),
		},
		{"rmaps_rank_file_path orte_rankfile", "ranks", usesRankfile},
		{"rmaps_base_no_schedule_local", "1", avoidsLocal},
		{"rmaps_rank_file_physical", "1", nothing},
		{"mca_base_envar_file_prefix", "/dev/null", nothing},
		{"hwloc_base_report_bindings", "1", reportsBindings},
		{
			"rmaps", "seq", both(mapsBy(place.InSequence, topo.Host), func(s *job.Spec) {
				s.Request.Apps[0].Lines = []hostlist.Host{{Name: "localhost"}}
			}),
		},
		{"rmaps", "lama", func(s *job.Spec) { s.Request.LAMA = &place.LAMA{} }},
		{"rmaps", "round_robin", nothing},
		{"rmaps_lama_map rmaps_lama_bind rmaps_lama_mppr rmaps_lama_ordering", "x", func(s *job.Spec) {
			s.Notes = []string{"the parameters rmaps_lama_* have no effect without: -mca rmaps lama"}
		}},
		{"orte_default_hostfile", "none", nothing},
		{"hwloc_base_use_hwthreads_as_cpus hwloc_default_use_hwthread_cpus", "true", countsThreads},
		{"orte_default_hostfile prte_default_hostfile", "hosts", usesFile(hostlist.File)},
		{
			"plm_rsh_agent plm_ssh_agent orte_rsh_agent", "ssh -J gate:22 : rsh",
			shell([]string{"ssh", "-J", "gate:22"}, []string{"rsh"}),
		},
		{"plm_rsh_agent", "qrsh:rsh", shell([]string{"qrsh"}, []string{"rsh"})},
		{
			"plm_rsh_args plm_ssh_args", "-p 2222 -o 'User ann'", func(s *job.Spec) {
				s.Shell.Args = []string{"-p", "2222", "-o", "User ann"}
			},
		},
		{"orte_set_default_slots prte_set_default_slots", "2", nothing}, // it counts with a host file
		{"orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames", "true", nothing},
		{"plm", "^slurm", nothing}, // the tests in a job show more of these five
		{"ras", "^tm", nothing},
		{"plm_rsh_disable_qrsh plm_ssh_disable_qrsh", "1", nothing},
		{"plm_slurm_args", "--gres=none", nothing},
		{"ras_base_launch_orted_on_hn", "0", nothing},
		{"orte_tmpdir_base prte_tmpdir_base", "/scratch", func(s *job.Spec) { s.TempDir = "/scratch" }},
		{"orte_tag_output", "1", func(s *job.Spec) { s.Format.Tag = true }},
		{"orte_timestamp_output", "1", func(s *job.Spec) { s.Format.Timestamp = true }},
		{"orte_output_filename", "logs", func(s *job.Spec) { s.Format.Directory = "logs" }},
		{"mca_base_env_list", "A=1;B=2", sets("A=1", "B=2")},
		{
			"orte_allowed_exit_without_sync prte_allowed_exit_without_sync", "1", func(s *job.Spec) {
				s.AllowNoFinalize = true
			},
		},
		{
			"orte_abort_on_non_zero_status prte_abort_on_non_zero_status", "0", func(s *job.Spec) {
				s.AllowFailure = true
			},
		},
	} {
		for key := range strings.FieldsSeq(c.names) {
			tested = append(tested, key)
			files := map[string]string{"hosts": "a:4", "ranks": rankfile, userFile: key + " = " + c.value}
			home := []string{"HOME=" + inDirectory(t, files)}
			want := plainSpec(home, c.effect)
			want.Programs[0].Chosen = []string{"OMPI_MCA_" + key}
			expect(t, key+" in a file", mustSpec(t, "prog", home...), want)

			for option, prefix := range map[string]string{"-mca": "OMPI_MCA_", "--prtemca": "PRTE_MCA_"} {
				variable := prefix + key + "=" + c.value
				expect(t, variable, mustSpec(t, "prog", variable), plainSpec([]string{variable}, c.effect))

				want := plainSpec(nil, c.effect)
				want.Programs[0].Set = append(want.Programs[0].Set, variable)
				got, err := specOf([]string{option, key, c.value, "prog"})
				if err != nil {
					t.Fatal(err)
				}
				expect(t, option+" "+key, got, want)
			}
		}
	}
	for _, s := range Parameters() {
		for key := range strings.FieldsSeq(s.Names) {
			if !slices.Contains(tested, key) {
				t.Errorf("%s has no row here", key)
			}
		}
	}
}

func TestLAMAParameters(t *testing.T) {
	const line = "-mca rmaps_lama_map csbnh -mca rmaps_lama_bind 2c -mca rmaps_lama_mppr 1:c -mca rmaps lama prog"
	spec := mustSpec(t, line, "OMPI_MCA_rmaps_lama_ordering=n")
	expect(t, "LAMA", spec.Request.LAMA, &place.LAMA{Map: "csbnh", Bind: "2c", MPPR: "1:c", Ordering: "n"})
}

func TestOpenMPThreadsReachTheRequest(t *testing.T) {
	for options, want := range map[string]int{
		"": 4, "-x OMP_NUM_THREADS=8,2": 8, "-x OMP_NUM_THREADS=many": 0, "-genvnone": 0,
	} {
		expect(t, options, mustSpec(t, options+" prog", "OMP_NUM_THREADS=4").Request.Apps[0].Threads, want)
	}
}

func TestSwitchValues(t *testing.T) {
	const variable = "OMPI_MCA_rmaps_base_oversubscribe="
	for want, values := range map[bool]string{
		true: "1 2 true True t yes Y on enabled", false: "0 false FALSE f no n off disabled",
	} {
		for value := range strings.FieldsSeq(values) {
			expect(t, value, mustSpec(t, "prog", variable+value).Request.Oversubscribe, want)
		}
	}
	expectError(t, `the variable OMPI_MCA_rmaps_base_oversubscribe: "maybe" is neither`, "prog", variable+"maybe")
}

func TestEachSourceWinsOverTheOneBefore(t *testing.T) {
	files, variable, option := map[string]string{"mpi/bin/ompi_info": ""}, "", ""
	for _, source := range []string{
		"mpi/etc/openmpi-mca-params.conf", "mpi/etc/prte-mca-params.conf", userFile, ".prte/mca-params.conf",
		"variable", "option",
	} {
		switch source {
		case "variable":
			variable = "OMPI_MCA_orte_tmpdir_base=variable"
		case "option":
			option = "--prtemca prte_tmpdir_base option"
		default:
			files[source] = "orte_tmpdir_base=" + source
		}
		directory := inDirectory(t, files)
		path := "PATH=" + directory + ":" + directory + "/mpi/bin"
		expect(t, "the winner", mustSpec(t, option+" prog", "HOME="+directory, path, variable).TempDir, source)
	}
}

func TestOptionsWinOverVariables(t *testing.T) {
	inDirectory(t, map[string]string{"hosts": "a:4"})
	for _, c := range []struct {
		variable, options string
		effect            effect
	}{
		{"OMPI_MCA_rmaps_base_oversubscribe=0", "--oversubscribe", oversubscribes},
		{"OMPI_MCA_rmaps_base_oversubscribe=1", "--nooversubscribe", keepsToSlots},
		{
			"OMPI_MCA_rmaps_base_oversubscribe=1", "-mca rmaps_base_no_oversubscribe 1",
			both(keepsToSlots, sets("OMPI_MCA_rmaps_base_no_oversubscribe=1")),
		},
		{"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "--map-by :NOOVERSUBSCRIBE", keepsToSlots},
		{"OMPI_MCA_mapby=socket:PE=2", "--map-by node", mapsBy(place.ByNode, topo.Host)},
		{
			"OMPI_MCA_mapby=socket:PE=2", "-cpus-per-proc 3",
			mapsAs(place.Mapping{Pattern: place.ByObject, Level: topo.Socket, Width: 3}),
		},
		{"HYDRA_BINDING=core", "--bind-to none", binds(topo.Host)},
		{"MPIEXEC_TIMEOUT=5", "--timeout 1m", func(s *job.Spec) { s.Timeout = time.Minute }},
		{"HYDRA_HOST_FILE=absent", "-H b", uses("--host", hostlist.Option, "b", 0)},
		{"OMPI_MCA_orte_default_hostfile=absent", "-f hosts", usesFile(hostlist.Hydra)},
		{"OMPI_MCA_plm_rsh_agent=rsh", "-launcher-exec mine", shell([]string{"mine"})},
		{"HYDRA_LAUNCHER_EXEC=theirs", "-mca plm_rsh_agent mine", func(s *job.Spec) {
			s.Shell.Commands, s.Programs[0].Set = [][]string{{"mine"}}, []string{"OMPI_MCA_plm_rsh_agent=mine"}
		}},
	} {
		expect(t, c.variable+" "+c.options, mustSpec(t, c.options+" prog", c.variable),
			plainSpec([]string{c.variable}, c.effect))
	}
}

func TestParametersThatCannotBeFollowedDrawANote(t *testing.T) {
	for _, c := range []struct{ variable, options, want string }{
		{"", "-mca oob_tcp_if_include eth0", "the parameter oob_tcp_if_include has no effect"},
		{"", "--prtemca anything 1", "the parameter anything has no effect"},
		{"", "-mca plm slurm", "the parameter plm has no effect"},
		{"", "-mca ras_base_launch_orted_on_hn 1", "the parameter ras_base_launch_orted_on_hn has no effect"},
		{"", "-mca plm alps", "the parameter plm has no effect"},
		{"", "-mca ras simulator", "the parameter ras has no effect"},
		{"HYDRA_RMK=cobalt", "", "the variable HYDRA_RMK has no effect"},
		{"HYDRA_BOOTSTRAP=slurm", "", "the variable HYDRA_BOOTSTRAP has no effect"},
		{"OMPI_MCA_plm=alps", "", "the variable OMPI_MCA_plm has no effect"},
		{"OMPI_MCA_rmaps=mindist", "", "the variable OMPI_MCA_rmaps has no effect"},
		{"", "a : --map-by node", `a job has one mapping, so "node" holds for all`},
		{"", "a : --bind-to core", `a job has one binding, so "core" holds for all`},
	} {
		notes := mustSpec(t, c.options+" prog", c.variable).Notes
		if len(notes) != 1 || !strings.HasPrefix(notes[0], c.want) {
			t.Errorf("%+v: got %q", c, notes)
		}
	}
	for _, policy := range []string{"core:oversubscribe", "node:OVERSUBSCRIBE"} {
		spec := mustSpec(t, "prog", "PRTE_MCA_rmaps_default_mapping_policy="+policy)
		expect(t, policy, spec.Request.Oversubscribe, true)
	}
}

func TestParameterFileStylesReadAlike(t *testing.T) {
	for _, text := range []string{
		"orte_tmpdir_base=/a#b",
		"\ufeff  orte_tmpdir_base\t=\t/a#b \r\n",
		"# orte_tmpdir_base = /old\n\nsome words\norte_tmpdir_base = \"/a#b\"\n",
		"orte_tmpdir_base = /a#b # scratch\n",
		"orte_tmpdir_base = /a#b\t# scratch\n",
	} {
		expect(t, text, mustSpec(t, "prog", "HOME="+inDirectory(t, map[string]string{userFile: text})).TempDir, "/a#b")
	}
	home := inDirectory(t, map[string]string{userFile: "# mine\nrmaps_base_oversubscribe = maybe\n"})
	expectError(t, userFile+`:2: rmaps_base_oversubscribe: "maybe"`, "prog", "HOME="+home)
}
