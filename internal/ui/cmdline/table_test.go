package cmdline

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// An effect is all that something changes in the job of a bare "prog".
type effect func(*job.Spec)

func plainSpec(env []string, change effect) *job.Spec {
	spec := &job.Spec{Watch: watchdog.Policy{StallAfter: 5 * time.Minute}}
	spec.Programs = []jobinfo.App{{Argv: []string{"prog"}, Dir: "/here", Env: env}}
	spec.Request = place.Request{Apps: []place.App{{Hosts: hostlist.Localhost()}}}
	spec.Shell = remote.Shell{Commands: [][]string{{"ssh"}}, Timeout: 30 * time.Second}
	spec.Input = idset.Of(0)
	spec.Grace, spec.LinkTimeout = 2*time.Second, time.Minute
	change(spec)
	return spec
}

func nothing(*job.Spec)          {}
func oversubscribes(s *job.Spec) { s.Request.Oversubscribe = true }
func countsThreads(s *job.Spec)  { s.Request.ThreadsAsCores = true }

func keepsToSlots(s *job.Spec)    { s.Request.NoOversubscribe = true }
func avoidsLocal(s *job.Spec)     { s.Request.Mapping.NoLocal = true }
func reportsBindings(s *job.Spec) { s.ReportBindings = true }
func ranksByNode(s *job.Spec)     { s.Request.Ranking.Numbering = place.RoundHosts }

func isForPALS(s *job.Spec) { s.Programs[0].IsForPALS = true }

func wrapsInValgrind(s *job.Spec) {
	s.Wraps = []jobinfo.Wrap{{Ranks: idset.Range(2, 3), Argv: []string{"valgrind"}}}
}

func both(a, b effect) effect { return func(s *job.Spec) { a(s); b(s) } }

func mapsAs(m place.Mapping) effect { return func(s *job.Spec) { s.Request.Mapping = m } }

func mapsBy(pattern place.Pattern, level topo.Level) effect {
	return mapsAs(place.Mapping{Pattern: pattern, Level: level})
}

func binds(level topo.Level) effect {
	return func(s *job.Spec) { s.Request.Binding = place.Binding{Given: true, Level: level} }
}

const rankfile = "rank 0=a slot=1"

func usesRankfile(s *job.Spec) {
	pin := place.Pin{Line: 1, Host: hostlist.Host{Name: "a"}, Paths: []place.Path{{{1}}}}
	s.Request.Mapping = place.Mapping{Pattern: place.ByRankfile, File: "ranks", Pins: []place.Pin{pin}}
	uses("the rankfile ranks", hostlist.Option, "a", 0)(s)
}

func sets(variables ...string) effect { return func(s *job.Spec) { s.Programs[0].Set = variables } }

func passesOnly(variables ...string) effect {
	return func(s *job.Spec) { s.Programs[0].EnvOnly, s.Programs[0].Env = true, variables }
}

func uses(source string, style hostlist.Style, name string, slots int) effect {
	return func(s *job.Spec) { s.Request.Apps[0].Hosts = hostList(source, style, name, slots) }
}

func usesFile(style hostlist.Style) effect { return uses("the host file hosts", style, "a", 4) }

func shell(commands ...[]string) effect { return func(s *job.Spec) { s.Shell.Commands = commands } }

func listensOn(ports idset.Set) effect { return func(s *job.Spec) { s.Ports = ports } }

type optionEffect struct {
	names, values string
	effect        effect
}

