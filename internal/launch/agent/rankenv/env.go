// Package rankenv works out the environment of ranks.
//
// It is built in layers, of which a later one wins: the agent's own variables, the launcher's, those that hold only
// on this host, and those that the user has set for the job. Defaults for MPI libraries then fill gaps, and the
// variables that describe the world and the rank come last. Variables that lead to an outer job's launcher are dropped.
//
// The package touches nothing. The agent's own environment is passed in.
package rankenv

import (
	"maps"
	"slices"
	"strings"
)

// This file holds the type of an environment.

// An Env is variables by name.
type Env map[string]string

// Parse returns the Env of entries of the form NAME=VALUE.
func Parse(entries []string) Env {
	env := make(Env, len(entries))
	env.set(entries...)
	return env
}

func (e Env) set(entries ...string) {
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			e[name] = value
		}
	}
}

// Prepend puts an item first in a variable that is a list with colons.
func (e Env) Prepend(name, item string) {
	e[name] = strings.TrimSuffix(item+":"+e[name], ":")
}

// List returns the entries, sorted by name.
func (e Env) List() []string {
	entries := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		entries = append(entries, name+"="+e[name])
	}
	return entries
}
