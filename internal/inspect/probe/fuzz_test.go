package probe

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// One text stands for the limits, the loader's listing, the output of check --mpi and the environment.
func FuzzOutputs(f *testing.F) {
	for _, text := range []string{
		"Max locked memory 64 8388608 bytes\nMax open files 1024 unlimited files\n",
		"\tlibmpi.so.40 => /l/libmpi.so.40 (0x7f)\n\tliba.so => not found\n",
		"host 0 a\nhost 1 b\npair 0 1 1e-6 2e9\nlost 1 0 1\n", "host 0 a\npair 0 0 nan inf\npair 0 0 -1 -1\n",
		"MY_TOKEN=s\nPATH=/t:/bin\nTMPDIR=/t\nUCX_TLS=u:s@h",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c := facts.Cluster{Hosts: []facts.Host{{Hostname: "a"}, {Hostname: "b"}}}
		h := &c.Hosts[0]
		h.Files, _ = parseLibraries(text)
		h.Limits = parseLimits(text)
		h.Env = Environment(strings.Split(text, "\n"))
		c.Paths = ReadExchange(text, c.Hosts)
		for _, file := range h.Files {
			if (file.Path == "") == (file.Trouble == "") {
				t.Errorf("got %+v", file)
			}
		}
		for _, p := range c.Paths {
			if min(p.From, p.To) < 0 || max(p.From, p.To) >= len(c.Hosts) || p.Latency < 0 || p.Bandwidth < 0 {
				t.Errorf("got %+v", p)
			}
		}
		for name, value := range h.Env {
			if value != facts.Hidden && (strings.Contains(name, "TOKEN") || mayHoldSecret(value)) {
				t.Errorf("%s=%s would be saved", name, value)
			}
		}
		if _, err := json.Marshal(c); err != nil {
			t.Errorf("the check cannot be saved: %v", err)
		}
	})
}
