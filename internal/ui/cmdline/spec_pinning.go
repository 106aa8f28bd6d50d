package cmdline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/place"
)

// This file applies PALS's --cpu-bind and --depth, and Intel's pinning variables. Each gives a whole Policy, which wins
// over an inherited one.

// applyPinning reports whether it has replaced the request's policy.
func (b *builder) applyPinning() (isReplaced bool, err error) {
	options, request := b.options.placement, &b.spec.Request
	m := request.Mapping
	isTyped := options.bindingTyped || m.Pattern != place.Unmapped || m.Width > 0 || m.List != nil || options.useLAMA
	var policy place.Policy
	switch settings := b.pinSettings(); {
	case options.cpuBind != "" || options.depth > 0:
		if isTyped {
			return false, errors.New("--cpu-bind and --depth go with neither --map-by nor --bind-to; use one kind only")
		}
		policy, err = place.ParseCPUBind(cmp.Or(options.cpuBind, "depth"), max(1, options.depth))
	case len(settings.names) == 0:
		return false, nil
	case isTyped:
		b.note(settings.noEffect() + ", since the command line has options for placement")
		return false, nil
	case !settings.isTyped && !b.isForIntel():
		b.note(settings.noEffect() + " on a program of another MPI than Intel's; add --dialect intel if that is meant")
		return false, nil
	default:
		policy, err = place.ParsePinning(settings.values, threadsIn(b.spec.Programs[0]))
	}
	if policy.Domains == nil && !policy.Binding.Given {
		return false, err
	}
	request.Binding, request.Domains = policy.Binding, policy.Domains
	return true, err
}

// isForIntel reports whether Intel's variables may be meant for this job, and are not just left from some module.
func (b *builder) isForIntel() bool {
	d := b.options.programsDialect()
	return d == NoDialect || d == Intel
}

// pinSettings are Intel's variables, as the first program gets them.
type pinSettings struct {
	names   []string
	values  map[string]string
	isTyped bool // the command line sets one
}

func (b *builder) pinSettings() pinSettings {
	s := pinSettings{values: map[string]string{}}
	if len(b.spec.Programs) == 0 {
		return s
	}
	first := b.spec.Programs[0]
	for i, entry := range slices.Concat(b.options.Process.Env, first.Set) {
		name, value, _ := strings.Cut(entry, "=")
		if place.IsPinVariable(name) && value != "" {
			if s.values[name] == "" {
				s.names = append(s.names, name)
			}
			s.values[name], s.isTyped = value, i >= len(b.options.Process.Env)
		}
	}
	differs := func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return place.IsPinVariable(name) && value != s.values[name]
	}
	for _, other := range b.spec.Programs[1:] {
		if slices.ContainsFunc(other.Set, differs) {
			b.note("a job has one binding, so the first program's I_MPI_PIN variables hold for all its ranks")
			break
		}
	}
	return s
}

func (s pinSettings) noEffect() string {
	return words.List(s.names) + words.Plural(len(s.names), " has", " have") + " no effect"
}
