package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/logic/visible"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/textfile"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the subcommand topo, which draws this machine or a described one.

type topoCommand struct{}

func (topoCommand) describe() description {
	return description{
		name:     "topo",
		synopsis: "topo [FILE] [--json | --svg]",
		about: "Draws the sockets, caches, cores and GPUs of this host, or of the machine that a FILE of hwloc's " +
			"describes.",
		options: []mainOption{
			{"--cpus LIST", "Draw it as if only these CPUs were granted."},
			{"--json", "Print JSON instead of text."},
			{"--svg", "Print a picture in SVG."},
		},
		examples: []string{"topo", "topo node.xml --svg"},
	}
}

func (c topoCommand) run(in *invocation) (int, error) {
	in.options.TakeTrailingFormat()
	machine, err := c.machine(in.options)
	if err == nil {
		machine, err = in.options.Plan.ApplyCPUs("", machine)
	}
	if err != nil {
		return 0, asUsageError(err)
	}
	switch in.options.Plan.Format {
	case cmdline.JSON:
		return 0, in.print(report.MachineJSON(machine))
	case cmdline.SVG:
		return 0, in.print(report.MachineSVG(machine))
	default:
		return 0, in.print(report.MachineText(machine))
	}
}

func (topoCommand) machine(o *cmdline.Options) (*topo.Machine, error) {
	sources := slices.Clone(o.Operands())
	for _, topology := range o.Plan.Topologies {
		sources = append(sources, topology.Value)
	}
	// Several words are one machine if they are a synthetic description that was typed without quotes.
	lacksColon := func(word string) bool { return !strings.Contains(word, ":") }
	switch {
	case len(sources) == 0:
		return thisMachine(o.Process.Env)
	case len(sources) > 1 && slices.ContainsFunc(sources, lacksColon):
		return nil, errors.New("topo draws one machine; write: rankrun topo [OPTIONS] [FILE]")
	}
	return readMachine(strings.Join(sources, " "))
}

// thisMachine describes this host with its devices, of which it grants the GPUs that a program with environ would see.
func thisMachine(environ []string) (*topo.Machine, error) {
	machine, err := thishost.Machine()
	if err != nil {
		return nil, err
	}
	return machine.With(visible.Grant(thishost.Devices(), rankenv.Parse(environ)).Devices), nil
}

// readMachine takes a file's name, or a synthetic description such as "package:2 core:8". A file of that name wins.
func readMachine(source string) (*topo.Machine, error) {
	_, err := os.Stat(source)
	isSynthetic := err != nil && strings.Contains(source, ":") && !strings.Contains(source, "/")
	text := source
	if !isSynthetic {
		if text, err = textfile.Read("topology", source); err != nil {
			return nil, err
		}
	}
	machine, err := topo.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the topology %.200s: %w", source, err)
	}
	return machine, nil
}