// The spellings are written out again here, since they are a promise to users' scripts.
func optionEffects() []optionEffect {
	return []optionEffect{
		{"n np c", "4", func(s *job.Spec) { s.Request.Apps[0].Count = 4 }},
		{"N npernode", "2", func(s *job.Spec) { s.Request.Apps[0].PerHost = 2 }},
		{"pernode", "", func(s *job.Spec) { s.Request.Apps[0].PerHost = 1 }},
		{
			"ppn perhost", "2", func(s *job.Spec) {
				s.Request.Apps[0].PerHost, s.Request.Apps[0].Hosts.Style = 2, hostlist.Hydra
			},
		},
		{"H host", "a:4", uses("--host", hostlist.Option, "a", 4)},
		{"hosts hostlist", "a:4", uses("-hosts", hostlist.Hydra, "a", 4)},
		{"hostfile machinefile default-hostfile", "hosts", usesFile(hostlist.File)},
		{"f", "hosts", usesFile(hostlist.Hydra)},
		{"oversubscribe", "", oversubscribes},
		{"nooversubscribe", "", keepsToSlots},
		{"allow-run-as-root genvall envall", "", nothing},
		{"use-hwthread-cpus", "", countsThreads},
		{"map-by mapby", ":OVERSUBSCRIBE", oversubscribes},
		{"map-by", "slot:oversubscribe", both(mapsBy(place.BySlot, topo.Host), oversubscribes)},
		{
			"map-by", "slot:HWTCPUS,NOOVERSUBSCRIBE",
			both(mapsBy(place.BySlot, topo.Host), both(countsThreads, keepsToSlots)),
		},
		{"nolocal", "", avoidsLocal},

		{
			"map-by", "Package:PE=2,SPAN",
			mapsAs(place.Mapping{Pattern: place.ByObject, Level: topo.Socket, Width: 2, Span: true}),
		},
		{
			"map-by", "pe-list=4,0-1:ordered",
			mapsAs(place.Mapping{Pattern: place.BySlot, List: []int{4, 0, 1}, Ordered: true}),
		},
		{"map-by", "rankfile:file=ranks", usesRankfile},
		{"rankfile rf", "ranks", usesRankfile},
		{"bind-to bindto binding", "none", binds(topo.Host)},
		{"bind-to", "core:2", both(binds(topo.Core), mapsAs(place.Mapping{Width: 2}))},
		{"rank-by rankby", "node", ranksByNode},
		{"report-bindings", "", reportsBindings},
		{"display-map", "", func(s *job.Spec) { s.ShowPlan = true }},
		{"display", "MAP,bind", func(s *job.Spec) { s.ShowPlan, s.ReportBindings = true, true }},
		{"npersocket", "2", mapsAs(place.Mapping{Pattern: place.PerObject, Level: topo.Socket, Each: 2})},
		{"ppr", "3:numa", mapsAs(place.Mapping{Pattern: place.PerObject, Level: topo.NUMA, Each: 3})},
		{"bynode", "", mapsBy(place.ByNode, topo.Host)},
		{"byslot", "", mapsBy(place.BySlot, topo.Host)},
		{"bysocket", "", mapsBy(place.ByObject, topo.Socket)},
		{"bycore", "", mapsBy(place.ByObject, topo.Core)},
		{"cpus-per-proc cpus-per-rank", "2", mapsAs(place.Mapping{Width: 2})},
		{"cpu-list cpu-set", "3,1", mapsAs(place.Mapping{List: []int{3, 1}})},
		{"bind-to-core", "", binds(topo.Core)},
		{"bind-to-socket", "", binds(topo.Socket)},
		{"bind-to-none", "", binds(topo.Host)},

		{"x", "A", sets("A=1")},
		{"x", "A*", sets("A=1", "AB=2")},
		{"x genv env", "K=a=b", sets("K=a=b")},
		{"x genv env", "K=", sets("K=")},
		{"x", "K", func(s *job.Spec) { s.Notes = []string{"K is not set here, so it cannot be passed on"} }},
		{"genv env", "K -a=b", sets("K=-a=b")},
		{"genvlist envlist", "C,K,A", passesOnly("C=3", "A=1")},
		{"genvnone envnone", "", passesOnly()},
		{"mca gmca omca", "btl ^tcp", sets("OMPI_MCA_btl=^tcp")},
		{"prtemca gprtemca", "plm ssh", sets("PRTE_MCA_plm=ssh")},
		{"pmixmca gpmixmca", "gds hash", sets("PMIX_MCA_gds=hash")},
		{
			"iface", "ib0", sets("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=ib0", "OMPI_MCA_btl_tcp_if_include=ib0",
				"FI_TCP_IFACE=ib0", "FI_SOCKETS_IFACE=ib0"),
		},
		{"wdir wd", "run", func(s *job.Spec) { s.Programs[0].Dir, s.Programs[0].DirGiven = "/here/run", true }},
		{"wdir", "/run", func(s *job.Spec) { s.Programs[0].Dir, s.Programs[0].DirGiven = "/run", true }},
		{"path", "/opt:bin", func(s *job.Spec) { s.Programs[0].Path = []string{"/opt", "/here/bin"} }},
		{"prefix", "/mpi", func(s *job.Spec) { s.Programs[0].Prefix = "/mpi" }},

		{"tag-output", "", func(s *job.Spec) { s.Format.Tag = true }},
		{"l prepend-rank", "", func(s *job.Spec) { s.Format.Prefix = "[%r] " }},
		{"prepend-pattern", "%h:", func(s *job.Spec) { s.Format.Prefix = "%h:" }},
		{"timestamp-output", "", func(s *job.Spec) { s.Format.Timestamp = true }},
		{"output", "file=f:nocopy", func(s *job.Spec) { s.Format.Stem, s.Format.OnlyCopy = "f", true }},
		{"usize", "9", func(s *job.Spec) { s.Universe = 9 }},
		{"dialect", "openmpi", nothing},
		{"tune", "empty", nothing},
		{"cpu-bind", "verbose,none", both(both(reportsBindings, binds(topo.Host)), isForPALS)},
		{"d depth", "2", func(s *job.Spec) {
			isForPALS(s)
			s.Request.Domains = &place.Domains{Level: topo.Thread, Size: 2, Order: place.Numbered}
		}},
		{"display-allocation", "", func(s *job.Spec) {
			s.Notes = []string{"the hosts of the job:\n  localhost: a slot for each core"}
		}},
		{"output-filename output-directory", "log", func(s *job.Spec) { s.Format.Directory = "log" }},
		{"output-filename", "log:nocopy", func(s *job.Spec) { s.Format.Directory, s.Format.OnlyCopy = "log", true }},
		{"outfile-pattern outfile", "o.%r", func(s *job.Spec) { s.Format.Files[jobinfo.Stdout] = "o.%r" }},
		{"errfile-pattern errfile", "e.%r", func(s *job.Spec) { s.Format.Files[jobinfo.Stderr] = "e.%r" }},
		{"merge-stderr-to-stdout", "", func(s *job.Spec) { s.MergeStderr = true }},
		{"output", "TAG,timestamp,merge-stderr-to-stdout,dir=Log", func(s *job.Spec) {
			s.Format.Tag, s.Format.Timestamp, s.MergeStderr, s.Format.Directory = true, true, true, "Log"
		}},
		{"stdin", "3", func(s *job.Spec) { s.Input = idset.Of(3) }},
		{"stdin", "all", func(s *job.Spec) { s.Input = idset.Range(0, place.MaxRanks-1) }},
		{"stdin", "none", func(s *job.Spec) { s.Input = nil }},

		{"launcher bootstrap", "rsh", shell([]string{"rsh"})},
		{"launcher", "fork", func(s *job.Spec) { s.Request.Apps[0].Hosts.Style = hostlist.Hydra }},
		{"launcher-exec bootstrap-exec", "/opt/ssh", shell([]string{"/opt/ssh"})},
		{"rmk", "user", nothing}, // the tests in a job show more
		{"ports", "50000-50100", listensOn(idset.Range(50000, 50100))},
		{"ports", "65535,7", listensOn(idset.Of(7, 65535))},
		{"fanout", "4", func(s *job.Spec) { s.Fanout = 4 }},
		{"start-timeout", "2m", func(s *job.Spec) { s.Shell.Timeout = 2 * time.Minute }},
		{"link-timeout", "0", func(s *job.Spec) { s.LinkTimeout = 0 }},
		{"timeout", "90", func(s *job.Spec) { s.Timeout = 90 * time.Second }},
		{"timeout", "-1", nothing},
		{"get-stack-traces", "", func(s *job.Spec) { s.WantsTraces = true }},
		{"stall-after", "90s", func(s *job.Spec) { s.Watch.StallAfter = 90 * time.Second }},
		{"kill-on", "deadlock", func(s *job.Spec) { s.Watch.KillOn = watchdog.Deadlock }},
		{"gpus-per-rank gpus-per-proc g", "2", func(s *job.Spec) { s.Request.GPUsPerRank = 2 }},
		{"gpu-visibility", "own-first", func(s *job.Spec) { s.GPUVisibility = jobinfo.OwnGPUsFirst }},
		{"mem-bind membind", "local", func(s *job.Spec) { s.Memory.Mode = jobinfo.BoundMemory }},
		{"torch", "", func(s *job.Spec) { s.Torch, s.GPUVisibility = true, jobinfo.AllGPUs }},
		{"strict check_mpi check-mpi", "", func(s *job.Spec) { s.Recorder.IsStrict, s.Watch.IsStrict = true, true }},
		{"suppressions", "unread", func(*job.Spec) {}},
		{"profile", "", func(s *job.Spec) { s.PrintsProfile = true }},
		{"profile-file", "p.json", func(s *job.Spec) { s.ProfileFiles = []string{"p.json"} }},
		{"kill-on", "never", func(s *job.Spec) { s.Watch.KillOn = watchdog.Never }},
		{"wrap", "2-3:valgrind", wrapsInValgrind},
		{"gtool", "valgrind:2-3", wrapsInValgrind},
		{"report", "r.html", func(s *job.Spec) { s.Reports = []string{"r.html"} }},
		{"no-record", "", nothing}, // it counts when the recorder is fetched
		{"sync-collectives", "10", func(s *job.Spec) { s.Recorder.SyncEvery = 10 }},
		{"grace", "0.5", func(s *job.Spec) { s.Grace = time.Second / 2 }},
		{"q quiet", "", func(s *job.Spec) { s.Quiet = true }},
		{"no-tune", "", func(s *job.Spec) { s.NoTune = true }},
		{"print", "man", nothing},
		{"v verbose", "", func(s *job.Spec) { s.Verbose = true }},
	}
}

