package stack

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file reads the line of source code that a frame is at.

// quote returns the text of a frame's line. It returns "" if the file is not there, or if it has been changed since
// the program was built or started, because the line might then be another.
func (p *addressSpace) quote(f evidence.Frame) string {
	if f.Line == 0 {
		return ""
	}
	text, known := p.quotes[f]
	if !known {
		text = p.readLine(f)
		p.quotes[f] = text
	}
	return text
}

func (p *addressSpace) readLine(f evidence.Frame) string {
	name := p.pathInProcess(f.File)
	info, err := p.stat(name)
	if errors.Is(err, fs.ErrNotExist) && p.hasOwnMounts && path.IsAbs(f.File) { // Few images hold the source.
		name = f.File
		info, err = p.stat(name)
	}
	if err != nil || info.ModTime().After(p.inUseSince(f)) {
		return ""
	}
	file, err := p.files.openTimed(name)
	if err != nil {
		return ""
	}
	defer file.close()
	return lineOf(file, f.Line)
}

// Quote returns the text of a frame's line, without the help of an unwinder. It returns "" unless the file has an
// absolute path, answers at once, and has not been changed since a given time.
func Quote(f evidence.Frame, inUseSince time.Time) string {
	const timeout = 200 * time.Millisecond
	if !path.IsAbs(f.File) {
		return ""
	}
	text, _ := hung.Within(timeout, f.File, func() (string, error) {
		if info, err := os.Stat(f.File); err != nil || !info.Mode().IsRegular() || info.ModTime().After(inUseSince) {
			return "", err
		}
		file, err := os.Open(f.File)
		if err != nil {
			return "", err
		}
		defer file.Close()
		return lineOf(file, f.Line), nil
	})
	return text
}

// lineOf returns the start of a line of a source file, without its indentation, or "".
func lineOf(file io.ReaderAt, number int) string {
	const maxFileSize, maxLetters = 16 << 20, 160
	lines := bufio.NewScanner(io.NewSectionReader(file, 0, maxFileSize))
	lines.Buffer(make([]byte, 256<<10), maxFileSize)
	for n := 1; lines.Scan(); n++ {
		if n == number {
			return fmt.Sprintf("%.*s", maxLetters, strings.ToValidUTF8(strings.TrimSpace(lines.Text()), "?"))
		}
	}
	return ""
}

// pathInProcess returns the path by which this process reaches a file as the other one sees it.
func (p *addressSpace) pathInProcess(name string) string {
	if path.IsAbs(name) {
		return fmt.Sprintf("/proc/%d/root%s", p.pid, name)
	}
	return fmt.Sprintf("/proc/%d/cwd/%s", p.pid, name)
}

// inUseSince returns when a frame's source was read: at the build of its module, or for a script at its start.
func (p *addressSpace) inUseSince(f evidence.Frame) time.Time {
	i := slices.IndexFunc(p.mappings, func(m mapping) bool { return path.Base(m.path) == f.Module })
	if i >= 0 {
		if built, err := p.stat(p.pathInProcess(p.mappings[i].path)); err == nil {
			return built.ModTime()
		}
	}
	return proc.StartTime(p.pid)
}

func (p *addressSpace) stat(name string) (os.FileInfo, error) {
	var info os.FileInfo
	err := p.files.try(func() (err error) {
		info, err = os.Stat(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return info, nil
}
