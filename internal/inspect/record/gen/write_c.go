package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/inspect/pystack"
)

// This file writes the generated C headers.

func newHeader(doc string) *output {
	o := new(output)
	o.line("// %s\n", marker)
	o.comment("", doc)
	return o
}

func pageInC() []byte {
	o := newHeader("The page that a rank shares with its agent. Its source is gen/page.go.")
	o.line("\nenum {")
	for _, c := range constants {
		o.line("\t%s = %d, // %s", strings.ToUpper(c.name), c.value, c.doc)
	}
	o.line("};")
	for _, e := range enumerations {
		o.line("\n// %s\nenum %s {", e.doc, e.name)
		for i, value := range e.values {
			o.line("\t%s = %d,", strings.ToUpper(value), e.first+i)
		}
		o.line("};")
	}
	for _, s := range structures {
		if s.goOnly {
			continue
		}
		o.line("")
		o.comment("", s.doc)
		o.line("struct %s {", s.name)
		for _, f := range s.fields {
			o.comment("\t", f.doc)
			o.line("\t%s;", f.inC())
		}
		o.line("};")
	}
	return o.bytes()
}

// inC returns the declaration of a field. An enumeration is an integer there, since C does not fix an enum's width.
func (f field) inC() string {
	kind, length := f.split()
	switch {
	case slices.ContainsFunc(structures, func(s structure) bool { return s.name == kind }):
		kind = "struct " + kind
	case slices.ContainsFunc(enumerations, func(e enumeration) bool { return e.name == kind }):
		kind = "uint32_t"
	case kind == "byte":
		kind = "char"
	default:
		kind += "_t"
	}
	if length == "" {
		return kind + " " + f.name
	}
	return fmt.Sprintf("%s %s[%s]", kind, f.name, strings.ToUpper(length))
}

func pythonInC() []byte {
	o := newHeader("Where each version of Python keeps the place of a thread. The source is package pystack.")
	o.line("\nenum { PYTHON_POSITION_BITS = %d, PYTHON_CODE_BITS = %d };",
		pystack.SitePositionBits, pystack.SiteCodeBits)
	o.line("static const uint64_t python_multiplier = %#x;", uint64(pystack.SiteMultiplier))
	o.line("\nstatic const struct python_layout {\n\tchar version[8];")
	o.line("\tint links, to_frame[2], code, instruction, file, line_table, " +
		"instruction_is_pointer, name, bytecode, instruction_unit;\n} python_layouts[] = {")
	for _, l := range pystack.SiteLayouts() {
		links := strings.ReplaceAll(strings.Trim(fmt.Sprint(l.ToFrame), "[]"), " ", ", ")
		isPointer := 0
		if l.InstructionIsPointer {
			isPointer = 1
		}
		o.line("\t{\"%d.%d.\", %d, {%s}, %d, %d, %d, %d, %d, %d, %d, %d},",
			l.Version.Major, l.Version.Minor, len(l.ToFrame), links, l.Code, l.Instruction, l.File, l.LineTable,
			isPointer, l.Name, l.Bytecode, l.InstructionUnit)
	}
	o.line("};")
	return o.bytes()
}

func roleInC(name string) string { return "ROLE_" + strings.ToUpper(name) }

func callsInC() []byte {
	o := newHeader("The calls, their roles and their parameters. Their source is gen/calls.go and gen/roles.go.")
	o.line("\nenum role {")
	for _, r := range roles {
		o.line("\t%s, // %s", roleInC(r.name), r.doc)
	}
	o.line("};")
	writeFamilies(o)

	o.line("\n// The cases of a switch over the roles whose handlers run at any time.")
	writeCases(o, "DIRECT_CASES", "in", true)
	o.line("\n// The cases for the roles whose handlers record a call. The default is %s.", defaultHandler)
	writeCases(o, "RECORDED_CASES", "in, t, call", false)

	o.line("\nenum parameter {")
	for _, p := range parameters {
		o.line("\tP_%s, // %s", p.name, p.doc)
	}
	o.line("\tPARAMETER_COUNT\n};")

	o.line("\n// An op is the index of a call in the table.\nenum op {")
	var ops []string
	for _, c := range calls {
		ops = append(ops, "OP_"+c.name)
	}
	o.fill("\t", ", ", ops)
	o.onlyIfStrict(func(c call) { o.line("\tOP_%s,", c.name) })
	o.line("\tOP_COUNT\n};")
	writeSignatures(o)
	return o.bytes()
}

