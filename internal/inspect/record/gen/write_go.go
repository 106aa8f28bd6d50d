package main

import (
	"cmp"
	"fmt"
	"strings"
)

// This file writes the generated Go files. They are formatted afterwards.

// camelCase turns a name of the C into one of the Go.
func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

func newGoFile() *output {
	o := new(output)
	o.line("// %s\n\npackage record\n", marker)
	return o
}

func pageInGo() []byte {
	o := newGoFile()
	o.line("// This file holds the layout of the page. Its source is gen/page.go.\n\nconst (")
	for _, c := range constants {
		o.line("%s = %d // %s", camelCase(c.name), c.value, c.doc)
	}
	o.line(")")
	for _, e := range enumerations {
		o.line("\n// %s\ntype %s uint32\n\nconst (", e.doc, camelCase(e.name))
		for i, value := range e.values {
			o.line("%s %s = %d", camelCase(value), camelCase(e.name), e.first+i)
		}
		o.line(")")
	}
	for _, s := range structures {
		o.line("")
		o.comment("", s.doc)
		o.line("type %s struct {", cmp.Or(s.goName, camelCase(s.name)))
		for _, f := range s.fields {
			o.comment("\t", f.doc)
			o.line("%s", f.inGo())
		}
		o.line("}")
	}
	return o.bytes()
}

// inGo returns the declaration of a field.
func (f field) inGo() string {
	name := camelCase(f.name)
	if f.name == "padding" {
		name = "_"
	}
	kind, length := f.split()
	if length == "" {
		return name + " " + camelCase(kind)
	}
	return fmt.Sprintf("%s [%s]%s", name, camelCase(length), camelCase(kind))
}

func roleInGo(name string) string { return camelCase("role_" + name) }

func callsInGo() []byte {
	o := newGoFile()
	o.line("// This file holds the tables of roles and calls. Their source is gen/roles.go and gen/calls.go.\n")
	o.line("import %q\n", "github.com/rankrun/rankrun/internal/model/evidence")
	o.line("const (")
	for i, r := range roles {
		o.line("%s role = %d // %s", roleInGo(r.name), i, r.doc)
	}
	o.line(")\n\n// meanings says what the calls of each role mean to a diagnosis.\nvar meanings = [...]meaning{")
	for _, r := range roles {
		o.line("%s: {", roleInGo(r.name))
		o.line("wait: evidence.%s, send: evidence.%s, receive: evidence.%s,",
			cmp.Or(r.wait, "ForAll"), cmp.Or(r.send, "Send"), cmp.Or(r.receive, "Receive"))
		o.line("atRoot: evidence.%s, atOthers: evidence.%s, needsData: %t,\n},",
			cmp.Or(r.atRoot, "OfSome"), cmp.Or(r.atOthers, "OfSome"), r.needsData)
	}
	o.line("}\n\n// signatures describes each call, by its op.\nvar signatures = [...]signature{")
	for _, c := range calls {
		fields := fmt.Sprintf("name: %q, role: %s", "MPI_"+c.name, roleInGo(c.role))
		if c.has("count") {
			fields += ", hasCount: true"
		}
		if c.has("request") || c.has("persistent") {
			fields += ", returnsRequest: true"
		}
		o.line("{%s},", fields)
	}
	o.line("}")
	return o.bytes()
}
