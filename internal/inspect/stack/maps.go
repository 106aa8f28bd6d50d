package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// A Map is where a process has its code. It is of use after the process has ended.
type Map struct{ program, text string }

// ReadMap returns the Map of a process. It is empty if that cannot be read.
func ReadMap(pid int) Map {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	var code strings.Builder
	for line := range strings.Lines(string(proc.Read(pid, "maps"))) {
		if at := strings.IndexByte(line, ' '); len(line) > at+3 && line[at+3] == 'x' {
			code.WriteString(line)
		}
	}
	return Map{program, code.String()}
}

// IsEmpty reports whether nothing could be read.
func (m Map) IsEmpty() bool { return m.text == "" }

// MPILibrary returns the MPI library that is loaded, or "".
func (m Map) MPILibrary() (path string) {
	for line := range strings.Lines(m.text) {
		if at := strings.IndexByte(line, '/'); at >= 0 && IsMPILibrary(filepath.Base(line[at:])) {
			// Its bindings have longer names.
			if found := strings.TrimSpace(line[at:]); path == "" || len(found) < len(path) {
				path = found
			}
		}
	}
	return path
}

// Has reports whether the name of a file that is loaded contains part.
func (m Map) Has(part string) bool { return strings.Contains(m.text, part) }

type mapping struct {
	start, end, offset uint64
	identity, path     string
}

// parseMappings takes lines of /proc/PID/maps.
func parseMappings(text string) (mappings []mapping) {
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
		if len(fields) < 6 {
			continue
		}
		start, end, _ := strings.Cut(fields[0], "-")
		path := strings.TrimLeft(fields[5], " ")
		mappings = append(mappings, mapping{hex(start), hex(end), hex(fields[2]), fields[3] + fields[4] + path, path})
	}
	return mappings
}

func hex(text string) uint64 {
	n, _ := strconv.ParseUint(text, 16, 64) // the kernel wrote it
	return n
}

// deleted ends the name of a mapped file that has been removed or replaced.
const deleted = " (deleted)"
