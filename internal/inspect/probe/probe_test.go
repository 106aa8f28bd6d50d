package probe

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankrun/rankrun/internal/model/facts"
)

func TestEnvironmentHoldsNoSecretAndNoNoise(t *testing.T) {
	got := Environment([]string{
		"AWS_KEY=s", "MINE=s", "OMPI_MCA_x_token=s", "PYTHONPATH=u:s@host", "UCX_TLS=tcp",
		"OMPI_MCA_mca_base_env_list=T=s", "LD_LIBRARY_PATH=/a:/home/a@b", "PATH=/tmp/7.q:/bin",
		"TMPDIR=/tmp/7.q", "JOB_ID=7", "PE=mpi", "PETSC_DIR=/p", "PEGASUS=1",
	})
	want := map[string]string{"UCX_TLS": "tcp", "PATH": "/bin", "LD_LIBRARY_PATH": "/a:/home/a@b"}
	const hidden = "OMPI_MCA_mca_base_env_list AWS_KEY MINE OMPI_MCA_x_token PYTHONPATH PETSC_DIR PEGASUS"
	for name := range strings.FieldsSeq(hidden) {
		want[name] = facts.Hidden
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestEchoServesOnlyItsOwnCheck(t *testing.T) {
	port, err := Listen("right", 3, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	try := func(token string, to int) facts.Path {
		path := facts.Path{To: to, Address: netip.MustParseAddr("127.0.0.1")}
		return TryAll(token, []Target{{path, port}}, true)[0]
	}
	if p := try("right", 3); p.Trouble != "" || p.Latency <= 0 || p.Bandwidth <= 0 {
		t.Errorf("got %+v", p)
	}
	for _, p := range []facts.Path{try("wrong", 3), try("right", 4)} {
		if p.Trouble != errWrongHost.Error() {
			t.Errorf("got %+v", p)
		}
	}
}

func TestLoadersListing(t *testing.T) {
	libraries, complaint := parseLibraries("./p: /l/libc.so.6: version `GLIBC_9' not found (required by ./p)\n" +
		"\tlinux-vdso.so.1 (0x7f)\n\tlibmpi.so.40 => /my (0x) libs/libmpi.so.40 (0x7f)\n" +
		"\tliba.so => not found\n\tliba.so => not found\n")
	want := []facts.File{
		{Role: facts.MPILibrary, Name: "libmpi.so.40", Path: "/my (0x) libs/libmpi.so.40"},
		{Role: facts.Library, Name: "liba.so", Trouble: "is not found"},
	}
	if !slices.Equal(libraries, want) || !strings.Contains(complaint, "GLIBC_9") {
		t.Errorf("got %+v and %q", libraries, complaint)
	}
}

func TestUntimedPathsAreOnlyTried(t *testing.T) {
	port, err := Listen("token", 0, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	path := facts.Path{Address: netip.MustParseAddr("127.0.0.1")}
	for _, got := range TryAll("token", []Target{{path, port}, {path, port}}, false) {
		if got != path {
			t.Errorf("got %+v", got)
		}
	}
}

func TestPortsComeFromSysfs(t *testing.T) {
	root := fstest.MapFS{
		"sys/class/infiniband/mlx5_0/ports/1/state": {Data: []byte("4: ACTIVE\n")},
		"sys/class/infiniband/mlx5_0/ports/1/rate":  {Data: []byte("100 Gb/sec\n")},
		"sys/class/infiniband/mlx5_1/ports/2/state": {Data: []byte("1: DOWN\n")},
	}
	want := []facts.Port{{Name: "mlx5_0:1", State: "ACTIVE", Rate: "100 Gb/sec"}, {Name: "mlx5_1:2", State: "DOWN"}}
	if got := Ports(root); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestBasicsOfThisHost(t *testing.T) {
	basics := Basics(true)
	if basics.Limits[facts.Descriptors] <= 0 {
		t.Errorf("the limits are %v", basics.Limits)
	}
	for _, i := range basics.Interfaces {
		if len(i.Addresses) == 0 || i.Addresses[0].Addr().IsLoopback() {
			t.Errorf("no other host could use %+v", i)
		}
	}
	directory := t.TempDir()
	if good, bad := RoomIn(directory), RoomIn(directory+"/absent"); good.Size == 0 || bad.Trouble == "" {
		t.Errorf("a directory has %+v, and a missing one %+v", good, bad)
	}
}

func TestExchangeOutputBecomesPathsBetweenHosts(t *testing.T) {
	const output = "host 0 b\nhost 1 a\nhost 2 unknown\npair 0 1 0.5 9\nlost 1 0 1\npair 0 2 1 1\npair 0 3 1 1\n"
	want := []facts.Path{
		{From: 1, To: 0, Interface: facts.ThroughMPI, Latency: time.Second / 2, Bandwidth: 9},
		{From: 0, To: 1, Interface: facts.ThroughMPI, OnlyLarge: true, Trouble: "a message did not arrive whole"},
	}
	if got := ReadExchange(output, []facts.Host{{Hostname: "a"}, {Hostname: "b"}}); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
