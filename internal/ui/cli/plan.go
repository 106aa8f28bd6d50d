package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/agent"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/report"
)

// planning is the options of plan and topo.
type planning struct {
	topologies, cpus []hostValue
	format           string // "json", "svg", or empty for text
	planOption       string // the last that was given
}

func planOptions() []option {
	format := func(name string) func(*command, []string) error {
		return flag(func(c *command) { c.format, c.planOption = name, "--"+name })
	}
	return []option{
		{names: "--topology", values: "[HOST=]FILE", help: "Describe HOST, or all hosts, and contact none. FILE is hwloc's XML, lstopo's text, or a line such as 'package:2 core:8 pu:2'. It may be repeated.",
			apply: func(c *command, values []string) error {
				c.topologies, c.planOption = append(c.topologies, splitHostValue(values[0])), "--topology"
				_, err := parsePath(c.topologies[len(c.topologies)-1].value)
				return err
			}},
		{names: "--cpus", values: "[HOST=]LIST", help: "Grant only these CPUs, as taskset or a scheduler would. It may be repeated.",
			apply: func(c *command, values []string) error {
				c.cpus, c.planOption = append(c.cpus, splitHostValue(values[0])), "--cpus"
				_, err := parseCPUs(c.cpus[len(c.cpus)-1].value)
				return err
			}},
		{names: "--json", help: "Print JSON. why, ps and check take it too.", apply: format("json")},
		{names: "--svg", help: "Print an SVG picture.", apply: format("svg")},
	}
}

// takeFormat lets --json and --svg end the command line, where they would belong to the program.
func (c *command) takeFormat() {
	s := c.current()
	if last := len(s.argv) - 1; last > 0 && slices.Contains([]string{"--json", "--svg"}, s.argv[last]) {
		c.format, s.argv = strings.TrimPrefix(s.argv[last], "--"), s.argv[:last]
	}
}

func (c *command) plan() (int, error) {
	c.takeFormat()
	spec, err := c.withPrograms()
	if err != nil {
		return 0, exit.From(err, exit.Usage)
	}
	var plan *place.Plan
	var hosts []place.Host
	if c.isDescribed() {
		cluster, err := c.describedCluster()
		if err != nil {
			return 0, exit.From(err, exit.Usage)
		}
		c.tell(spec.Notes)
		if plan, err = place.Place(spec.Request, cluster); err != nil {
			return 0, err
		}
		hosts = cluster.Hosts
	} else {
		spec.Programs, spec.PlanOnly, spec.Narrow = nil, true, c.narrow
		result := job.Run(spec)
		if plan, hosts = result.Plan, result.Hosts; plan == nil {
			return result.Status, nil
		}
	}
	defer c.tell(plan.Warnings)
	return 0, toStdout(func(w io.Writer) {
		switch c.format {
		case "json":
			report.PlanJSON(w, plan, hosts)
		case "svg":
			_, _ = io.WriteString(w, report.PlanSVG(plan, hosts))
		default:
			_, _ = io.WriteString(w, report.PlanText(plan, hosts))
		}
	})
}

func (c *command) tell(notes []string) {
	for _, text := range notes {
		if !c.spec.Quiet {
			fmt.Fprint(os.Stderr, words.Message(text))
		}
	}
}

// toStdout reports the first error of write, which need check none itself.
func toStdout(write func(io.Writer)) error {
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	write(out)
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot write to stdout: %w", errors.Unwrap(err))
	}
	return nil
}

func printOut(text string) error {
	return toStdout(func(w io.Writer) { _, _ = io.WriteString(w, text) })
}

func (c *command) topo() (int, error) {
	c.takeFormat()
	machine, err := c.machineToDraw()
	if err != nil {
		return 0, exit.From(err, exit.Usage)
	}
	text := map[string]func(*topo.Machine) string{"": report.MachineText, "json": report.MachineJSON, "svg": report.MachineSVG}[c.format](machine)
	return 0, printOut(text)
}

func (c *command) machineToDraw() (machine *topo.Machine, err error) {
	sources := c.current().argv
	for _, t := range c.topologies {
		sources = append(sources, t.value)
	}
	switch source := strings.Join(sources, " "); {
	case len(sources) == 0:
		machine, err = agent.ThisMachine()
	case len(sources) == 1 || !slices.ContainsFunc(sources, func(word string) bool { return !strings.Contains(word, ":") }):
		machine, err = readMachine(source)
	default:
		err = errors.New("topo draws one machine; write: rankrun topo [OPTIONS] [FILE]")
	}
	if err != nil {
		return nil, err
	}
	return c.narrow("", machine)
}
