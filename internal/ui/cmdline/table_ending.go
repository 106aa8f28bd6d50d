package cmdline

import "time"

// This file holds the options and parameters about when and how a job is ended.

func endingRows() []Option {
	return []Option{
		{
			Names: "--timeout", Values: "TIME", Variables: []string{"MPIEXEC_TIMEOUT", "RANKRUN_TIMEOUT"},
			Help: "If the job still runs after TIME, report on it and end it with status 124. TIME is a number of " +
				"seconds, or has a unit, as in 90s, 10m or 2h.",
			apply: store(parseTimeout, func(p *parser) *time.Duration { return &p.Job.Timeout }),
		},
		{
			Names: "--get-stack-traces",
			Help: "When --timeout expires, report where the ranks are, even if they have not called MPI_Init. For " +
				"an MPI job this is the default.",
			apply: noValue(func(p *parser) { p.Job.WantsTraces = true }),
		},
		{
			Names: "--grace", Values: "TIME", Variables: []string{"RANKRUN_GRACE"},
			Help:  "When ending a job, wait this long between the signals TERM and KILL. The default is 2s.",
			apply: store(parseDuration, func(p *parser) *time.Duration { return &p.Job.Grace }),
		},
	}
}

func endingParameters() []Parameter {
	return []Parameter{
		{
			Names: "orte_allowed_exit_without_sync prte_allowed_exit_without_sync",
			Help:  "Let a rank exit with status 0 without calling MPI_Finalize.",
			apply: boolean(func(p *parser, on bool) { p.Job.AllowNoFinalize = on }),
		},
		{
			Names: "orte_abort_on_non_zero_status prte_abort_on_non_zero_status",
			Help:  "If this is 0, a rank that fails outside MPI does not end the other ranks.",
			apply: boolean(func(p *parser, on bool) { p.Job.AllowFailure = !on }),
		},
	}
}

// parseTimeout also takes -1, which is Hydra's way to say that there is no limit.
func parseTimeout(text string) (time.Duration, error) {
	if text == "-1" {
		return 0, nil
	}
	return parseDuration(text)
}
