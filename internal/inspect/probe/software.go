package probe

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file identifies a program and its libraries, so that a check can compare them between hosts.

// Build returns a text that tells one build of a file from another, or "" if the file cannot be read. It has the size,
// and a digest of the linker's build id or else of the file's start.
func Build(path string) string {
	const maxRead, digits = 16 << 20, 6
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd) // After an error, the digest alone must tell builds apart.
	content := io.Reader(io.NewSectionReader(file, 0, maxRead))
	if program, err := elf.NewFile(file); err == nil && program.Section(".note.gnu.build-id") != nil {
		content = program.Section(".note.gnu.build-id").Open()
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, content); err != nil {
		return ""
	}
	return fmt.Sprintf("%x of %d bytes", sum.Sum(nil)[:digits], size)
}

// Files returns a program and the libraries that it would load, in a rank's environment and directory.
func (p Prober) Files(program facts.File, env []string, dir string) []facts.File {
	program.Build = Build(program.Path)
	loader := loaderOf(program.Path)
	// Only glibc's loader is known to list the libraries. Another might run the program.
	if !strings.Contains(loader, "ld-linux") {
		return []facts.File{program}
	}
	env = append(slices.Clip(env), "LD_TRACE_LOADED_OBJECTS=1")
	listing, err := p.Output([]string{loader, program.Path}, env, dir, 20*time.Second)
	libraries, complaint := parseLibraries(listing)
	program.Trouble = complaint
	if err != nil {
		program.Trouble = fmt.Sprintf("its loader %s fails: %v", loader, err)
	}
	for i := range libraries {
		l := &libraries[i]
		l.App = program.App
		if l.Path != "" && !filepath.IsAbs(l.Path) {
			l.Path = filepath.Join(dir, l.Path)
		}
		l.Build = Build(l.Path)
	}
	return append([]facts.File{program}, libraries...)
}

// loaderOf returns the dynamic loader that a program names, or "".
func loaderOf(path string) string {
	program, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer program.Close()
	for _, part := range program.Progs {
		if part.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(part.Open(), 4096)) // After an error, it counts as having no loader.
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

// parseLibraries reads what ldd prints, and also returns its first complaint about a library that it has found.
func parseLibraries(listing string) (libraries []facts.File, complaint string) {
	for line := range strings.Lines(listing) {
		name, location, listed := strings.Cut(strings.TrimSpace(line), " => ")
		file := facts.File{Role: facts.Library, Name: name}
		if stack.IsMPILibrary(name) {
			file.Role = facts.MPILibrary
		}
		switch {
		case !listed && (strings.Contains(line, "not found") || strings.Contains(line, "error while")):
			complaint = cmp.Or(complaint, name)
		case location == "not found":
			file.Trouble = "is not found"
		case strings.Contains(location, " (0x"):
			file.Path = location[:strings.LastIndex(location, " (0x")]
		}
		if (file.Path != "" || file.Trouble != "") && !slices.Contains(libraries, file) {
			libraries = append(libraries, file)
		}
	}
	return libraries, complaint
}
