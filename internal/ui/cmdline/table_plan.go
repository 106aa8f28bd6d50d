package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the options of plan and topo, which describe hosts and choose the form of the output.

// PlanOptions is the options of plan and topo.
type PlanOptions struct {
	Topologies HostValues
	CPUs       HostValues
	Format     Format
	LastGiven  string // the name of the last of these options that was given, for a subcommand that refuses them
}

// A Format is a form of a subcommand's output.
type Format string

// The formats.
const (
	Text Format = ""
	JSON Format = "json"
	SVG  Format = "svg"
)

func planRows() []Option {
	return []Option{
		{
			Names: "--topology", Values: "[HOST=]FILE",
			Help: "Take the hardware of HOST, or of all hosts, from FILE, and contact no host. FILE is hwloc's XML, " +
				"lstopo's text, or a line such as 'package:2 core:8 pu:2'. You may repeat this option.",
			apply: oneValue((*parser).addTopology),
		},
		{
			Names: "--cpus", Values: "[HOST=]LIST",
			Help:  "Plan as if taskset or a scheduler had granted only these CPUs. You may repeat this option.",
			apply: oneValue((*parser).addCPUs),
		},
		{
			Names: "--json",
			Help:  "Print JSON. This also works with why, ps and check.",
			apply: useFormat(JSON),
		},
		{
			Names: "--svg",
			Help:  "Print an SVG picture.",
			apply: useFormat(SVG),
		},
	}
}

func (p *parser) addTopology(text string) error {
	v := splitHostValue(text)
	p.Plan.Topologies = append(p.Plan.Topologies, v)
	p.Plan.LastGiven = "--topology"
	_, err := parsePath(v.Value)
	return err
}

func (p *parser) addCPUs(text string) error {
	v := splitHostValue(text)
	p.Plan.CPUs = append(p.Plan.CPUs, v)
	p.Plan.LastGiven = "--cpus"
	cpus, err := idset.Parse(v.Value)
	if err == nil && len(cpus) == 0 {
		return fmt.Errorf("%q names no CPU; write a list such as 0-3,8", v.Value)
	}
	return err
}

func useFormat(format Format) action {
	return noValue(func(p *parser) {
		p.Plan.Format = format
		p.Plan.LastGiven = "--" + string(format)
	})
}

// DescribesHosts reports whether the hosts are those of --topology, which are neither contacted nor looked up.
func (o PlanOptions) DescribesHosts() bool { return len(o.Topologies) > 0 }

// ApplyCPUs returns a host's machine as --cpus restricts it.
func (o PlanOptions) ApplyCPUs(host string, machine *topo.Machine) (*topo.Machine, error) {
	list, given := o.CPUs.For(host)
	if !given {
		return machine, nil
	}
	cpus, _ := idset.Parse(list) // addCPUs has checked it.
	restricted := machine.Grant(cpus)
	if len(restricted.Granted) == 0 {
		return nil, fmt.Errorf("--cpus %s grants none of the machine's CPUs, which are %v; name some of those",
			strings.TrimPrefix(host+"="+list, "="), machine.Granted)
	}
	return restricted, nil
}

// A HostValue is an option's value of the form [HOST=]VALUE.
type HostValue struct {
	Host  string // empty if the value holds for all hosts that have none of their own
	Value string
}

// splitHostValue takes what precedes "=" for a host only if it can be one, since a topology may contain "=" too.
func splitHostValue(text string) HostValue {
	host, value, found := strings.Cut(text, "=")
	if _, err := hostlist.ParseOption(host); !found || err != nil || strings.Contains(host, " ") {
		return HostValue{Value: text}
	}
	return HostValue{host, value}
}

// HostValues is the values of an option that may be repeated, in the order given.
type HostValues []HostValue

// For returns the last value for a host, or else the last for all hosts.
func (values HostValues) For(host string) (value string, found bool) {
	for _, v := range slices.Backward(values) {
		if strings.EqualFold(v.Host, host) {
			return v.Value, true
		}
		if v.Host == "" && !found {
			value, found = v.Value, true
		}
	}
	return value, found
}
