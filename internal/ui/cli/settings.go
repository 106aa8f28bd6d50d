package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// A setting is an Open MPI parameter that is meant for the launcher.
type setting struct {
	names string // its spellings in Open MPI 4 and 5
	help  string
	apply func(c *command, value string) error
}

func switched(set func(c *command, on bool)) func(*command, string) error {
	return func(c *command, value string) error {
		on, err := parseSwitch(value)
		set(c, on)
		return err
	}
}

func settings() []setting {
	return slices.Concat(launchSettings(), schedulerSettings(), rankSettings(), placementSettings())
}

func launchSettings() []setting {
	return []setting{
		{"rmaps_base_oversubscribe rmaps_default_oversubscribe", "As --oversubscribe.", switched(func(c *command, on bool) {
			c.spec.Request.Oversubscribe, c.spec.Request.NoOversubscribe = on, c.spec.Request.NoOversubscribe && !on
		})},
		{"rmaps_base_no_oversubscribe", "As --nooversubscribe.", switched(func(c *command, on bool) {
			c.spec.Request.Oversubscribe, c.spec.Request.NoOversubscribe = c.spec.Request.Oversubscribe && !on, on
		})},
		{"hwloc_base_use_hwthreads_as_cpus hwloc_default_use_hwthread_cpus", "As --use-hwthread-cpus.",
			switched(func(c *command, on bool) { c.spec.Request.ThreadsAsCores = on })},
		{"orte_default_hostfile prte_default_hostfile", "As --default-hostfile.", func(c *command, value string) error {
			if c.defaultHosts = (hostSource{value, hostlist.File}); value == "none" {
				c.defaultHosts = hostSource{}
			}
			return nil
		}},
		{"orte_set_default_slots prte_set_default_slots", "The slots of a host that a host file names with no count.", func(c *command, value string) (err error) {
			if c.defaultSlots = 0; value != "cores" {
				if c.defaultSlots, err = hostlist.ParseCount(value); err != nil {
					return errNoEffect
				}
			}
			return nil
		}},
		{"orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames", "Not needed: names are always used whole.", switched(func(*command, bool) {})},
		{"plm_rsh_agent plm_ssh_agent orte_rsh_agent", "The remote shell, with any arguments. Colons part alternatives.", (*command).useAgents},
		{"plm_rsh_args plm_ssh_args", "Further arguments for the remote shell.", func(c *command, value string) (err error) {
			c.spec.Shell.Args, err = splitWords(value)
			return err
		}},
		{"plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", "The first host starts all others.", switched(func(c *command, on bool) { c.spec.FlatStart = on })},
	}
}

func rankSettings() []setting {
	return []setting{
		{"orte_tag_output", "As --tag-output.", switched(func(c *command, on bool) { c.spec.Format.Tag = on })},
		{"orte_timestamp_output", "As --timestamp-output.", switched(func(c *command, on bool) { c.spec.Format.Timestamp = on })},
		{"orte_output_filename", "As --output-filename.", (*command).outputDirectory},
		{"orte_tmpdir_base prte_tmpdir_base", "The directory for the job's temporary files, in place of TMPDIR.", func(c *command, value string) error {
			c.spec.TempDir = value
			return nil
		}},
		{"mca_base_env_list", "Variables to set, parted by semicolons, each as for -x.", func(c *command, value string) error {
			for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ';' }) {
				if err := c.export(&c.shared, item); err != nil {
					return err
				}
			}
			return nil
		}},
		{"orte_allowed_exit_without_sync prte_allowed_exit_without_sync", "A rank may exit with status 0 without MPI_Finalize.",
			switched(func(c *command, on bool) { c.spec.AllowNoFinalize = on })},
		{"orte_abort_on_non_zero_status prte_abort_on_non_zero_status", "If 0, a rank that fails outside MPI does not end the others.",
			switched(func(c *command, on bool) { c.spec.AllowFailure = !on })},
	}
}

var errNoEffect = errors.New("it is meant for a part of Open MPI's own launcher that rankrun does not have")

func (c *command) useAgents(value string) error {
	c.spec.Shell.Commands, c.shellProgram, c.programTyped = nil, "", false
	// A parameter file that spells out Open MPI's default does not turn qrsh off.
	defaults := append(eachScheduler(func(s *alloc.Scheduler) string { return s.RshAgent }), "", "ssh:rsh", "rsh:ssh")
	c.ownAgent = !slices.Contains(defaults, strings.ReplaceAll(value, " ", ""))
	// A colon within an argument, as in "ssh -J gate:2222", parts nothing.
	separator := ":"
	if strings.ContainsAny(value, " \t") {
		separator = " : "
	}
	for alternative := range strings.SplitSeq(value, separator) {
		argv, err := splitWords(alternative)
		if err != nil {
			return err
		}
		if len(argv) > 0 {
			c.spec.Shell.Commands = append(c.spec.Shell.Commands, argv)
		}
	}
	if len(c.spec.Shell.Commands) == 0 {
		c.spec.Shell.Commands = [][]string{{"ssh"}}
	}
	return nil
}

func splitWords(text string) (words []string, err error) {
	lines, err := splitLines(text)
	for _, line := range lines {
		words = append(words, line.words...)
	}
	return words, errors.Unwrap(err)
}

// isForLauncher reports whether a parameter belongs to a part of Open MPI's launcher.
func isForLauncher(key string) bool {
	framework, _, _ := strings.Cut(key, "_")
	return key != "orte_base_help_aggregate" && key != "hwloc_base_mem_alloc_policy" && key != "hwloc_base_mem_bind_failure_action" &&
		slices.Contains([]string{"orte", "prte", "plm", "ras", "rmaps", "hwloc", "oob", "rml", "routed", "grpcomm", "odls", "iof", "errmgr", "state", "ess", "rtc", "regx"}, framework) &&
		key != "ess_base_stream_buffering"
}

// act applies a parameter if it is a setting of the launcher's.
func (c *command) act(key, value string) (known bool, err error) {
	if !isForLauncher(key) && !slices.Contains([]string{"mapby", "bindto", "rankby", "mca_base_env_list"}, key) {
		return false, nil // which spares building the table for each of a site's parameters
	}
	for _, s := range settings() {
		if slices.Contains(strings.Fields(s.names), key) {
			return true, s.apply(c, value)
		}
	}
	return false, nil
}

// setParameter takes a parameter from the command line. Ranks get it under prefix.
func (c *command) setParameter(prefix, key, value string) error {
	if err := checkName(key); err != nil {
		return err
	}
	known, err := c.act(key, value)
	switch {
	case errors.Is(err, errNoEffect) || !known && (prefix == "PRTE_MCA_" || prefix == "OMPI_MCA_" && isForLauncher(key)):
		c.note(fmt.Sprintf("the parameter %s has no effect: %v", key, errNoEffect))
	case err != nil:
		return fmt.Errorf("%s: %w", key, err)
	}
	c.shared.set = append(c.shared.set, prefix+key+"="+value)
	return nil
}