// writeFamilies writes a predicate for each family of roles.
func writeFamilies(o *output) {
	for first := 0; first < len(roles); {
		last := first
		for last+1 < len(roles) && roles[last+1].family == roles[first].family {
			last++
		}
		if family := roles[first].family; family != "" {
			o.line("\nstatic inline int is_%s(enum role role) { return role >= %s && role <= %s; }",
				family, roleInC(roles[first].name), roleInC(roles[last].name))
		}
		first = last + 1
	}
}

// writeCases writes a macro that calls each handler in one place only, so that the compiler inlines the handler.
func writeCases(o *output, macro, arguments string, isDirect bool) {
	var handlers []handler
	for _, r := range roles {
		if r.handler.function != "" && r.handler.isDirect == isDirect && !slices.Contains(handlers, r.handler) {
			handlers = append(handlers, r.handler)
		}
	}
	lines := []string{fmt.Sprintf("#define %s(%s)", macro, arguments)}
	for _, h := range handlers {
		for _, r := range roles {
			if r.handler == h {
				lines = append(lines, fmt.Sprintf("\tcase %s:", roleInC(r.name)))
			}
		}
		lines = append(lines, fmt.Sprintf("\t\treturn %s(%s);", h.function, arguments))
	}
	o.line("%s", strings.Join(lines, " \\\n"))
}

func writeSignatures(o *output) {
	o.line(`
enum { MAX_ARGUMENTS = %d, MAX_NAME_LENGTH = %d };

// A signature describes one call of the table.
struct signature {
	char name[MAX_NAME_LENGTH + 1]; // without "MPI_"
	uint16_t op;
	uint8_t role, arity;
	uint8_t position[PARAMETER_COUNT]; // of each parameter, from 1; 0 if the call does not have it
};

static const struct signature signatures[OP_COUNT] = {`, maxArguments, maxNameLength)
	for _, c := range calls {
		writeSignature(o, c)
	}
	o.onlyIfStrict(func(c call) { writeSignature(o, c) })
	o.line("};")
}

// onlyIfStrict writes something for each call that only the library for --strict wraps.
func (o *output) onlyIfStrict(write func(call)) {
	o.line("#ifdef STRICT")
	for _, c := range strictCalls() {
		write(c)
	}
	o.line("#endif")
}

func writeSignature(o *output, c call) {
	names := c.parameterNames()
	var positions []string
	for i, name := range names {
		// A call may have a name twice, and C allows only one initializer for it.
		if name != ignored && !slices.Contains(names[i+1:], name) {
			positions = append(positions, fmt.Sprintf("[P_%s] = %d", name, i+1))
		}
	}
	start := fmt.Sprintf("\t{%q, OP_%s, %s, %d, {", c.name, c.name, roleInC(c.role), len(names))
	if positions == nil {
		o.line("%s0}},", start)
		return
	}
	o.line("%s", start)
	o.fill("\t\t", ", ", positions)
	o.line("\t}},")
}

func callListInC() []byte {
	o := newHeader("The calls, as a list of macros that the including file defines. Each takes a call's name, its " +
		"arity, and a string with its role and its parameters. CALL_AND_LARGE is for a call that also has " +
		"large-count forms. The source is gen/calls.go.")
	o.line("")
	write := func(c call) {
		macro := "CALL"
		if c.forms == largeCount {
			macro = "CALL_AND_LARGE"
		}
		columns := strings.TrimSpace(c.role + " " + c.parameters)
		o.line("%s(%s, %d, %q)", macro, c.name, len(c.parameterNames()), columns)
	}
	for _, c := range calls {
		write(c)
	}
	o.onlyIfStrict(write)
	return o.bytes()
}
