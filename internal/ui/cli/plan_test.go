package cli

import (
	"encoding/json"
	"testing"

	"github.com/rankrun/rankrun/internal/base/exit"
)

func TestPlanAsksTheHosts(t *testing.T) {
	isolate(t)
	rankrun(t, "plan -n 2").exits(0).prints("here")
	rankrun(t, "plan -n 2 ./a --json").exits(0).prints(`"ranks"`)
	rankrun(t, "plan -n 2 --svg").exits(0).prints("<svg")
	rankrun(t, "plan --cpus 99").exits(exit.Usage)
	(&fakeLauncher{status: 9}).rankrun(t, "rankrun plan").exits(9)
}

func TestPlanOfDescribedHostsStartsNothing(t *testing.T) {
	isolate(t)
	launcher := &fakeLauncher{}
	launcher.rankrun(t, "rankrun plan --topology core:4 --cpus b=0-1 --cpus z=0 -H a:2,b:2,A -x ABSENT").exits(0).
		prints("a", "b").warns("ABSENT is not set here", "describes z, which the job does not name")
	if launcher.spec != nil {
		t.Error("hosts were started")
	}
	expect(t, "the notes under --quiet", rankrun(t, "plan -q --topology core:4 --cpus z=0").exits(0).stderr, "")
	rankrun(t, "plan --topology first=core:2").exits(0).prints("first")
	rankrun(t, "plan --topology core:2 -n 3").exits(exit.Failure).warns("do not fit")
	expectUsageErrors(t, map[string]string{
		"plan --topology a=core:4 -H a,b":  "no --topology describes b",
		"plan --topology absent":           "cannot read the topology absent",
		"plan --topology core:2 --cpus 9":  "9 grants none",
		"plan --topology core:2 -f absent": "cannot read the host file",
	})
}

func TestDescribedAllocationIsLaunchedFromItsFirstHost(t *testing.T) {
	isolate(t)
	t.Setenv("LSB_MCPU_HOSTS", "n1 1 n2 1")
	rankrun(t, "plan --topology core:2 -nolocal").exits(0).prints("n2")
	rankrun(t, "plan --topology core:2 -nolocal -H n1").exits(exit.Failure)
}

func TestTopo(t *testing.T) {
	isolate(t)
	writeFile(t, "machine", "package:2 core:3")
	expect(t, "a file", rankrun(t, "topo machine").exits(0).stdout, rankrun(t, "topo package:2 core:3").stdout)
	rankrun(t, "topo machine --svg").exits(0).prints("<svg")
	if text := rankrun(t, "topo --topology machine --json").exits(0).stdout; !json.Valid([]byte(text)) {
		t.Errorf("this is not JSON: %s", text)
	}
	expectUsageErrors(t, map[string]string{
		"topo machine machine":  "topo draws one machine",
		"topo core:many":        "the topology core:many",
		"topo --cpus 9 machine": "grants none",
	})
}
