package agent

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A program is what one app's ranks run on this host.
type program struct {
	path    string
	argv    []string
	dir     string
	env     []string
	linkage func() linkage
}

// A linkage is what a program's file says about MPI.
type linkage struct {
	library string // the MPI library that it names, if any
	runPath []string
}

func linkageOf(path string) (l linkage) {
	file, err := elf.Open(path)
	if err != nil {
		return l
	}
	defer file.Close()
	needed, _ := file.ImportedLibraries() // then it names none
	if i := slices.IndexFunc(needed, stack.IsMPILibrary); i >= 0 {
		l.library = needed[i]
	}
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := file.DynString(tag)
		l.runPath = append(l.runPath, filepath.SplitList(strings.Join(lists, ":"))...)
	}
	return l
}

func workingDir(app jobinfo.App) (string, error) {
	err := unix.Access(app.Dir+"/", unix.X_OK)
	if err == nil {
		return app.Dir, nil
	}
	if home := os.Getenv("HOME"); !app.DirGiven && home != "" && unix.Access(home+"/", unix.X_OK) == nil {
		return home, nil
	}
	return "", fmt.Errorf("cannot enter the working directory %s: %w; choose another with -wdir", app.Dir, err)
}

// findProgram looks where mpirun does: in --path, in PATH and then in the
// working directory. The host's own PATH comes last.
func findProgram(app jobinfo.App, dir string, env environment) (*program, error) {
	name, directories := app.Argv[0], []string{dir}
	if !strings.Contains(name, "/") {
		directories = slices.Concat(app.Path, filepath.SplitList(env["PATH"]), directories, filepath.SplitList(os.Getenv("PATH")), []string{"/usr/bin", "/bin"})
	}
	var refusal error
	for _, directory := range directories {
		path := within(within(dir, directory), name)
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, os.ErrPermission) && len(directories) == 1:
			refusal = fmt.Errorf("%s lies in a directory that this user may not enter", path)
		case err != nil:
		case info.IsDir():
			if len(directories) == 1 {
				refusal = fmt.Errorf("%s is a directory, not a program", path)
			}
		case !info.Mode().IsRegular(): // to open a FIFO would block
			refusal = cmp.Or(refusal, fmt.Errorf("%s is a FIFO, a socket or a device, not a program", path))
		case unix.Access(path, unix.X_OK) == nil:
			return &program{path, app.Argv, dir, env.list(), sync.OnceValue(func() linkage { return linkageOf(path) })}, nil
		case info.Mode()&0o111 == 0o111:
			refusal = fmt.Errorf("%s is on a file system that forbids running programs (noexec); copy it elsewhere", path)
		case refusal == nil:
			refusal = fmt.Errorf("%s is not executable; allow it with chmod +x", path)
		}
	}
	switch {
	case refusal != nil:
		return nil, exit.From(refusal, exit.NotExecutable)
	case len(directories) == 1:
		return nil, exit.Errorf(exit.NotFound, "there is no file %s; the program must be at the same path on every host", filepath.Clean(within(dir, name)))
	}
	return nil, exit.Errorf(exit.NotFound, "there is no program %q on PATH or in %s; check its spelling, or give its full path", name, dir)
}

// within joins without cleaning, since "link/.." is not where it seems to be.
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if path = strings.TrimPrefix(path, "./"); path == "" || path == "." {
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}

// start runs the program. As in a shell, a script with no #! line goes to sh.
func (p *program) start(reaper *proc.Reaper, attr *syscall.ProcAttr, watch func(syscall.WaitStatus)) (int, error) {
	attr.Dir = p.dir
	pid, err := reaper.Start(p.path, p.argv, attr, watch)
	if errors.Is(err, syscall.ENOEXEC) && !bytes.Contains(p.head(), []byte{0}) {
		pid, err = reaper.Start("/bin/sh", slices.Concat([]string{"sh", p.path}, p.argv[1:]), attr, watch)
	}
	if err != nil {
		return 0, p.explain(err)
	}
	return pid, nil
}

// head returns the start of the file, or nothing if it cannot be read.
func (p *program) head() []byte {
	file, err := os.Open(p.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	return head[:n]
}

// explain turns the errno of a failed exec into its likely cause.
func (p *program) explain(err error) error {
	firstLine, _, _ := strings.Cut(string(p.head()), "\n")
	interpreter, isScript := strings.CutPrefix(firstLine, "#!")
	switch code := errno(err); {
	case code == syscall.ENOENT && isScript && strings.HasSuffix(interpreter, "\r"):
		return exit.Errorf(exit.NotFound, "%s has Windows line endings, so its #! line names no program; convert it with dos2unix", p.path)
	case code == syscall.ENOENT && isScript:
		return exit.Errorf(exit.NotFound, "%s asks for the interpreter %q, which is not there; correct its first line", p.path, strings.TrimSpace(interpreter))
	case code == syscall.ENOENT:
		return exit.Errorf(exit.NotFound, "%s needs a dynamic loader that is not there; rebuild it for this system", p.path)
	case code == syscall.ENOEXEC:
		return exit.Errorf(exit.NotExecutable, "%s is not a program for this kind of machine; rebuild it there", p.path)
	case code == syscall.ETXTBSY:
		return exit.Errorf(exit.NotExecutable, "%s is still being written; wait for the build or the copy to end", p.path)
	case code == syscall.E2BIG:
		return exit.Errorf(exit.NotExecutable, "the arguments and environment of %s are too long; pass the largest in a file", p.path)
	case code == syscall.EAGAIN || code == syscall.EMFILE || code == syscall.ENFILE || code == syscall.ENOMEM:
		return explainShortage(err)
	}
	return exit.Errorf(exit.NotExecutable, "cannot run %s: %v", p.path, err)
}

func errno(err error) syscall.Errno {
	code, _ := errors.AsType[syscall.Errno](err)
	return code
}
