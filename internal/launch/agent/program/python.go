package program

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file starts Python scripts as torchrun does, and tells which PyTorch they will find.

// FindForTorch is Find, except that a Python script that cannot run by itself is given to an interpreter: the one in
// PYTHON_EXEC, or else python3.
func FindForTorch(app jobinfo.App, dir string, env rankenv.Env) (*Program, error) {
	p, err := Find(app, dir, env)
	if !isPythonScript(app.Argv[0]) || err == nil && bytes.HasPrefix(p.head(), []byte("#!")) {
		return p, err
	}
	script := app.Argv[0]
	if err == nil {
		script = p.Path
	} else if info, errStat := os.Stat(join(dir, script)); errStat != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	app.Argv = slices.Concat([]string{cmp.Or(env["PYTHON_EXEC"], "python3"), script}, app.Argv[1:])
	return Find(app, dir, env)
}

func isPythonScript(path string) bool { return strings.HasSuffix(path, ".py") }

// HasOldTorch reports whether the program is a Python in whose own installation PyTorch is older than version 2.2.
func (p *Program) HasOldTorch() bool {
	if !strings.HasPrefix(filepath.Base(p.Path), "python") {
		return false
	}
	packages := filepath.Join(filepath.Dir(p.Path), "../lib/python3*/*-packages")
	return slices.ContainsFunc([]string{"/torch-1.*-info", "/torch-2.[01].*-info"}, func(pattern string) bool {
		found, _ := filepath.Glob(packages + pattern) // After an error, none is found.
		return found != nil
	})
}
