package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// jobSpec returns the job that the command asks for.
func (c *command) jobSpec() (*job.Spec, error) {
	if c.planOption != "" {
		return nil, fmt.Errorf("%s is an option of rankrun plan, which starts no rank; put the word plan first", c.planOption)
	}
	if c.checkOption != "" {
		return nil, fmt.Errorf("%s is an option of rankrun check; put the word check first", c.checkOption)
	}
	if c.from != "" {
		return nil, errors.New("--from is an option of rankrun why; put the word why first")
	}
	if len(c.current().argv) == 0 {
		if len(c.segments) > 1 {
			return nil, errors.New("no program follows the last ':'; write it as: rankrun -n 2 ./a : -n 4 ./b")
		}
		return nil, errors.New("no program is named; write it as: rankrun -n 4 ./program\nrankrun --help lists the options")
	}
	if c.spec.MergeStderr && c.spec.Format.Files[jobinfo.Stderr] != "" {
		c.note("-errfile-pattern has no effect, since stderr is merged into stdout")
	}
	return c.withPrograms()
}

func (c *command) withPrograms() (*job.Spec, error) {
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

func (c *command) program(s *segment, exported []string) (jobinfo.App, error) {
	app := jobinfo.App{
		Argv: s.argv, Dir: s.dir, DirGiven: s.dir != "", Prefix: c.prefix, Env: c.env, Chosen: c.chosen, Interfaces: c.interfaces,
		Set: slices.Concat(c.shared.set, exported, s.set),
	}
	if len(s.argv) > 0 && s.argv[0] == "" {
		return app, errors.New("the program's name is empty; check the variable that should hold it")
	}
	if !filepath.IsAbs(app.Dir) {
		if c.dir == "" {
			return app, errors.New("the present directory no longer exists; change to another")
		}
		app.Dir = filepath.Join(c.dir, app.Dir)
	}
	for _, directory := range s.path {
		if !filepath.IsAbs(directory) {
			directory = filepath.Join(c.dir, directory)
		}
		app.Path = append(app.Path, directory)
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
