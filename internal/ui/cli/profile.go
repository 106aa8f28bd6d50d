package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the subcommand profile, which says where a job's time goes.

type profileCommand struct{}

func (profileCommand) describe() description {
	return description{
		name:     "profile",
		synopsis: "profile [JOB] [--for TIME] [--json] [--report FILE] [--from FILE]",
		summary:  "profile says why a job is slow, and top shows the same continuously.",
		about: "Watches a running job, and says where its time goes and which rank the others wait for. " +
			aboutJob,
		options: []mainOption{
			{"--for TIME", "Watch for this long. The default is 10s, and 0 shows the whole run so far."},
			{"--json", "Print JSON instead of text."},
			{"--report FILE", "Also save the profile, as .html, .json, .pb.gz, .folded or text."},
			{"--from FILE", "Show a profile that was saved as JSON."},
		},
		examples: []string{"profile", "profile 4711 --for 1m --report profile.html"},
	}
}

func (c profileCommand) run(in *invocation) (int, error) {
	const usualSpan = 10 * time.Second
	name, err := takeJobName(in.options, "profile")
	if err != nil {
		return 0, err
	}
	if err := prepareOwnReports(in.options); err != nil {
		return 0, err
	}
	if from := in.options.Watch.From; from != "" {
		p, err := readSaved("profile", from, name, report.ReadProfile)
		if err != nil {
			return 0, err
		}
		return 0, c.show(in, p.Job, p)
	}
	target, err := newFinder(in, "profile").One(name)
	if err != nil {
		return 0, err
	}
	var errShow error
	err = target.Watch(spanToWatch(in.options, usualSpan), func(p *profile.Profile) bool {
		errShow = c.show(in, cmp.Or(target.Batch, p.Job), p)
		return false
	})
	return 0, cmp.Or(err, errShow)
}

func spanToWatch(o *cmdline.Options, usual time.Duration) time.Duration {
	if o.Watch.For != nil {
		return *o.Watch.For
	}
	return usual
}

// show prints the profile even if it cannot be saved.
func (profileCommand) show(in *invocation, id string, p *profile.Profile) (err error) {
	for _, path := range in.options.Job.Reports {
		err = errors.Join(err, report.SaveProfile(report.ExpandName(path, id), p))
	}
	render := report.ProfileText
	if in.options.Plan.Format == cmdline.JSON {
		render = report.ProfileJSON
	}
	return errors.Join(in.print(render(p)), err)
}
