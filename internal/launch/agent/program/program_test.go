package program

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func write(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectFailure(t *testing.T, err error, status int, text string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want %q", text)
		return
	}
	if failure := exit.From(err, exit.Failure); failure.Status != status || !strings.Contains(failure.Text, text) {
		t.Errorf("got %d %q, want %d %q", failure.Status, failure.Text, status, text)
	}
}

func TestSearchOrder(t *testing.T) {
	dir := t.TempDir()
	app := jobinfo.App{Argv: []string{"solver"}, Path: []string{"given"}}
	for _, better := range []string{"/solver", "/onpath/solver", "/given/solver"} {
		want := write(t, dir+better, "", 0o755)
		p, err := Find(app, dir, rankenv.Env{"PATH": dir + "/onpath"})
		if err != nil || p.Path != want {
			t.Errorf("got %+v, %v; want %s", p, err, want)
		}
	}
}

func TestWhatCannotBeRun(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/sub/plain", "", 0o644)
	if err := syscall.Mkfifo(dir+"/fifo", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name   string
		status int
		text   string
	}{
		{"./absent", exit.NotFound, "there is no file " + dir + "/absent"},
		{"no-such-solver", exit.NotFound, "there is no program"},
		{"./sub", exit.NotExecutable, "is a directory"},
		{"sub/plain", exit.NotExecutable, "chmod +x"},
		{"./fifo", exit.NotExecutable, "is a FIFO"},
	} {
		_, err := Find(jobinfo.App{Argv: []string{test.name}}, dir, nil)
		expectFailure(t, err, test.status, test.text)
	}
}

func TestWorkingDirFallsBackOnHome(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if dir, err := WorkingDir(jobinfo.App{Dir: home + "/absent"}); dir != home {
		t.Errorf("got %q, %v", dir, err)
	}
	_, err := WorkingDir(jobinfo.App{Dir: home + "/absent", DirGiven: true})
	expectFailure(t, err, exit.Failure, "cannot enter the working directory")
}

func TestAFailedExecIsExplained(t *testing.T) {
	for _, test := range []struct {
		content string
		errno   syscall.Errno
		status  int
		text    string
	}{
		{"#!/bin/sh\r\n", syscall.ENOENT, exit.NotFound, "Windows line endings"},
		{"#! /bin/gone\n", syscall.ENOENT, exit.NotFound, `the interpreter "/bin/gone"`},
		{"\x7fELF\x00", syscall.ENOENT, exit.NotFound, "dynamic loader"},
		{"\x7fELF\x00", syscall.ENOEXEC, exit.NotExecutable, "this kind of machine"},
		{"", syscall.ETXTBSY, exit.NotExecutable, "still being written"},
		{"", syscall.E2BIG, exit.NotExecutable, "too long"},
		{"", syscall.EIO, exit.NotExecutable, "cannot run"},
		{"", syscall.EMFILE, exit.Failure, "ulimit -Hn"},
		{"", syscall.EAGAIN, exit.Failure, "ulimit -u"},
	} {
		p := &Program{Path: write(t, t.TempDir()+"/solver", test.content, 0o755), Argv: []string{"solver"}}
		_, err := p.Start(func(string, []string) (int, error) { return 0, test.errno })
		expectFailure(t, err, test.status, test.text)
	}
}

func TestAScriptWithNoFirstLineGoesToSh(t *testing.T) {
	p := &Program{Path: write(t, t.TempDir()+"/script", "echo", 0o755), Argv: []string{"script", "argument"}}
	pid, err := p.Start(func(path string, argv []string) (int, error) {
		if path == "/bin/sh" && slices.Equal(argv, []string{"sh", p.Path, "argument"}) {
			return 7, nil
		}
		return 0, syscall.ENOEXEC
	})
	if pid != 7 {
		t.Errorf("got %d, %v", pid, err)
	}
}

func TestTheShellIsNoMPIProgram(t *testing.T) {
	p, err := Find(jobinfo.App{Argv: []string{"/bin/sh"}}, "/", nil)
	if err != nil || p.Linkage().MPILibrary != "" {
		t.Errorf("got %+v, %v", p, err)
	}
}
