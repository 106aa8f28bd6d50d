package program

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func TestScriptsForTorch(t *testing.T) {
	dir := t.TempDir()
	put := func(name, text string, mode os.FileMode) {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755) // If this fails, so does the write.
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
	}
	put("bin/python3", "", 0o755)
	put("plain.py", "#!/bin/python\n", 0o644)
	put("bare.py", "import torch\n", 0o755)
	put("whole.py", "#!/bin/python\n", 0o755)
	find := func(name string) (*Program, error) {
		return FindForTorch(jobinfo.App{Argv: []string{name, "x"}}, dir, rankenv.Env{"PATH": dir + "/bin"})
	}
	for name, want := range map[string]string{
		"plain.py": "python3 plain.py x", "bare.py": "python3 " + dir + "/bare.py x", "whole.py": "whole.py x",
	} {
		if p, err := find(name); err != nil || strings.Join(p.Argv, " ") != want {
			t.Errorf("%s: got %+v, %v", name, p, err)
		}
	}
	if _, err := find("absent.py"); err == nil || !strings.Contains(err.Error(), "absent.py") {
		t.Errorf("got %v", err)
	}

	for _, c := range []struct {
		version string
		isOld   bool
	}{{"2.10.0", false}, {"2.1.2", true}} {
		put("lib/python3.11/site-packages/torch-"+c.version+".dist-info/METADATA", "", 0o644)
		if p, _ := find("plain.py"); p.HasOldTorch() != c.isOld {
			t.Errorf("PyTorch %s is misjudged", c.version)
		}
	}
}
