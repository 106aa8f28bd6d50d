package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file reads where a process has mapped its code, from /proc/PID/maps.

// A Map lists a process's executable mappings. It stays usable after the process has ended.
type Map struct {
	program string // the path of its executable
	text    string // the lines of /proc/PID/maps that are executable

	hasOwnMounts bool // as in a container
}

// ReadMap returns the Map of a process. It is empty if that cannot be read.
func ReadMap(pid int) Map {
	isApart := hasOwnMounts(pid) // This comes first, so that it is known whenever the mappings are.
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	var code strings.Builder
	for line := range strings.Lines(string(proc.Read(pid, "maps"))) {
		const executeFlag = 2 // in permissions such as r-xp
		_, permissions, _ := strings.Cut(line, " ")
		if len(permissions) > executeFlag && permissions[executeFlag] == 'x' {
			code.WriteString(line)
		}
	}
	return Map{program, code.String(), isApart}
}

// Len grows with the code that the process has loaded.
func (m Map) Len() int { return len(m.text) }

// IsEmpty reports whether nothing could be read.
func (m Map) IsEmpty() bool { return m.text == "" }

// MPILibrary returns the MPI library that is loaded, or "".
func (m Map) MPILibrary() (path string) {
	for line := range strings.Lines(m.text) {
		if at := strings.IndexByte(line, '/'); at >= 0 && IsMPILibrary(filepath.Base(line[at:])) {
			// The shortest path is the library itself, because its bindings have longer names.
			if found := strings.TrimSpace(line[at:]); path == "" || len(found) < len(path) {
				path = found
			}
		}
	}
	return path
}

// Has reports whether the name of a file that is loaded contains part.
func (m Map) Has(part string) bool { return strings.Contains(m.text, part) }

// A mapping is one line of /proc/PID/maps.
type mapping struct {
	start, end, offset uint64
	identity           string // the device, inode and path, which are the same in all processes that map the file
	inode              uint64
	path               string
}

// parseMappings takes lines of /proc/PID/maps.
func parseMappings(text string) (mappings []mapping) {
	const addresses, offset, device, inode, name, fieldCount = 0, 2, 3, 4, 5, 6
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", fieldCount)
		if len(fields) < fieldCount {
			continue
		}
		start, end, _ := strings.Cut(fields[addresses], "-")
		path := strings.TrimLeft(fields[name], " ")
		number, _ := strconv.ParseUint(fields[inode], 10, 64) // The kernel writes only valid numbers.
		mappings = append(mappings, mapping{
			start: parseHex(start), end: parseHex(end), offset: parseHex(fields[offset]),
			identity: fields[device] + fields[inode] + path, inode: number, path: path,
		})
	}
	return mappings
}

func parseHex(text string) uint64 {
	n, _ := strconv.ParseUint(text, 16, 64) // The kernel writes only valid numbers.
	return n
}

// deletedSuffix ends the name of a mapped file that has been removed or replaced.
const deletedSuffix = " (deleted)"
