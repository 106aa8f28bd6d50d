package cmdline

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/mca"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file reads the files of --tune, which hold Open MPI parameters and variables.

const envarFilesParameter = "mca_base_envar_file_prefix"

// useTuneFiles takes a list of files. Under Intel's launcher, the option names one file for the library to read.
func (p *parser) useTuneFiles(list string) error {
	if p.programsDialect() == Intel {
		p.env.shared.set = append(p.env.shared.set, "I_MPI_TUNING_BIN="+list)
		return nil
	}
	return p.readTuneFiles(list)
}

// useEnvarFiles serves the parameter that --tune stands for. Like Open MPI, it goes on without a file that is missing.
func (p *parser) useEnvarFiles(list string) error {
	err := p.readTuneFiles(list)
	if errors.Is(err, fs.ErrNotExist) {
		p.Note(err.Error())
		return nil
	}
	return err
}

func (p *parser) readTuneFiles(list string) error {
	const timeout = 30 * time.Second
	for path := range strings.SplitSeq(list, ",") {
		text, err := hung.Within(timeout, path, func() (string, error) {
			return textfile.Read("tune file", p.Process.resolve(path))
		})
		if err != nil {
			return err
		}
		number := 0
		for line := range strings.Lines(text) {
			number++
			if err := p.readTuneLine(strings.TrimSpace(line)); err != nil {
				return fmt.Errorf("%s:%d: %w", path, number, err)
			}
		}
	}
	return nil
}

// readTuneLine takes KEY = VALUE, or any number of --mca and -x options.
func (p *parser) readTuneLine(line string) error {
	if line == "" || line[0] == '#' {
		return nil
	}
	if setting := mca.Parse(line); !isOption(line) && setting != nil {
		return p.tune(setting[0].Key, setting[0].Value)
	}
	lines, err := splitLines(strings.ReplaceAll(line, " = ", "="))
	if err != nil || len(lines) == 0 {
		return err
	}
	for words := lines[0].words; len(words) > 0 && err == nil; {
		switch {
		case words[0] == "-x" && len(words) >= 2:
			err, words = p.export(&p.env.shared, words[1]), words[2:]
		case (words[0] == "--mca" || words[0] == "-mca") && len(words) >= 3:
			err, words = p.tune(words[1], words[2]), words[3:]
		default:
			return fmt.Errorf("%.60q is cut short or mistyped; "+
				"write lines such as --mca KEY VALUE, KEY = VALUE or -x NAME=VALUE", strings.Join(words, " "))
		}
	}
	return err
}

// tune sets a parameter unless the command line has done so.
func (p *parser) tune(key, value string) error {
	if key == envarFilesParameter {
		return errors.New("one tune file cannot name another; give both to --tune, with a comma between them")
	} else if p.env.typedParameters[key] {
		return nil
	}
	return p.passParameter(ompiPrefix, key, value)
}
