package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/job"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/place"
	"github.com/rankrun/rankrun/internal/sched"
)

// jobSpec returns the job that the command asks for.
func (c *command) jobSpec() (*job.Spec, error) {
	if len(c.current().argv) == 0 {
		if len(c.segments) > 1 {
			return nil, errors.New("no program follows the last ':'; write it as: rankrun -n 2 ./a : -n 4 ./b")
		}
		return nil, errors.New("no program is named; write it as: rankrun -n 4 ./program\nrankrun --help lists the options")
	}
	if c.spec.MergeStderr && c.spec.Format.Files[msg.Stderr] != "" {
		c.note("-errfile-pattern has no effect, since stderr is merged into stdout")
	}
	var exported []string
	for _, s := range c.segments {
		program, err := c.program(s, exported)
		if err != nil {
			return nil, err
		}
		c.spec.Programs, exported = append(c.spec.Programs, program), append(exported, s.exported...)
	}
	return &c.spec, c.request()
}

// sweepSpec returns a job that only visits its hosts.
func (c *command) sweepSpec() (*job.Spec, error) {
	if argv := c.segments[0].argv; len(argv) > 0 {
		return nil, fmt.Errorf("clean takes no argument such as %.40q; name hosts with --host or --hostfile", argv[0])
	}
	return &c.spec, c.request()
}

func (c *command) program(s *segment, exported []string) (msg.App, error) {
	app := msg.App{
		Argv: s.argv, Dir: s.dir, DirGiven: s.dir != "", Prefix: c.prefix, Env: c.env, Chosen: c.chosen,
		Set: slices.Concat(c.shared.set, exported, s.set),
	}
	if s.argv[0] == "" {
		return app, errors.New("the program's name is empty; check the variable that should hold it")
	}
	if !filepath.IsAbs(app.Dir) {
		if c.dir == "" {
			return app, errors.New("the present folder no longer exists; change to another")
		}
		app.Dir = filepath.Join(c.dir, app.Dir)
	}
	for _, folder := range s.path {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(c.dir, folder)
		}
		app.Path = append(app.Path, folder)
	}
	choice := s.variables
	if choice.choice == envUnsaid {
		choice = c.shared
	}
	if choice.choice == envListed {
		app.EnvOnly, app.Env = true, nil
		for _, name := range choice.list {
			if value, ok := c.lookup(name); ok {
				app.Env = append(app.Env, name+"="+value)
			}
		}
	}
	return app, nil
}

// request says where the programs' ranks may go.
func (c *command) request() error {
	c.spec.Request.Oversubscribe = c.oversubscribe
	if c.shellProgram != "" {
		c.spec.Shell.Commands = [][]string{{c.shellProgram}}
	}
	lists := &hostLists{command: c, files: map[hostSource]*hostlist.List{}}
	for i, s := range c.segments {
		if s.perHost > 0 && c.perHost > 0 && s.perHost != c.perHost {
			return errors.New("-N and -ppn give different counts for each host; leave out one of the two")
		}
		app := place.App{Count: s.count, PerHost: cmp.Or(s.perHost, c.segments[0].perHost, c.perHost)}
		var err error
		if app.Hosts, err = lists.of(s, i == 0); err != nil {
			return err
		}
		if app.Count == 0 && app.PerHost == 0 && len(c.segments) > 1 {
			app.Count = 1 // the first program must not take every slot
			if s.hostOption != nil || s.hostFile.path != "" && i > 0 {
				app.Count = 0
			}
		}
		c.spec.Request.Apps = append(c.spec.Request.Apps, app)
	}
	return nil
}

// hostLists makes each segment's list. Segments that name the same hosts in the same way get one list, and so share its slots.
type hostLists struct {
	*command
	files map[hostSource]*hostlist.List
	first *hostlist.List
}

func (h *hostLists) of(s *segment, isFirst bool) (list *hostlist.List, err error) {
	outer := h.segments[0]
	sameOption := len(s.hostOption) > 0 && len(outer.hostOption) > 0 && &s.hostOption[0] == &outer.hostOption[0] // from around an app file
	if !isFirst && (s.hostOption == nil && s.hostFile.path == "" || sameOption && s.hostFile == outer.hostFile) {
		return h.first, nil
	}
	if list, err = h.named(s); err != nil {
		return nil, err
	}
	if h.perHost > 0 || h.forkAll {
		list.Style = hostlist.Hydra
	}
	if h.keepToSlots && list.Style == hostlist.Hydra && list.Source != "" {
		list.Style = hostlist.Option
	}
	for i := 0; h.forkAll && i < len(list.Entries); i++ {
		list.Entries[i].Host = hostlist.Host{Name: "localhost"}
	}
	if isFirst {
		h.first = list
	}
	return list, nil
}

func (h *hostLists) named(s *segment) (*hostlist.List, error) {
	option := &hostlist.List{Source: "--host", Style: s.hostStyle, Entries: s.hostOption}
	if s.hostStyle == hostlist.Hydra {
		option.Source = "-hosts"
	}
	switch {
	case s.hostOption != nil && s.hostFile.path != "":
		file, err := h.file(s.hostFile)
		if err != nil {
			return nil, err
		}
		here := sched.NewHere()
		return file.Select(option, func(host hostlist.Host) string {
			if here.Is(host) {
				return "localhost"
			}
			return host.Key()
		})
	case s.hostOption != nil:
		return option, nil
	case s.hostFile.path != "":
		return h.file(s.hostFile)
	case h.defaultHosts.path != "":
		list, err := h.file(h.defaultHosts)
		if err != nil {
			return nil, fmt.Errorf("%w\nThat is the default host file, from --default-hostfile, HYDRA_HOST_FILE or the parameter orte_default_hostfile", err)
		}
		return list, nil
	}
	return hostlist.Localhost(), nil
}

func (h *hostLists) file(source hostSource) (list *hostlist.List, err error) {
	if list = h.files[source]; list == nil {
		list, err = hostlist.ReadFile(source.path, source.style)
		h.files[source] = list
	}
	return list, err
}
