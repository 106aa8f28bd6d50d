package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func parsePattern(text string) (console.Pattern, error) {
	return console.Pattern(text), console.Pattern(text).Check()
}

func outputOptions() []option {
	return []option{
		{names: "--tag-output", help: "Start each line with its job, rank and stream, as in [1,0]<stdout>:",
			apply: flag(func(c *command) { c.spec.Format.Tag = true })},
		{names: "-l -prepend-rank", help: "Start each line with its rank, as in [0].", apply: flag(func(c *command) { c.spec.Format.Prefix = "[%r] " })},
		{names: "-prepend-pattern", values: "PATTERN", help: "Start each line with PATTERN: %r is the rank, %h the host, %p its number, %g the job's, %t the time.",
			apply: parsed(parsePattern, func(c *command) *console.Pattern { return &c.spec.Format.Prefix })},
		{names: "--timestamp-output", help: "Start each line with the date and time.", apply: flag(func(c *command) { c.spec.Format.Timestamp = true })},
		{names: "--output-filename", values: "DIR", help: "Also write each rank's output to DIR/1/rank.N/stdout and stderr. DIR:nocopy writes only there.",
			apply: func(c *command, values []string) error { return c.outputDirectory(values[0]) }},
		{names: "-outfile-pattern -outfile", values: "PATTERN", help: "Write ranks' stdout to the files that PATTERN names, not to rankrun's.",
			apply: parsed(parsePattern, func(c *command) *console.Pattern { return &c.spec.Format.Files[jobinfo.Stdout] })},
		{names: "-errfile-pattern -errfile", values: "PATTERN", help: "The same for stderr.",
			apply: parsed(parsePattern, func(c *command) *console.Pattern { return &c.spec.Format.Files[jobinfo.Stderr] })},
		{names: "--merge-stderr-to-stdout", help: "Give each rank one stream for both.", apply: flag(func(c *command) { c.spec.MergeStderr = true })},
		{names: "--output", values: "A,B", help: "Open MPI 5's spelling of these: tag, timestamp, merge-stderr-to-stdout, dir=DIR.",
			apply: func(c *command, values []string) error { return c.output(values[0]) }},
		{names: "--stdin", values: "RANK", help: "Give stdin to this rank, to all or to none. The default is rank 0.",
			apply: parsed(parseReaders, func(c *command) *idset.Set { return &c.spec.Input })},
	}
}

func (c *command) outputDirectory(text string) (err error) {
	directory, onlyCopy := strings.CutSuffix(text, ":nocopy")
	c.spec.Format.OnlyCopy = onlyCopy
	c.spec.Format.Directory, err = parsePath(directory)
	return err
}

func (c *command) output(directives string) error {
	for directive := range strings.SplitSeq(directives, ",") {
		name, value, _ := strings.Cut(directive, "=")
		switch strings.ToLower(name) {
		case "tag":
			c.spec.Format.Tag = true
		case "timestamp":
			c.spec.Format.Timestamp = true
		case "merge", "merge-stderr-to-stdout":
			c.spec.MergeStderr = true
		case "dir", "directory":
			if err := c.outputDirectory(value); err != nil {
				return err
			}
		default:
			return fmt.Errorf("%.40q is not known; choose from tag, timestamp, merge-stderr-to-stdout and dir=DIR", directive)
		}
	}
	return nil
}

func parseReaders(text string) (idset.Set, error) {
	switch rank, err := strconv.Atoi(text); {
	case text == "all":
		return idset.Range(0, place.MaxRanks-1), nil
	case text == "none":
		return nil, nil
	case err == nil && rank >= 0 && rank < place.MaxRanks:
		return idset.Of(rank), nil
	}
	return nil, fmt.Errorf("%.40q is not a rank; write a number, all or none", text)
}
