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
			Help: "Sample the ranks' stacks during the whole run, and print where the time went. The profile is " +
				"printed even if the job fails.",
			apply: turnOn(func(p *parser) *bool { return &p.Job.PrintsProfile }),
		},
		{
			Names: "--profile-file", Values: "FILE", Variables: []string{"RANKRUN_PROFILE_FILE"},
			Help: "Like --profile, but write the profile to FILE. The file's ending chooses the format: .json for " +
				"JSON, .html for a web page, .pb.gz for pprof, .folded for folded stacks, and any other for text. " +
				"You may repeat this option. %j and %% work as in --report.",
			apply: oneValue((*parser).addProfileFile),
		},
		{
			Names: "--for", Values: "TIME",
			Help: "For profile: how long to watch the job, up to 10m. The default is 10s, and 0 means the whole run " +
				"so far. For top: how much time each screen covers. The default is 2s.",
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
