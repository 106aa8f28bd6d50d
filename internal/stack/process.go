// Package stack takes the stacks of running processes, and names their frames.
// It needs no debugger and no cgo. A thread is stopped only while its registers
// and the top of its stack are copied.
package stack

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/proc"
)

// A Sampler remembers the files that it has read, which a host's ranks share. It keeps them open until Close.
type Sampler struct {
	// Aliases gives a path for files that have none, by a part of their name.
	Aliases map[string]string

	modules map[string]*module
	files   []*os.File
}

// Close closes all files.
func (s *Sampler) Close() {
	for _, file := range s.files {
		_ = file.Close()
	}
}

func (s *Sampler) open(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err == nil {
		s.files = append(s.files, file)
	}
	return file, err
}

// A Process is one that is being looked at.
type Process struct {
	Pid     int
	Threads []*Thread

	sampler  *Sampler
	memory   io.ReaderAt
	program  string // as the mappings name it
	mappings []mapping
}

// A Thread is one whose stack has been asked for.
type Thread struct {
	Tid int
	Err error // why it could not be had

	sites    []site // the innermost first
	complete bool
}

type mapping struct {
	start, end, offset uint64
	identity, path     string
}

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

// Process returns a process whose threads of tids are to be sampled.
func (s *Sampler) Process(pid int, m Map, tids ...int) *Process {
	p := &Process{Pid: pid, sampler: s, program: m.program, memory: strings.NewReader("")}
	for line := range strings.Lines(m.text) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
		if len(fields) < 6 {
			continue
		}
		start, end, _ := strings.Cut(fields[0], "-")
		path := strings.TrimLeft(fields[5], " ")
		p.mappings = append(p.mappings, mapping{hex(start), hex(end), hex(fields[2]), fields[3] + fields[4] + path, path})
	}
	for _, tid := range tids {
		p.Threads = append(p.Threads, &Thread{Tid: tid})
	}
	return p
}

func hex(text string) uint64 {
	n, _ := strconv.ParseUint(text, 16, 64) // the kernel wrote it
	return n
}

// Sample takes the stacks of the processes' threads, all at about the same moment.
func (s *Sampler) Sample(processes []*Process) {
	var captures []*capture
	for _, p := range processes {
		if len(p.Threads) == 0 {
			continue
		}
		memory, err := s.open(fmt.Sprintf("/proc/%d/mem", p.Pid))
		for _, t := range p.Threads {
			if err != nil {
				t.Err = refusal(p.Pid, err)
			} else {
				p.memory, captures = memory, append(captures, &capture{Process: p, Thread: t})
			}
		}
	}
	captureAll(captures)
	for _, c := range captures {
		if c.Err == nil {
			c.unwind()
		}
	}
}

func (p *Process) read(into []byte, address uint64) bool {
	_, err := p.memory.ReadAt(into, int64(address))
	return err == nil
}

func (p *Process) word(address uint64) (uint64, bool) {
	var word [8]byte
	ok := p.read(word[:], address)
	return binary.LittleEndian.Uint64(word[:]), ok
}

// moduleAt never returns nil.
func (p *Process) moduleAt(address uint64) (m *module, offset uint64) {
	i := sort.Search(len(p.mappings), func(i int) bool { return p.mappings[i].end > address })
	if i == len(p.mappings) || address < p.mappings[i].start {
		return &module{kind: unmapped}, 0
	}
	m = p.moduleOf(p.mappings[i])
	return m, m.addressOf(address - p.mappings[i].start + p.mappings[i].offset)
}

func (p *Process) moduleOf(at mapping) *module {
	s := p.sampler
	if s.modules == nil {
		s.modules = map[string]*module{}
	}
	if s.modules[at.identity] == nil {
		s.modules[at.identity] = newModule(s, at.path, at.path == p.program, p.contents(at))
	}
	return s.modules[at.identity]
}

// contents returns nil for a file that has been replaced since it was loaded.
func (p *Process) contents(at mapping) io.ReaderAt {
	if at.path == "[vdso]" {
		return io.NewSectionReader(p.memory, int64(at.start), int64(at.end-at.start))
	}
	var paths []string
	if at.path == p.program {
		paths = append(paths, fmt.Sprintf("/proc/%d/exe", p.Pid))
	}
	for part, path := range p.sampler.Aliases {
		if strings.Contains(at.path, part) {
			paths = append(paths, path)
		}
	}
	if strings.HasPrefix(at.path, "/") && !strings.HasSuffix(at.path, deleted) && !strings.HasPrefix(at.path, "/dev/zero") {
		paths = append(paths, fmt.Sprintf("/proc/%d/root%s", p.Pid, at.path), at.path)
	}
	for _, path := range append(paths, fmt.Sprintf("/proc/%d/map_files/%x-%x", p.Pid, at.start, at.end)) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if file, err := p.sampler.open(path); err == nil {
				return file
			}
		}
	}
	return nil
}

const deleted = " (deleted)"
