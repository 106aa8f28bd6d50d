package cmdline

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the options and parameters about the ranks' stdin, stdout and stderr.

func outputRows() []Option {
	return []Option{
		{
			Names: "--tag-output",
			Help:  "Start each line with its job, rank and stream, as in [1,0]<stdout>:",
			apply: noValue(func(p *parser) { p.Job.Format.Tag = true }),
		},
		{
			Names: "-l -prepend-rank",
			Help:  "Start each line with its rank, as in [0].",
			apply: noValue(func(p *parser) {
				p.Job.Format.Prefix = "[%r] "
				if p.Dialect == PALS {
					labelLines(p)
				}
			}),
		},
		{
			Names: "-prepend-pattern", Values: "PATTERN",
			Help: "Start each line with PATTERN. In it, %r is the rank, %h the host's name, %p the host's number, " +
				"%g the job's number and %t the time.",
			apply: store(parsePattern, func(p *parser) *console.Pattern { return &p.Job.Format.Prefix }),
		},
		{
			Names: "--timestamp-output",
			Help:  "Start each line with the date and time.",
			apply: noValue(func(p *parser) { p.Job.Format.Timestamp = true }),
		},
		{
			Names: "--output-directory --output-filename", Values: "DIR",
			Help: "Also write each rank's output to DIR/1/rank.N/stdout and stderr. With DIR:nocopy, write it only " +
				"to those files.",
			apply: oneValue((*parser).useOutputDirectory),
		},
		{
			Names: "-outfile-pattern -outfile", Values: "PATTERN",
			Help:  "Write the ranks' stdout to the files that PATTERN names, instead of to rankrun's stdout.",
			apply: store(parsePattern, func(p *parser) *console.Pattern { return &p.Job.Format.Files[jobinfo.Stdout] }),
		},
		{
			Names: "-errfile-pattern -errfile", Values: "PATTERN",
			Help:  "Like -outfile-pattern, but for stderr.",
			apply: store(parsePattern, func(p *parser) *console.Pattern { return &p.Job.Format.Files[jobinfo.Stderr] }),
		},
		{
			Names: "--merge-stderr-to-stdout",
			Help:  "Send each rank's stderr to its stdout.",
			apply: noValue(func(p *parser) { p.Job.MergeStderr = true }),
		},
		{
			Names: "--output", Values: "A,B",
			Help: "Open MPI 5's way to write the options above. The values are tag, timestamp, " +
				"merge-stderr-to-stdout and dir=DIR. The value file=NAME also writes each rank's output to " +
				"NAME.1.RANK.out and .err.",
			apply: oneValue((*parser).useOutputDirectives),
		},
		{
			Names: "--stdin", Values: "RANKS",
			Help: "Give stdin to these ranks. RANKS may also be all or none. The default is rank 0.",
			apply: store(parseReaders, func(p *parser) *idset.Set {
				p.inputGiven = true
				return &p.Job.Input
			}),
		},
	}
}

func outputParameters() []Parameter {
	return []Parameter{
		{
			Names: "orte_tag_output",
			Help:  "As --tag-output.",
			apply: boolean(func(p *parser, on bool) { p.Job.Format.Tag = on }),
		},
		{
			Names: "orte_timestamp_output",
			Help:  "As --timestamp-output.",
			apply: boolean(func(p *parser, on bool) { p.Job.Format.Timestamp = on }),
		},
		{
			Names: "orte_output_filename",
			Help:  "As --output-filename.",
			apply: (*parser).useOutputDirectory,
		},
	}
}

func parsePattern(text string) (console.Pattern, error) {
	return console.Pattern(text), console.Pattern(text).Check()
}

func (p *parser) useOutputDirectory(text string) (err error) {
	directory, onlyCopy := strings.CutSuffix(text, ":nocopy")
	p.Job.Format.OnlyCopy = onlyCopy
	p.Job.Format.Directory, err = parsePath(directory)
	return err
}

func labelLines(p *parser) { p.Job.Format.Prefix = "%h %r: " }

func (p *parser) useOutputDirectives(directives string) (err error) {
	format := &p.Job.Format
	for directive := range strings.SplitSeq(directives, ",") {
		name, value, _ := strings.Cut(p.cutOutputQualifiers(directive), "=")
		const names = "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout directory filename"
		switch words.Expand(name, names) {
		case "": // It had only qualifiers.
		case "tag", "tag-fullname":
			format.Tag = true
		case "tag-detailed":
			format.Tag, format.Prefix = true, "[%h]"
		case "rank":
			format.Prefix = "[%r] "
		case "timestamp":
			format.Timestamp = true
		case "merge-stderr-to-stdout":
			p.Job.MergeStderr = true
		case "directory":
			format.Directory, err = parsePath(value)
		case "filename":
			format.Stem, err = parsePath(value)
		default:
			err = fmt.Errorf("%.40q is not known; "+
				"choose from tag, rank, timestamp, merge-stderr-to-stdout, dir=DIR and file=NAME", directive)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cutOutputQualifiers applies and removes the words that may end a directive, each after a colon.
func (p *parser) cutOutputQualifiers(directive string) string {
	for {
		colon := strings.LastIndexByte(directive, ':')
		switch qualifier := strings.ToLower(directive[colon+1:]); qualifier {
		case "copy", "nocopy":
			p.Job.Format.OnlyCopy = qualifier == "nocopy"
		case "raw":
			p.Note("raw output is not offered: rankrun keeps the lines of different ranks apart")
		default:
			return directive
		}
		directive = directive[:max(colon, 0)]
	}
}

func isReaders(word string) bool {
	_, err := parseReaders(word)
	return err == nil
}

// parseReaders returns the ranks that get stdin.
func parseReaders(text string) (idset.Set, error) {
	switch ranks, err := idset.Parse(text); {
	case text == "all":
		return idset.Range(0, place.MaxRanks-1), nil
	case text == "none":
		return nil, nil
	case err == nil && len(ranks) > 0 && ranks[len(ranks)-1].Hi < place.MaxRanks:
		return ranks, nil
	}
	return nil, fmt.Errorf("%.40q is not a rank; write a number, a list such as 0,2-3, all or none", text)
}