// forms returns an option with one dash and two, and with its first value attached.
func forms(name, values string) []string {
	all := []string{"-" + name + " " + values, "--" + name + " " + values}
	if values != "" {
		all = append(all, "-"+name+"="+values, "--"+name+"="+values)
	}
	return all
}

func TestEveryOptionInEveryForm(t *testing.T) {
	inDirectory(t, map[string]string{"hosts": "a slots=4\n", "app": "-n 3 prog\n", "ranks": rankfile, "empty": ""})
	env := []string{"A=1", "AB=2", "C=3"}
	var tested []string
	each := func(names, values string, check func(line string)) {
		for name := range strings.FieldsSeq(names) {
			tested = append(tested, name)
			for _, form := range forms(name, values) {
				check(form)
			}
		}
	}
	for _, c := range optionEffects() {
		each(c.names, c.values, func(line string) {
			expect(t, line, mustSpec(t, line+" prog", env...), plainSpec(env, c.effect))
		})
	}
	each("app configfile", "app", func(line string) { expect(t, line, mustSpec(t, line), mustSpec(t, "-n 3 prog")) })
	for names, want := range map[string][2]bool{"h help": {true, false}, "V version": {false, true}} {
		each(names, "", func(line string) {
			if c, err := parseAll(strings.Fields(line), Process{}); err != nil || [2]bool{c.Help, c.Version} != want {
				t.Errorf("%s: got %+v, %v", line, c, err)
			}
		})
	}
	for _, c := range []struct {
		name, value string
		want        PlanOptions
	}{
		{"topology", "a=m.xml", PlanOptions{Topologies: HostValues{{"a", "m.xml"}}, LastGiven: "--topology"}},
		{"cpus", "0-3", PlanOptions{CPUs: HostValues{{"", "0-3"}}, LastGiven: "--cpus"}},
		{"json", "", PlanOptions{Format: JSON, LastGiven: "--json"}},
		{"svg", "", PlanOptions{Format: SVG, LastGiven: "--svg"}},
	} {
		each(c.name, c.value, func(line string) { expect(t, line, mustParse(t, line).Plan, c.want) })
	}
	for _, c := range []struct {
		name, value string
		want        CheckOptions
	}{
		{"mpi", "", CheckOptions{MPI: true, LastGiven: "--mpi"}},
		{"save", "f", CheckOptions{Save: "f", LastGiven: "--save"}},
		{"against", "f", CheckOptions{Against: "f", LastGiven: "--against"}},
	} {
		each(c.name, c.value, func(line string) { expect(t, line, mustParse(t, line).Check, c.want) })
	}
	each("stacks", "", func(line string) { expect(t, line, mustParse(t, line).Watch.Stacks, true) })
	each("for", "3", func(line string) { expect(t, line, *mustParse(t, line).Watch.For, 3*time.Second) })
	each("all", "", func(line string) { expect(t, line, mustParse(t, line).Watch.All, true) })
	each("from", "r.json", func(line string) { expect(t, line, mustParse(t, line).Watch.From, "r.json") })
	for _, o := range AllOptions() {
		for _, spelling := range o.Spellings() {
			if !slices.Contains(tested, strings.TrimLeft(spelling, "-")) {
				t.Errorf("%s has no row in optionEffects", spelling)
			}
		}
	}
}

