package failure

import (
	"strings"
	"testing"
)

func TestARuntimesRefusalGetsItsOption(t *testing.T) {
	for output, want := range map[string]string{
		"FATAL:   container creation failed: fuse: failed to open /dev/fuse: Permission denied\n": "--unsquash",
		"INFO:    a remark\nFATAL:   stat /home/ana/a: no such file or directory\n":               "--bind",
		"FATAL: cannot open input.dat: no such file or directory\n":                               "",
		"stat /dev/fuse: no such file\n":                                                          "",
	} {
		if got := runtimeAdvice(output); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q", output, got)
		}
	}
}
