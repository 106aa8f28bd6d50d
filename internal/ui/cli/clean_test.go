package cli

import (
	"testing"

	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
)

func TestClean(t *testing.T) {
	isolate(t)
	launcher := &fakeLauncher{swept: []fleetstate.Cleaned{{Host: "a"}, {Host: "b", Jobs: 2}}}
	result := launcher.rankrun(t, "rankrun clean -H a,b").exits(0)
	expect(t, "the output", result.stdout, "a: nothing to remove\nb: removed what 2 dead jobs had left\n")
	if spec := launcher.spec; spec.Programs != nil || len(spec.Request.Apps[0].Hosts.Entries) != 2 {
		t.Errorf("got %+v", spec)
	}
	expectUsageErrors(t, map[string]string{
		"clean a":         "name hosts with --host",
		"clean -f absent": "cannot read the host file",
	})
}
