package cmdline

import (
	"github.com/rankrun/rankrun/internal/logic/strict"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file holds the options for checking a program.

func strictRows() []Option {
	return []Option{
		{
			Names: "--strict -check_mpi -check-mpi", Variables: []string{"RANKRUN_STRICT"},
			Help: "Find errors in the program that an MPI library may tolerate, such as relying on buffering. Exit " +
				"with status 123 if there are any. Also end a job that is proven to be deadlocked.",
			apply: turnOn(func(p *parser) *bool { return &p.Job.Recorder.IsStrict }),
		},
		{
			Names: "--suppressions", Values: "FILE", Variables: []string{"RANKRUN_SUPPRESSIONS"},
			Help: "With --strict: ignore the errors that FILE lists, in lines such as: leak library libhdf5*. You " +
				"may repeat this option.",
			apply: oneValue(func(p *parser, value string) error {
				path, err := parsePath(value)
				p.suppressionFiles = append(p.suppressionFiles, path)
				return err
			}),
		},
	}
}

// applyStrict reads the suppressions only if they are needed, so that their variable may stay set for other jobs.
func (b *builder) applyStrict() error {
	recorder := &b.spec.Recorder
	if !recorder.IsStrict {
		return nil
	}
	b.spec.Watch.IsStrict = true
	for _, path := range b.options.suppressionFiles {
		text, err := textfile.Read("file of suppressions", b.options.Process.resolve(path))
		if err != nil {
			return err
		}
		list, err := strict.ParseSuppressions(path, text)
		if err != nil {
			return err
		}
		recorder.Suppressions = append(recorder.Suppressions, list...)
	}
	return nil
}
