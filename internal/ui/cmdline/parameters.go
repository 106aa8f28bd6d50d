package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This file holds the table of Open MPI's MCA parameters that are meant for the launcher, and applies them. Each
// row stands in table_*.go beside the options of its topic. All other parameters are only passed on to the ranks.

// The prefixes that turn a parameter's name into that of its variable.
const (
	ompiPrefix = "OMPI_MCA_"
	prtePrefix = "PRTE_MCA_"
	pmixPrefix = "PMIX_MCA_"
)

// A Parameter is an Open MPI parameter that rankrun acts on.
type Parameter struct {
	Names string // its spellings in Open MPI 4 and 5, separated by spaces
	Help  string

	apply func(p *parser, value string) error
}

// Parameters returns the table.
func Parameters() []Parameter {
	return slices.Concat(hostParameters(), shellParameters(), schedulerParameters(), outputParameters(),
		envParameters(), endingParameters(), placementParameters())
}

// errNoEffect marks a parameter, or a value, that rankrun cannot follow. It draws a note, and the job goes on.
var errNoEffect = errors.New("it is meant for a part of Open MPI's own launcher that rankrun does not have")

// boolean makes the apply function of a parameter that is true or false.
func boolean(set func(p *parser, on bool)) func(*parser, string) error {
	return func(p *parser, value string) error {
		on, err := parseBool(value)
		set(p, on)
		return err
	}
}

// verbatim makes the apply function of a parameter whose value goes into a field as it is.
func verbatim(field func(*parser) *string) func(*parser, string) error {
	return func(p *parser, value string) error {
		*field(p) = value
		return nil
	}
}

// isForLauncher reports whether a parameter belongs to Open MPI's launcher. The framework that begins its name
// decides, except for a few parameters of those frameworks that the ranks' library reads.
func isForLauncher(key string) bool {
	switch key {
	case "orte_base_help_aggregate", "hwloc_base_mem_alloc_policy", "hwloc_base_mem_bind_failure_action",
		"ess_base_stream_buffering":
		return false
	}
	switch framework, _, _ := strings.Cut(key, "_"); framework {
	case "orte", "prte", "plm", "ras", "rmaps", "hwloc", "oob", "rml", "routed", "grpcomm", "odls", "iof",
		"errmgr", "state", "ess", "rtc", "regx":
		return true
	}
	return false
}

// applyParameter acts on a parameter if it is in the table, and reports whether it is.
func (p *parser) applyParameter(key, value string) (known bool, err error) {
	// Most of a site's parameters are for the library. This test spares building the table for each of them.
	others := []string{"mapby", "bindto", "rankby", "mca_base_env_list", envarFilesParameter}
	if !isForLauncher(key) && !slices.Contains(others, key) {
		return false, nil
	}
	for _, parameter := range Parameters() {
		if slices.Contains(strings.Fields(parameter.Names), key) {
			return true, parameter.apply(p, value)
		}
	}
	return false, nil
}

// setParameter makes the action of an option such as --mca. Ranks get the parameter as a variable with this prefix,
// whether or not rankrun acts on it.
func setParameter(prefix string) action {
	return func(p *parser, values []string) error {
		p.env.typedParameters[values[0]] = true
		return p.passParameter(prefix, values[0], values[1])
	}
}

func (p *parser) passParameter(prefix, key, value string) error {
	if err := checkName(key); err != nil {
		return err
	}
	known, err := p.applyParameter(key, value)
	forLauncher := prefix == prtePrefix || prefix == ompiPrefix && isForLauncher(key)
	switch {
	case errors.Is(err, errNoEffect), forLauncher && !known:
		p.Note(fmt.Sprintf("the parameter %s has no effect: %v", key, errNoEffect))
	case err != nil:
		return fmt.Errorf("%s: %w", key, err)
	}
	p.env.shared.set = append(p.env.shared.set, prefix+key+"="+value)
	return nil
}
