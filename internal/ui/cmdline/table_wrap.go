package cmdline

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the options that put a tool in front of some ranks.

func wrapRows() []Option {
	return []Option{
		{
			Names: "--wrap", Values: "RANKS:COMMAND", Variables: []string{"RANKRUN_WRAP"},
			Help: "Run some or all ranks under a tool, as in --wrap 0:gdb or --wrap '2-3:valgrind -q'. You may " +
				"repeat this option. If the tool is a debugger, it gets your stdin and Ctrl-C.",
			apply: oneValue((*parser).addWrap),
		},
		{
			Names: "-gtool", Values: "COMMAND:RANKS", Variables: []string{"I_MPI_GTOOL"},
			Help:  "Intel MPI's form of --wrap. Separate several tools with semicolons.",
			apply: oneValue((*parser).addIntelTools),
		},
	}
}

func (p *parser) addWrap(value string) error {
	ranks, command, hasColon := strings.Cut(value, ":")
	if !hasColon {
		return fmt.Errorf("%.40q names no ranks; write it as RANKS:COMMAND, as in 0:gdb or all:valgrind", value)
	}
	return p.addTool(ranks, command)
}

func (p *parser) addIntelTools(value string) error {
	for tool := range strings.SplitSeq(strings.TrimRight(value, "; "), ";") {
		match := regexp.MustCompile(`^(.*):\s*([^:=@]*?)\s*([=@].*)?$`).FindStringSubmatch(tool)
		switch {
		case match == nil:
			return fmt.Errorf("%.40q names no ranks; write it as COMMAND:RANKS, as in gdb:0", tool)
		case match[3] != "":
			return fmt.Errorf("%.40q is not supported; leave it out, and the tool starts those ranks", match[3])
		}
		if err := p.addTool(match[2], match[1]); err != nil {
			return err
		}
	}
	return nil
}

// addTool adds a tool. The first on the command line replaces those of the variables.
func (p *parser) addTool(ranksText, command string) error {
	if p.onCommandLine && !p.wrapsTyped {
		p.Job.Wraps, p.wrapsTyped = nil, true
	}
	ranks, err := idset.Range(0, place.MaxRanks-1), error(nil)
	if strings.TrimSpace(ranksText) != "all" {
		ranks, err = idset.Parse(strings.TrimSpace(ranksText))
	}
	if err != nil || ranks == nil {
		return fmt.Errorf("%.40q is no list of ranks; write one such as 0 or 0,4-7, or all", ranksText)
	}
	argv, err := splitWords(command)
	if err != nil {
		return err
	}
	if len(argv) == 0 {
		return errors.New("no command is named; name one, as in 0:gdb")
	}
	for _, earlier := range p.Job.Wraps {
		if both := earlier.Ranks.Intersect(ranks); both != nil {
			return fmt.Errorf("rank %d has the tool %s already; give each rank only one", both[0].Lo, earlier.Argv[0])
		}
	}
	p.Job.Wraps = append(p.Job.Wraps, jobinfo.NewWrap(ranks, argv))
	return nil
}
