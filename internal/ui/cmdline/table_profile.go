package cmdline

import (
	"fmt"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file holds the options about slow jobs.

func profileRows() []Option {
	return []Option{
		{
			Names: "--profile", Variables: []string{"RANKRUN_PROFILE"},
			Help:  "Sample the ranks' stacks for the whole run, and print where its time has gone, however it ends.",
			apply: turnOn(func(p *parser) *bool { return &p.Job.PrintsProfile }),
		},
		{
			Names: "--profile-file", Values: "FILE", Variables: []string{"RANKRUN_PROFILE_FILE"},
			Help: "Likewise, but write the profile to FILE: as JSON if it ends in .json, as a page if in .html, for " +
				"pprof if in .pb.gz, as folded stacks if in .folded, and else as text. It may be repeated. " +
				"%j and %% are as for --report.",
			apply: oneValue((*parser).addProfileFile),
		},
		{
			Names: "--for", Values: "TIME",
			Help: "For profile: how long to watch the job, up to 10m. The default is 10s, and 0 is its whole run so " +
				"far. For top: the time for each screen, by default 2s.",
			apply: oneValue((*parser).setSpan),
		},
	}
}

func (p *parser) addProfileFile(value string) error {
	return p.addFile(&p.Job.ProfileFiles, &p.profileFilesTyped, value)
}

func (p *parser) setSpan(value string) error {
	span, err := parseDuration(value)
	if err == nil && span != 0 && (span < profile.MinSpan || span > profile.MaxSpan) {
		return fmt.Errorf("a job can be watched for %s to %s; for its whole run, give 0, or start it with --profile",
			words.Duration(profile.MinSpan), words.Duration(profile.MaxSpan))
	}
	p.Watch.For = &span
	return err
}
