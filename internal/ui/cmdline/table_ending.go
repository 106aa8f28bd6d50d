package cmdline

import "time"

// This file holds the options and parameters about when and how a job is ended.

func endingRows() []Option {
	return []Option{
		{
			Names: "--timeout", Values: "TIME", Variables: []string{"MPIEXEC_TIMEOUT", "RANKRUN_TIMEOUT"},
			Help:  "Report on the job after TIME, and end it with status 124. TIME is seconds, or as in 90s, 10m, 2h.",
			apply: store(parseTimeout, func(p *parser) *time.Duration { return &p.Job.Timeout }),
		},
		{
			Names: "--get-stack-traces",
			Help: "Report where the ranks are at the time limit, even if they have not called MPI_Init. " +
				"For an MPI job that is the default.",
			apply: noValue(func(p *parser) { p.Job.WantsTraces = true }),
		},
		{
			Names: "--grace", Values: "TIME", Variables: []string{"RANKRUN_GRACE"},
			Help:  "Wait this long between TERM and KILL. The default is 2s.",
			apply: store(parseDuration, func(p *parser) *time.Duration { return &p.Job.Grace }),
		},
	}
}

func endingParameters() []Parameter {
	return []Parameter{
		{
			Names: "orte_allowed_exit_without_sync prte_allowed_exit_without_sync",
			Help:  "A rank may exit with status 0 without MPI_Finalize.",
			apply: boolean(func(p *parser, on bool) { p.Job.AllowNoFinalize = on }),
		},
		{
			Names: "orte_abort_on_non_zero_status prte_abort_on_non_zero_status",
			Help:  "If 0, a rank that fails outside MPI does not end the others.",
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