func TestEveryVariable(t *testing.T) {
	inDirectory(t, map[string]string{"hosts": "a slots=4\n"})
	var tested []string
	for _, c := range []struct {
		names, value string
		effect       effect
	}{
		{"HYDRA_HOST_FILE", "hosts", usesFile(hostlist.Hydra)},
		{"HYDRA_BOOTSTRAP HYDRA_LAUNCHER", "rsh", shell([]string{"rsh"})},
		{"HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC", "/opt/ssh", shell([]string{"/opt/ssh"})},
		{"MPIEXEC_TIMEOUT RANKRUN_TIMEOUT", "60", func(s *job.Spec) { s.Timeout = time.Minute }},
		{"RANKRUN_START_TIMEOUT", "5", func(s *job.Spec) { s.Shell.Timeout = 5 * time.Second }},
		{"RANKRUN_LINK_TIMEOUT", "1h", func(s *job.Spec) { s.LinkTimeout = time.Hour }},
		{"RANKRUN_DIALECT", "openmpi", nothing},
		{"HYDRA_RMK", "user", nothing},
		{"MPIEXEC_PORT_RANGE RANKRUN_PORTS", "50000:50100", listensOn(idset.Range(50000, 50100))},
		{"RANKRUN_FANOUT", "4", func(s *job.Spec) { s.Fanout = 4 }},
		{"HYDRA_MAPPING", "socket", mapsBy(place.ByObject, topo.Socket)},
		{"HYDRA_BINDING", "core", binds(topo.Core)},
		{"RANKRUN_STALL_AFTER", "0", func(s *job.Spec) { s.Watch.StallAfter = 0 }},
		{"RANKRUN_KILL_ON", "stall", func(s *job.Spec) { s.Watch.KillOn = watchdog.Stall }},
		{"RANKRUN_GPUS_PER_RANK", "1", func(s *job.Spec) { s.Request.GPUsPerRank = 1 }},
		{"RANKRUN_GPU_VISIBILITY", "all", func(s *job.Spec) { s.GPUVisibility = jobinfo.AllGPUs }},
		{"RANKRUN_MEM_BIND", "interleave", func(s *job.Spec) { s.Memory.Mode = jobinfo.InterleavedMemory }},
		{"HYDRA_MEMBIND", "firsttouch", func(s *job.Spec) { s.Memory.Mode = jobinfo.FirstTouchMemory }},
		{"RANKRUN_TORCH", "1", func(s *job.Spec) { s.Torch, s.GPUVisibility = true, jobinfo.AllGPUs }},
		{"RANKRUN_STRICT", "1", func(s *job.Spec) { s.Recorder.IsStrict, s.Watch.IsStrict = true, true }},
		{"RANKRUN_SUPPRESSIONS", "unread", func(*job.Spec) {}},
		{"RANKRUN_PROFILE", "1", func(s *job.Spec) { s.PrintsProfile = true }},
		{"RANKRUN_PROFILE_FILE", "p", func(s *job.Spec) { s.ProfileFiles = []string{"p"} }},
		{"RANKRUN_REPORT", "r.json", func(s *job.Spec) { s.Reports = []string{"r.json"} }},
		{"RANKRUN_WRAP", "2-3:valgrind", wrapsInValgrind},
		{"I_MPI_GTOOL", "valgrind:2-3", wrapsInValgrind},
		{"RANKRUN_NO_TUNE", "1", func(s *job.Spec) { s.NoTune = true }},
		{"RANKRUN_NO_RECORD", "1", nothing},
		{"RANKRUN_SYNC_COLLECTIVES", "2", func(s *job.Spec) { s.Recorder.SyncEvery = 2 }},
		{"RANKRUN_GRACE", "0", func(s *job.Spec) { s.Grace = 0 }},
		{"HYDRA_HOST_FILE HYDRA_LAUNCHER MPIEXEC_TIMEOUT OMPI_MCA_rmaps_base_oversubscribe", "", nothing},
	} {
		for name := range strings.FieldsSeq(c.names) {
			env := []string{name + "=" + c.value}
			expect(t, env[0], mustSpec(t, "prog", env...), plainSpec(env, c.effect))
			tested = append(tested, name)
		}
	}
	for _, o := range AllOptions() {
		for _, name := range o.Variables {
			if !slices.Contains(tested, name) {
				t.Errorf("%s has no row here", name)
			}
		}
	}
	expectError(t, `the variable MPIEXEC_TIMEOUT: "soon" is not a length of time`, "prog", "MPIEXEC_TIMEOUT=soon")
}

func TestNoSpellingIsShared(t *testing.T) {
	var names []string
	for _, o := range slices.Concat(AllOptions(), otherOptions()) {
		names = slices.Concat(names, o.Variables, o.Spellings())
	}
	for _, s := range Parameters() {
		for name := range strings.FieldsSeq(s.Names) {
			names = append(names, "OMPI_MCA_"+name)
		}
	}
	seen := map[string]bool{}
	for _, name := range names {
		name = strings.TrimLeft(name, "-")
		if seen[name] {
			t.Errorf("%s is in the tables twice", name)
		}
		seen[name] = true
	}
}
