package remote

import (
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/link/dial"
)

// An empty word would hang Torque's pbsdsh.
func TestGuardArgsRoundTripWithNoEmptyWord(t *testing.T) {
	addresses := rapid.Custom(func(t *rapid.T) netip.AddrPort {
		address := netip.MustParseAddr(rapid.SampledFrom([]string{"192.0.2.1", "2001:db8::1"}).Draw(t, "address"))
		return netip.AddrPortFrom(address, rapid.Uint16().Draw(t, "port"))
	})
	rapid.Check(t, func(t *rapid.T) {
		e := GuardArgs{
			Job:       rapid.StringMatching("[a-z0-9]{1,8}").Draw(t, "job"),
			build:     rapid.SampledFrom([]string{"", "0123456789abcdef"}).Draw(t, "build"),
			token:     rapid.SampledFrom([]string{"1/", "12/node2"}).Draw(t, "token"),
			keySource: rapid.SampledFrom([]string{string(alloc.KeyFromStdin), "/my home/key"}).Draw(t, "key"),
			timeout:   time.Duration(rapid.Int64Min(0).Draw(t, "timeout")),
			addresses: rapid.SliceOfN(addresses, 1, 3).Draw(t, "addresses"),
		}
		args := e.args()
		back, err := ParseGuardArgs(args[1:])
		if args[0] != ConnectingGuardRole || slices.Contains(args, "") || err != nil || !reflect.DeepEqual(back, e) {
			t.Fatalf("%q came back as %+v, %v", args, back, err)
		}
	})
}

func TestBadGuardArgs(t *testing.T) {
	for _, rest := range []string{"", "5s", "soon 192.0.2.1:7", "5s 192.0.2.1", "5s node1:7 192.0.2.1:7"} {
		if e, err := ParseGuardArgs(strings.Fields("job build= 1/ stdin " + rest)); err == nil {
			t.Errorf("%q gives %+v", rest, e)
		}
	}
}

func TestConnect(t *testing.T) {
	key := dial.NewKey()
	listener, err := dial.Listen(key, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	good := GuardArgs{
		build: Build(), token: "1/", keySource: string(alloc.KeyFromEnv), timeout: ample,
		addresses: onLoopback(listener.Addresses()),
	}
	t.Setenv("SLURMD_NODENAME", "a")
	t.Setenv(keyVariable, hex.EncodeToString(key))
	listener.Expect("1/a", 4, func(conn dial.Conn) { _ = conn.Close() })
	parent, host, err := good.Connect()
	if err != nil || host != 4 {
		t.Fatalf("got the host %d, %v", host, err)
	}
	parent.Close()
	if os.Getenv(keyVariable) != "" {
		t.Error("ranks would inherit the key")
	}

	t.Setenv(keyVariable, hex.EncodeToString(key))
	otherBuild, noKey, shortKey := good, good, good
	superseded := good // Its token has been used.
	otherBuild.build = "other"
	noKey.keySource = filepath.Join(t.TempDir(), "absent")
	shortKey.keySource = os.DevNull
	for _, c := range []struct {
		args GuardArgs
		want int
	}{
		{superseded, exit.Failure}, {otherBuild, exit.NotFound}, {noKey, exit.NotExecutable},
		{shortKey, exit.NotExecutable},
	} {
		_, _, err := c.args.Connect()
		if failure, ok := errors.AsType[*exit.Error](err); !ok || failure.Status != c.want || failure.Text != "" {
			t.Errorf("%+v: got %#v, want the status %d and no text", c.args, err, c.want)
		}
	}
}

func TestTaskIsSupersededOnceItsKeyIsRemoved(t *testing.T) {
	dir, refused := t.TempDir(), errors.New("connection refused")
	for source, want := range map[string]bool{dir: false, dir + "/key": true, string(alloc.KeyFromStdin): false} {
		if got := (GuardArgs{keySource: source}).isSuperseded(refused); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}
