package cmdline

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the options that count ranks and name hosts.

// hostOptions is what those options say for all programs. What they say for one is in its segment.
type hostOptions struct {
	defaultFile  hostFile
	defaultSlots int // of a bare name in a host file; 0 for one slot for each core
	perHost      int // from -ppn
	isDisplayed  bool
}

// A hostFile is a file of hosts that has been named, with the launcher's style in which it is to be read.
type hostFile struct {
	path  string
	style hostlist.Style

	isMachineFile bool // -machinefile has named it, which to Intel's launcher is not the same as -hostfile
}

func hostRows() []Option {
	return []Option{
		{
			Names: "-n -np -c", Values: "N",
			Help: "Start N ranks of the program. The default is one for each slot. A slot is room for one rank on a " +
				"host.",
			apply: store(hostlist.ParseCount, func(p *parser) *int { return &p.program().count }),
		},
		{
			Names: "-N -npernode", Values: "N",
			Help:  "Put N ranks of each program on each host. It needs N free slots, or --oversubscribe.",
			apply: store(hostlist.ParseCount, func(p *parser) *int { return &p.program().perHost }),
		},
		{
			Names: "-pernode",
			Help:  "The same as -N 1.",
			apply: noValue(func(p *parser) { p.program().perHost = 1 }),
		},
		{
			Names: "-ppn -perhost", Values: "N",
			Help:  "Give each host N ranks in turn, however many slots it has.",
			apply: oneValue((*parser).setPerHost),
		},
		{
			Names: "-H --host", Values: "LIST",
			Help: "Use these hosts, as in a:4,b:4. A host without a count has one slot. If you also give a host " +
				"file, this selects hosts from the file.",
			apply: addHosts(hostlist.Option),
		},
		{
			Names: "--hostfile -machinefile", Values: "FILE",
			Help:  "Use the hosts in FILE. A host without a count has a slot for each core.",
			apply: useHostFile(hostlist.File),
		},
		{
			Names: "-hosts -hostlist", Values: "LIST",
			Help:  "Like --host, but if there are more ranks than slots, start again at the first host.",
			apply: addHosts(hostlist.Hydra),
		},
		{
			Names: "-f", Values: "FILE",
			Help: "Like --hostfile, but a host without a count has one slot. If there are more ranks than slots, " +
				"start again at the first host.",
			apply: useHostFile(hostlist.Hydra),
		},
		{
			Names: "--default-hostfile", Values: "FILE",
			Help:  "Use this host file if the job names no other.",
			apply: oneValue((*parser).useDefaultHostFile),
		},
		{
			Names: "--app -configfile", Values: "FILE",
			Help:  "Read the job's programs from FILE. Each line has one program with its options.",
			apply: store(parsePath, func(p *parser) *string { return &p.AppFile }),
		},
		{
			Names: "-usize", Values: "N",
			Help: "Give MPI_UNIVERSE_SIZE this value. The default is the number of slots. With this option, hosts " +
				"from -hosts and -f are started even if they get no rank, so that MPI_Comm_spawn can use them.",
			apply: store(parseUniverse, func(p *parser) *int { return &p.Job.Universe }),
		},
		{
			Names: "--display-allocation",
			Help:  "Print the job's hosts and their slots.",
			apply: noValue(func(p *parser) { p.hosts.isDisplayed = true }),
		},
		{
			Names: "--oversubscribe",
			Help:  "Allow more ranks than slots.",
			apply: mapAs(":oversubscribe"),
		},
		{
			Names: "--nooversubscribe",
			Help:  "Refuse more ranks than slots, even if a variable allows them.",
			apply: mapAs(":nooversubscribe"),
		},
		{
			Names: "--use-hwthread-cpus",
			Help:  "Count hardware threads as cores.",
			apply: mapAs(":hwtcpus"),
		},
		{
			Names: "-nolocal",
			Help:  "Put no rank on this host.",
			apply: mapAs(":nolocal"),
		},
	}
}

// setPerHost also takes Intel's words for a rank on each core, which is the default, and on each hardware thread.
func (p *parser) setPerHost(text string) (err error) {
	p.hosts.perHost = 0
	switch text {
	case "allcores":
	case "all":
		p.Job.Request.ThreadsAsCores = true
	default:
		p.hosts.perHost, err = hostlist.ParseCount(text)
	}
	return err
}

// parseUniverse also takes Hydra's words. No universe is infinite, so both stand for the default.
func parseUniverse(text string) (int, error) {
	if strings.EqualFold(text, "system") || strings.EqualFold(text, "infinite") {
		return 0, nil
	}
	return hostlist.ParseCount(text)
}

func addHosts(style hostlist.Style) action {
	return oneValue(func(p *parser, list string) error {
		entries, err := hostlist.ParseOption(list)
		s := p.program()
		s.hostOption = append(s.hostOption, entries...)
		s.hostStyle, s.isDashH = style, p.spelled == "-H"
		return err
	})
}

func useHostFile(style hostlist.Style) action {
	return oneValue(func(p *parser, value string) error {
		s := p.program()
		if earlier := s.hostFile.path; earlier != "" && earlier != value {
			return fmt.Errorf("the host file %s is named already; put all hosts in one file", earlier)
		}
		path, err := parsePath(value)
		s.hostFile = hostFile{path: path, style: style, isMachineFile: strings.Contains(p.spelled, "-machine")}
		return err
	})
}

func (p *parser) useDefaultHostFile(value string) error {
	path, err := parsePath(value)
	p.hosts.defaultFile = hostFile{path: path, style: hostlist.File}
	return err
}

func hostParameters() []Parameter {
	return []Parameter{
		{
			Names: "rmaps_base_oversubscribe rmaps_default_oversubscribe",
			Help:  "As --oversubscribe.",
			apply: boolean(func(p *parser, on bool) {
				p.Job.Request.Oversubscribe = on
				if on {
					p.Job.Request.NoOversubscribe = false
				}
			}),
		},
		{
			Names: "rmaps_base_no_oversubscribe",
			Help:  "As --nooversubscribe.",
			apply: boolean(func(p *parser, on bool) {
				p.Job.Request.NoOversubscribe = on
				if on {
					p.Job.Request.Oversubscribe = false
				}
			}),
		},
		{
			Names: "hwloc_base_use_hwthreads_as_cpus hwloc_default_use_hwthread_cpus",
			Help:  "As --use-hwthread-cpus.",
			apply: boolean(func(p *parser, on bool) { p.Job.Request.ThreadsAsCores = on }),
		},
		{
			Names: "orte_default_hostfile prte_default_hostfile",
			Help:  "As --default-hostfile.",
			apply: func(p *parser, value string) error {
				p.hosts.defaultFile = hostFile{path: value, style: hostlist.File}
				if value == "none" {
					p.hosts.defaultFile = hostFile{}
				}
				return nil
			},
		},
		{
			Names: "orte_set_default_slots prte_set_default_slots",
			Help:  "The number of slots for a host that has no count in the host file.",
			apply: (*parser).useDefaultSlots,
		},
		{
			Names: "orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames",
			Help:  "This is not needed, because rankrun always uses whole host names.",
			apply: boolean(func(*parser, bool) {}),
		},
	}
}

// useDefaultSlots takes a count or "cores". Open MPI's other words, such as "sockets", have no effect.
func (p *parser) useDefaultSlots(value string) error {
	p.hosts.defaultSlots = 0
	if value == "cores" {
		return nil
	}
	slots, err := hostlist.ParseCount(value)
	if err != nil {
		return errNoEffect
	}
	p.hosts.defaultSlots = slots
	return nil
}
