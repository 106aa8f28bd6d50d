package cmdline

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file holds what a command line depends on besides its words: variables and a working directory.

// A Process is the process whose command line is read.
type Process struct {
	Env []string
	Dir string // the working directory; empty if it has been removed

	CalledAs string // the name by which rankrun was started; empty if the programs' files are not to be looked at

	// Other says that it is not this process. Files with relative paths are then opened below Dir, and not below
	// this process's own working directory.
	Other bool
}

// ThisProcess returns rankrun's own process.
func ThisProcess(calledAs string) Process {
	dir, _ := hung.Getwd() // A removed directory is an error only for a program that is to start in it.
	return Process{Env: os.Environ(), Dir: dir, CalledAs: calledAs}
}

// Getenv returns the value of a variable, or "" if it is not set.
func (p Process) Getenv(name string) string {
	value, _ := p.lookupEnv(name)
	return value
}

func (p Process) lookupEnv(name string) (string, bool) {
	for _, entry := range p.Env {
		if len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name) {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// resolve returns the path by which this process opens a file that p has named.
func (p Process) resolve(path string) string {
	if !p.Other || path == "" || filepath.IsAbs(path) {
		return path
	}
	return p.Dir + "/" + path // filepath.Join would misread ".." after a symbolic link.
}

// schedulerVariable is Getenv for reading an allocation, whose variables may name files.
func (p Process) schedulerVariable(name string) string {
	if p.Other && alloc.IsFileVariable(name) {
		return p.resolve(p.Getenv(name))
	}
	return p.Getenv(name)
}
