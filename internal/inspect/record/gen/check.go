package main

import (
	"fmt"
	"slices"
	"strings"
)

// This file finds mistakes in the tables, so that they are reported by name and not by a C compiler.

const (
	maxArguments  = 12 // c/wrappers.h and forward in c/invocation.h have a case for each number up to this
	maxNameLength = 31
)

func checkCalls(calls []call) error {
	seen := map[string]bool{}
	for _, c := range calls {
		switch {
		case seen[c.name]:
			return fmt.Errorf("MPI_%s is listed twice", c.name)
		case len(c.name) > maxNameLength:
			return fmt.Errorf("MPI_%s has a name of more than %d letters", c.name, maxNameLength)
		case len(c.parameterNames()) > maxArguments:
			return fmt.Errorf("MPI_%s has more than %d parameters", c.name, maxArguments)
		case !slices.ContainsFunc(roles, func(r role) bool { return r.name == c.role }):
			return fmt.Errorf("MPI_%s has the unknown role %q", c.name, c.role)
		}
		for _, name := range c.parameterNames() {
			if name != ignored && !slices.ContainsFunc(parameters, func(p parameter) bool { return p.name == name }) {
				return fmt.Errorf("MPI_%s has the unknown parameter %q", c.name, name)
			}
		}
		seen[c.name] = true
	}
	return nil
}

func checkRoles(roles []role) error {
	seen := map[family]bool{}
	for i, r := range roles {
		if r.family != "" && seen[r.family] && roles[i-1].family != r.family {
			return fmt.Errorf("the role %s is apart from the rest of the family %s", r.name, r.family)
		}
		seen[r.family] = true
	}
	return nil
}

// An extent is the size and the alignment of a type, in bytes.
type extent struct{ size, alignment int }

// checkLayout refuses a structure that a compiler would have to pad. Without padding, C and Go cannot disagree on
// an offset.
func checkLayout(structures []structure) error {
	extents := map[string]extent{
		"byte": {1, 1}, "uint16": {2, 2}, "int32": {4, 4}, "uint32": {4, 4}, "int64": {8, 8}, "uint64": {8, 8},
	}
	for _, e := range enumerations {
		extents[e.name] = extents["uint32"]
	}
	for _, s := range structures {
		whole := extent{alignment: 1}
		for _, f := range s.fields {
			kind, length := f.split()
			element, known := extents[kind]
			count := elementCount(length)
			if !known || count <= 0 {
				return fmt.Errorf("%s.%s has the unknown kind %q", s.name, f.name, f.kind)
			}
			if whole.size%element.alignment != 0 {
				return fmt.Errorf("%s needs padding before %s", s.name, f.name)
			}
			whole.size += count * element.size
			whole.alignment = max(whole.alignment, element.alignment)
		}
		if whole.size%whole.alignment != 0 {
			return fmt.Errorf("%s needs padding at its end", s.name)
		}
		extents[s.name] = whole
	}
	return nil
}

// split returns the kind of a field's elements, and the name of its length, which is empty unless it is an array.
func (f field) split() (kind, length string) {
	kind, length, _ = strings.Cut(f.kind, "[")
	return kind, strings.TrimSuffix(length, "]")
}

// elementCount returns the number of elements of a field with the named length, or 0 if there is no such constant.
func elementCount(length string) int {
	if length == "" {
		return 1
	}
	for _, c := range constants {
		if c.name == length {
			return c.value
		}
	}
	return 0
}
