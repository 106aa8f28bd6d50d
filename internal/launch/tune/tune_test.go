package tune

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func tree(files ...string) fstest.MapFS {
	root := fstest.MapFS{}
	for _, file := range files {
		name, text, _ := strings.Cut(file, ": ")
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func pci(slot int, vendor, device, class string) string {
	return fmt.Sprintf("sys/bus/pci/devices/0000:%02x:00.0/modalias: "+
		"pci:v0000%sd0000%ssv00000000sd00000000bc%ssc%si00\n", slot, vendor, device, class[:2], class[2:])
}

// server has Ethernet, a disk and a console, and a driver of InfiniBand's with no device.
func server(more ...string) fstest.MapFS {
	root := tree(append(more, "sys/class/net/eth0", "sys/class/drm/card0", "sys/class/drm/version",
		pci(1, "8086", "1521", "0200"), pci(2, "1A03", "2000", "0300"),
		pci(3, "144D", "A808", "0108"), pci(4, "1D0F", "EC20", "0200"))...)
	root["sys/class/infiniband"] = &fstest.MapFile{Mode: fs.ModeDir}
	return root
}

func TestHardware(t *testing.T) {
	if found := Hardware(server()); found != "" {
		t.Errorf("a plain server has %s", found)
	}
	if Hardware(tree()) == "" {
		t.Error("a machine without /sys is taken to have nothing")
	}
	for machine, signs := range map[string][]string{
		"InfiniBand": {
			"sys/class/infiniband/mlx5_0/ports/1/state: 1: DOWN", "sys/class/infiniband_verbs/uverbs0",
			"dev/infiniband/uverbs0", pci(9, "15B3", "101B", "0207"),
		},
		"RoCE":      {pci(9, "15B3", "1017", "0200"), "sys/class/infiniband/bnxt_re0"},
		"Omni-Path": {"sys/class/infiniband/hfi1_0", "sys/class/hfi1_user/hfi1_0", pci(9, "8086", "24F0", "0208")},
		"EFA":       {"sys/class/infiniband/rdmap0s6", pci(9, "1D0F", "EFA1", "0200")},
		"Slingshot": {"sys/class/cxi/cxi0", "sys/class/cxi_user/cxi0", pci(9, "17DB", "0501", "0200")},
		"NVIDIA":    {"dev/nvidiactl", "dev/dxg", pci(9, "10DE", "20B0", "0302"), pci(9, "10DE", "2684", "0300")},
		"AMD":       {"sys/class/kfd/kfd", pci(9, "1002", "740F", "0380"), pci(9, "1002", "74A1", "1200")},
		"Intel GPU": {"sys/class/drm/renderD128", pci(9, "8086", "0BD5", "0380")},
		"XPMEM":     {"dev/xpmem"},
	} {
		for _, sign := range signs {
			if Hardware(server(sign)) == "" {
				t.Errorf("%s is missed by %s", machine, sign)
			}
		}
	}
}

func program(env ...string) Program {
	p := Program{Path: "/home/ann/app", Dir: "/run", Library: "libmpi.so.40"}
	p.Env = map[string]string{"HOME": "/home/ann", "PATH": "/opt/other/bin"}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		p.Env[name] = value
	}
	return p
}

func TestChoicesAreKept(t *testing.T) {
	const (
		debian, own        = "etc/openmpi/openmpi-mca-params.conf: ", "home/ann/.openmpi/mca-params.conf: "
		site, other        = "opt/mpi/etc/openmpi-mca-params.conf: ", "opt/other/etc/openmpi-mca-params.conf: "
		both, ucx, openMPI = "OMPI UCX", "UCX", "OMPI"
	)
	linked, script := program(), program()
	linked.RunPath, script.Library = []string{"$ORIGIN/../../opt/mpi/lib"}, ""
	for _, c := range []struct {
		program     Program
		file, tuned string
	}{
		{program(), "none", both},
		{program("UCX_NET_DEVICES=eth0", "OMPI_MCA_btl_tcp_if_include=eth0", "OMPI_MCA_mtl_base_verbose=9"),
			"none", both},
		{program(), debian + "mtl = ^ofi\nbtl = ^uct,openib,ofi\npml = ^ucx\nosc = ^ucx,pt2pt\n# pml = cm", both},
		{program(), other + "pml = ucx", both},
		{program("OMPI_MCA_pml=ucx"), "none", ucx},
		{program("OMPI_MCA_btl=^openib"), "none", ucx},
		{program("OMPI_MCA_mtl_ofi_provider_include=tcp"), "none", ucx},
		{program("OMPI_MCA_mca_base_param_files=/x"), "none", ucx},
		{program("FI_PROVIDER=tcp"), "none", ucx},
		{program("UCX_TLS=tcp"), "none", ucx},
		{program(), debian + "pml = cm", ucx},
		{program(), debian + "btl = ^tcp", ucx},
		{program(), own + "\ufeffpml=\"ucx\"\r\n", ucx},
		{program(), own + "opal_common_ucx_tls = any", ucx},
		{program(), "etc/openmpi/openmpi-mca-params-override.conf: pml = ^ucx", ucx},
		{program("LD_LIBRARY_PATH=/lib:/opt/mpi/lib/"), site + "pml = ucx", ucx},
		{program("OPAL_PREFIX=/opt/mpi"), site + "pml = ucx", ucx},
		{linked, site + "mtl = psm2", ucx},
		{program("OMPI_MCA_btl_openib_allow_ib=1"), "none", ucx},
		{script, other + "pml = ucx", ucx},
		{program("UCX_MEM_EVENTS=y"), "none", openMPI},
		{program(), "run/ucx.conf: UCX_MEM_MMAP_HOOK_MODE=bistro", openMPI},
	} {
		set, choices := Settings(tree(c.file), c.program)
		var libraries []string
		for _, entry := range set {
			libraries = append(libraries, entry[:strings.IndexByte(entry, '_')])
		}
		if got := strings.Join(slices.Compact(libraries), " "); got != c.tuned || (choices == nil) != (got == both) {
			t.Errorf("%v with %q: got %q and the choices %q, want %s", c.program.Env, c.file, set, choices, c.tuned)
		}
	}
}

func TestUndoKeepsWhatTheUserHasChanged(t *testing.T) {
	set, _ := Settings(tree(), program())
	inner := program(slices.Concat(set, []string{Mark(set), "OMPI_MCA_pml=cm"})...)
	Undo(inner.Env)
	if !maps.Equal(inner.Env, program("OMPI_MCA_pml=cm").Env) {
		t.Error(inner.Env)
	}
}

func machineXML(version string, cpus int) string {
	text := `<?xml version="1.0"?><topology version="` + version + `"><object type="Machine" cpuset="0x3">`
	for cpu := range cpus {
		text += fmt.Sprintf(`<object type="Core" cpuset="0x%x">`+
			`<object type="PU" os_index="%d" cpuset="0x%[1]x"/></object>`, 1<<cpu, cpu)
	}
	return text + "</object></topology>\n"
}

func TestTopologyIsCachedOnlyWhole(t *testing.T) {
	caches, runs := []string{t.TempDir() + "/cache"}, 0
	ask := func(boot, allowed, answer string, env ...string) string {
		root := tree("sys/devices/system/cpu/online: 0-1\n", "proc/self/status: Cpus_allowed_list:\t"+allowed+"\n",
			"proc/sys/kernel/random/boot_id: "+boot, "proc/sys/kernel/hostname: n1\n",
			"opt/other/bin/lstopo-no-graphics")
		xml, err := Topology(root, program(env...), caches, func([]string) (string, error) {
			runs++
			return answer, nil
		})
		if (xml == "") == (err == nil) {
			t.Errorf("got %q and %v", xml, err)
		}
		return xml
	}
	whole := machineXML("2.0", 2)
	for _, step := range []struct {
		what, boot, allowed, answer, want string
		runs                              int
	}{
		{"the first job", "a", "0-1", whole, whole, 1},
		{"the second", "a", "0-7", "", whole, 1},
		{"a job on some CPUs", "a", "1", whole, "", 1},
		{"a CPU is missing", "b", "0-1", machineXML("2.0", 1), "", 2},
		{"after that failure", "b", "0-1", whole, "", 2},
		{"a newer format", "c", "0-1", machineXML("3.0", 2), "", 3},
		{"a warning", "d", "0-1", "* hwloc has met an error\n" + whole, "", 4},
		{"after a boot", "e", "0-1", whole, whole, 5},
	} {
		if got := ask(step.boot, step.allowed, step.answer); got != step.want || runs != step.runs {
			t.Fatalf("%s: got %q after %d runs of lstopo", step.what, got, runs)
		}
	}
	if ask("e", "0-1", whole, "HWLOC_XMLFILE=mine.xml") != "" {
		t.Error("the user's own topology is passed over")
	}
	kept, _ := filepath.Glob(caches[0] + "/topology/*/*")
	if len(kept) != 1 {
		t.Fatalf("the cache holds %v", kept)
	}
	if err := os.Truncate(kept[0], 90); err != nil || ask("e", "0-1", whole) != "" {
		t.Error("a file that is cut short is handed on", err)
	}
	long := time.Now().Add(-2 * retryAfter)
	if os.Chtimes(kept[0], long, long) != nil || ask("e", "0-1", whole) != whole {
		t.Error("lstopo is not tried again")
	}
	if ask("f", "0-1", whole, "PATH=:../opt/other/bin", "LD_LIBRARY_PATH=/opt/other/lib") != "" {
		t.Error("an lstopo is run that is not on PATH")
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("pml = ^ucx\nbtl=^ofi, uct", pci(1, "10DE", "20B0", "0302"))
	f.Fuzz(func(t *testing.T, file, alias string) {
		kindOfPCI(alias)
		set, _ := Settings(tree("etc/openmpi/openmpi-mca-params.conf: "+file+"\npml = cm"), program())
		if strings.Contains(strings.Join(set, " "), "OMPI") {
			t.Errorf("%q hides a choice", file)
		}
	})
}

func TestEveryInstallationIsHeeded(t *testing.T) {
	p := program("LD_LIBRARY_PATH=/a/lib")
	p.RunPath = []string{"/b/lib"}
	root := tree("a/etc/openmpi-mca-params.conf: ", "b/etc/openmpi-mca-params.conf: btl = self,tcp")
	if _, choices := Settings(root, p); len(choices) != 1 {
		t.Error(choices)
	}
}

func TestOnlyAnMPICHWithHwloc2IsToldOfTheTopology(t *testing.T) {
	needs := func(path string) []string {
		return map[string][]string{
			"/usr/lib/aarch64-linux-gnu/libmpich.so.12": {"libhwloc.so.15", "libc.so.6"},
			"/opt/old/libmpich.so.12":                   {"libhwloc.so.5"},
		}[path]
	}
	for name, c := range map[string]struct {
		library, libraryPath, xmlPath string
		isTold                        bool
	}{
		"the system's":               {"libmpich.so.12", "/opt/other", "/dev/shm/t.xml", true},
		"an older one comes first":   {"libmpich.so.12", "/opt/other:$ORIGIN/old", "/dev/shm/t.xml", false},
		"another library":            {"libmpi.so.40", "", "/dev/shm/t.xml", false},
		"a script":                   {"", "", "/dev/shm/t.xml", false},
		"no file":                    {"libmpich.so.12", "", "", false},
		"a path that Undo would cut": {"libmpich.so.12", "", "/my tmp/t.xml", false},
	} {
		p := Program{Path: "/opt/app", Library: c.library, Env: map[string]string{"LD_LIBRARY_PATH": c.libraryPath}}
		if set := TopologyVariables(p, c.xmlPath, needs); slices.Contains(set, "HWLOC_XMLFILE="+c.xmlPath) != c.isTold {
			t.Errorf("%s: got %q", name, set)
		}
	}
	binder := Program{Library: "libmpich.so.12", Needed: []string{"libmpich.so.12", "libhwloc.so.15"}}
	if set := TopologyVariables(binder, "/t.xml", needs); set != nil {
		t.Errorf("a program that uses hwloc itself gets %q", set)
	}
}
