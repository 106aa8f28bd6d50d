// Package program finds the file that ranks run, and starts it. Its errors say what is wrong and how to fix it, and
// carry the exit status that a shell would give.
//
// It reads the program's file and the directories on the way to it, with no time limit. A hung file system therefore
// blocks its caller.
package program

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file finds an app's working directory and its program.

// A Program is what one app's ranks run on this host.
type Program struct {
	Path string
	Argv []string
	Dir  string
	Env  []string

	// Linkage reads the file when it is first called.
	Linkage func() Linkage
}

// WorkingDir returns the directory in which an app's ranks start. That is the launcher's. If this host lacks it and
// the user did not name it, it is HOME.
func WorkingDir(app jobinfo.App) (string, error) {
	err := unix.Access(app.Dir+"/", unix.X_OK)
	if err == nil {
		return app.Dir, nil
	}
	if home := os.Getenv("HOME"); !app.DirGiven && home != "" && unix.Access(home+"/", unix.X_OK) == nil {
		return home, nil
	}
	return "", fmt.Errorf("cannot enter the working directory %s: %w; choose another with -wdir", app.Dir, err)
}

// Find returns the program of an app whose ranks start in dir with env. If no candidate can be run, the error is
// about one that exists.
func Find(app jobinfo.App, dir string, env rankenv.Env) (*Program, error) {
	name := app.Argv[0]
	isPath := strings.Contains(name, "/")
	directories := []string{dir}
	if !isPath {
		directories = searchPath(app, dir, env)
	}
	var refusal error
	for _, directory := range directories {
		path := join(join(dir, directory), name)
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, os.ErrPermission) && isPath:
			refusal = fmt.Errorf("%s lies in a directory that this user may not enter", path)
		case err != nil:
		case info.IsDir():
			if isPath {
				refusal = fmt.Errorf("%s is a directory, not a program", path)
			}
		case !info.Mode().IsRegular(): // Opening a FIFO would block.
			refusal = cmp.Or(refusal, fmt.Errorf("%s is a FIFO, a socket or a device, not a program", path))
		case unix.Access(path, unix.X_OK) == nil:
			linkage := sync.OnceValue(func() Linkage { return ReadLinkage(path) })
			return &Program{Path: path, Argv: app.Argv, Dir: dir, Env: env.List(), Linkage: linkage}, nil
		case info.Mode()&0o111 == 0o111:
			refusal = fmt.Errorf(
				"%s is on a file system that forbids running programs (noexec); copy it elsewhere", path)
		case refusal == nil && isPythonScript(path):
			refusal = fmt.Errorf("%s is not executable; put python3 in front of it, or allow it with chmod +x", path)
		case refusal == nil:
			refusal = fmt.Errorf("%s is not executable; allow it with chmod +x", path)
		}
	}
	switch {
	case refusal != nil:
		return nil, exit.From(refusal, exit.NotExecutable)
	case isPath:
		return nil, exit.Errorf(exit.NotFound,
			"there is no file %s; the program must be at the same path on every host", filepath.Clean(join(dir, name)))
	}
	return nil, exit.Errorf(exit.NotFound,
		"there is no program %q on PATH or in %s; check its spelling, or give its full path", name, dir)
}

// searchPath begins as mpirun's does: with --path, PATH and the working directory. The host's own PATH follows.
func searchPath(app jobinfo.App, dir string, env rankenv.Env) []string {
	ranksPath := filepath.SplitList(env["PATH"])
	hostPath := filepath.SplitList(os.Getenv("PATH"))
	return slices.Concat(app.Path, ranksPath, []string{dir}, hostPath, []string{"/usr/bin", "/bin"})
}

// join resolves path against dir. Unlike filepath.Join it keeps "..", which after a symbolic link leads elsewhere.
func join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	path = strings.TrimPrefix(path, "./")
	if path == "" || path == "." {
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}
