package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file reads an app file, which lists the programs of a job in place of the command line.

// ReadAppFile replaces the programs with those of AppFile, if one is named. Each line of the file is one program with
// its options. A line that has only options applies them to the next program. Options that stand around --app on the
// command line are the defaults of every program.
func (o *Options) ReadAppFile() error {
	path := o.AppFile
	if path == "" || o.Help || o.Version || o.Document != NoDocument {
		return nil
	}
	outer := o.segments[0]
	if len(outer.argv) > 0 {
		return fmt.Errorf("programs are named both in %s and on the command line; put them all in one place", path)
	}
	text, err := textfile.Read("app file", o.Process.resolve(path))
	if err != nil {
		return err
	}
	lines, err := splitLines(text)
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	o.AppFile = ""
	o.segments = []*segment{{}}
	p := o.commandLineParser()
	for _, line := range lines {
		if err := p.readAppLine(line.words); err != nil {
			return fmt.Errorf("%s:%d: %w", path, line.number, err)
		}
	}
	// The file may end with a colon, or with options for the whole job. Both leave a segment with no program.
	if last := o.lastSegment(); len(last.argv) == 0 {
		if len(o.segments) == 1 || last.hasOptions && !endsWithColon(lines) {
			return fmt.Errorf("the app file %s ends with no program; write lines such as: -n 4 ./solver", path)
		}
		o.segments = o.segments[:len(o.segments)-1]
	}
	o.firstCommand = o.segments[0].argv
	for _, s := range o.segments {
		s.takeDefaults(outer)
	}
	return nil
}

func (p *parser) readAppLine(words []string) error {
	if len(p.lastSegment().argv) > 0 {
		p.segments = append(p.segments, &segment{})
	}
	if err := p.readArgs(words); err != nil {
		return err
	}
	switch {
	case p.AppFile != "":
		return errors.New("one app file cannot name another; copy its lines here")
	case p.Help:
		return errors.New("-h and --help make no sense in an app file; if a host is meant, write -host")
	case p.Version || p.Document != NoDocument:
		return errors.New("--version and --print make no sense in an app file; leave them out")
	}
	return nil
}

func endsWithColon(lines []line) bool {
	last := lines[len(lines)-1].words
	return last[len(last)-1] == ":"
}

// takeDefaults fills in what the command line says around an app file, wherever the file's line says nothing.
func (s *segment) takeDefaults(outer *segment) {
	s.count = cmp.Or(s.count, outer.count)
	s.perHost = cmp.Or(s.perHost, outer.perHost)
	s.dir = cmp.Or(s.dir, outer.dir)
	if !s.namesHosts() {
		s.hostOption, s.hostStyle, s.isDashH = outer.hostOption, outer.hostStyle, outer.isDashH
	}
	if s.hostFile.path == "" {
		s.hostFile = outer.hostFile
	}
	if s.env.passing == passDefault {
		s.env.passing, s.env.listed = outer.env.passing, outer.env.listed
	}
	s.path = append(s.path, outer.path...)
	s.env.set = slices.Concat(outer.env.set, s.env.set)
	s.env.omitted = slices.Concat(outer.env.omitted, s.env.omitted)
}
