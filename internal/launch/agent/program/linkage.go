package program

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/inspect/stack"
)

// This file reads a program's dynamic section.

// A Linkage is what a program's file says about MPI. It is zero for a script, or a file that cannot be read.
type Linkage struct {
	Needed     []string // all the libraries that it names
	MPILibrary string   // the one that it names, if any
	RunPath    []string // the directories in which it tells the loader to look
}

// ReadLinkage reads a file, with no time limit.
func ReadLinkage(path string) Linkage {
	var linkage Linkage
	file, err := elf.Open(path)
	if err != nil {
		return linkage
	}
	defer file.Close()
	linkage.Needed, _ = file.ImportedLibraries()
	if i := slices.IndexFunc(linkage.Needed, stack.IsMPILibrary); i >= 0 {
		linkage.MPILibrary = linkage.Needed[i]
	}
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := file.DynString(tag)
		linkage.RunPath = append(linkage.RunPath, filepath.SplitList(strings.Join(lists, ":"))...)
	}
	return linkage
}
