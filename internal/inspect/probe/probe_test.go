package probe

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/model/facts"
)

func TestEnvironmentHoldsNoSecretAndNoNoise(t *testing.T) {
	got := Environment([]string{"AWS_KEY=s", "MINE=s", "OMPI_MCA_x_token=s", "PYTHONPATH=u:s@host", "UCX_TLS=tcp", "OMPI_MCA_mca_base_env_list=T=s", "LD_LIBRARY_PATH=/a:/home/a@b", "PATH=/tmp/7.q:/bin", "TMPDIR=/tmp/7.q", "JOB_ID=7", "PE=mpi", "PETSC_DIR=/p", "PEGASUS=1"})
	want := map[string]string{"UCX_TLS": "tcp", "PATH": "/bin", "LD_LIBRARY_PATH": "/a:/home/a@b"}
	for _, name := range strings.Fields("OMPI_MCA_mca_base_env_list AWS_KEY MINE OMPI_MCA_x_token PYTHONPATH PETSC_DIR PEGASUS") {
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
		return TryAll(token, []Target{{facts.Path{To: to, Address: netip.MustParseAddr("127.0.0.1")}, port}}, true)[0]
	}
	if p := try("right", 3); p.Trouble != "" || p.Latency <= 0 || p.Bandwidth <= 0 {
		t.Errorf("got %+v", p)
	}
	for _, p := range []facts.Path{try("wrong", 3), try("right", 4)} {
		if p.Trouble != errStranger.Error() {
			t.Errorf("got %+v", p)
		}
	}
}

func TestLoadersListing(t *testing.T) {
	libraries, complaint := parseLibraries("./p: /l/libc.so.6: version `GLIBC_9' not found (required by ./p)\n\tlinux-vdso.so.1 (0x7f)\n" +
		"\tlibmpi.so.40 => /my (0x) libs/libmpi.so.40 (0x7f)\n\tliba.so => not found\n\tliba.so => not found\n")
	want := []facts.File{{Role: facts.MPILibrary, Name: "libmpi.so.40", Path: "/my (0x) libs/libmpi.so.40"}, {Role: facts.Library, Name: "liba.so", Trouble: "is not found"}}
	if !slices.Equal(libraries, want) || !strings.Contains(complaint, "GLIBC_9") {
		t.Errorf("got %+v and %q", libraries, complaint)
	}
}
