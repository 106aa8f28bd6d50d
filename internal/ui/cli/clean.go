package cli

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/contact"
)

// This file holds the subcommand clean, which removes what killed jobs have left on some hosts.

type cleanCommand struct{}

func (cleanCommand) describe() description {
	return description{
		name:     "clean",
		synopsis: "clean [--host LIST | --hostfile FILE]",
		summary:  "clean removes the processes and files that killed jobs have left.",
		about: "Removes the processes and files that your killed jobs have left behind. Jobs that still run are " +
			"left alone.",
		options: []mainOption{
			{"--host LIST", "Clean these hosts."},
			{"--hostfile FILE", "Clean the hosts that FILE lists."},
		},
		examples: []string{"clean", "clean --hostfile hosts.txt"},
	}
}

func (cleanCommand) run(in *invocation) (int, error) {
	if argv := in.options.Commands()[0]; len(argv) > 0 {
		return 0, exit.Errorf(exit.Usage,
			"clean takes no argument such as %.40q; name hosts with --host or --hostfile", argv[0])
	}
	spec, err := in.options.HostsSpec()
	if err != nil {
		return 0, asUsageError(err)
	}
	if !spec.HomeHangs {
		_, _ = contact.Candidates() // Listing the job records in the home directory removes those of dead jobs.
	}
	hosts, status := in.launcher.clean(spec)
	var text strings.Builder
	for _, swept := range hosts {
		if swept.Jobs == 0 {
			fmt.Fprintf(&text, "%s: nothing to remove\n", swept.Host)
		} else {
			fmt.Fprintf(&text, "%s: removed what %s had left\n", swept.Host, words.Count(swept.Jobs, "dead job"))
		}
	}
	_ = in.print(text.String()) // The status says whether the hosts are clean, and they are no less so.
	return status, nil
}
