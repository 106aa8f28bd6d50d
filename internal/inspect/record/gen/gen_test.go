package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(filepath.Join("..", path)); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run go generate ./internal/inspect/record", path)
		}
	}
}

func TestMistakesInTheTablesAreNamed(t *testing.T) {
	barrier := call{"Barrier", plain, "of_all", "comm"}
	layout := func(fields ...field) error { return checkLayout([]structure{{name: "s", fields: fields}}) }
	for want, err := range map[string]error{
		"listed twice":             checkCalls([]call{barrier, barrier}),
		"more than 31 letters":     checkCalls([]call{{strings.Repeat("x", 32), plain, "other", ""}}),
		"more than 12 parameters":  checkCalls([]call{{"X", plain, "other", strings.Repeat("_ ", 13)}}),
		`unknown role "odd"`:       checkCalls([]call{{"X", plain, "odd", ""}}),
		`unknown parameter "cmom"`: checkCalls([]call{{"X", plain, "other", "_ cmom"}}),
		"role c is apart":          checkRoles([]role{{family: collective}, {}, {name: "c", family: collective}}),
		"padding before b":         layout(field{"a", "int32", ""}, field{"b", "int64", ""}),
		"padding at its end":       layout(field{"a", "int64", ""}, field{"b", "int32", ""}),
		`unknown kind "float"`:     layout(field{"a", "float", ""}),
		`unknown kind "byte[n]"`:   layout(field{"a", "byte[n]", ""}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, and should say %q", err, want)
		}
	}
}

// declaredAs has a pattern for each parameter's declaration in MPICH's header.
var declaredAs = map[string]string{
	"comm":          `MPI_Comm|MPI_Win`,
	"file":          `MPI_File`,
	"freed_comm":    `(MPI_Comm|MPI_Win) \*`,
	"closed_file":   `MPI_File \*`,
	"duplicate":     `(MPI_Comm|MPI_Win) \*`,
	"new_comm":      `MPI_Comm \*`,
	"new_file":      `MPI_File \*`,
	"count":         `MPI_Count|MPI_Aint`,
	"type":          `MPI_Datatype`,
	"root_count":    `MPI_Count|MPI_Aint`,
	"root_type":     `MPI_Datatype`,
	"root":          `root`,
	"other_count":   `MPI_Count|MPI_Aint`,
	"peer_counts":   `MPI_Count|MPI_Aint`,
	"member_counts": `MPI_Count|MPI_Aint`,
	"dest":          `dest`,
	"send_tag":      `tag`,
	"source":        `source`,
	"recv_tag":      `tag`,
	"status":        `MPI_Status`,
	"group_tag":     `tag`,
	"group":         `MPI_Group`,
	"errhandler":    `MPI_Errhandler`,
	"request":       `MPI_Request \*`,
	"persistent":    `MPI_Request \*`,
	"request_value": `MPI_Request`,
	"request_count": `count`,
	"requests":      `MPI_Request`,
	"flag":          `flag`,
	"index":         `ind`,
	"outcount":      `outcount`,
	"indices":       `indices`,
}

// A wrapper that passed on too few arguments would corrupt its call.
func TestTableAgreesWithMPICHsHeader(t *testing.T) {
	paths, _ := filepath.Glob("/usr/include/*/mpich/mpi*.h")
	if len(paths) == 0 && os.Getenv("CI") == "" {
		t.Skip("needs Debian's libmpich-dev")
	}
	prototype := regexp.MustCompile(`\nint (MPI_\w+)\((?:void\)|([^)]*))`)
	declared := map[string][]string{}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		for _, match := range prototype.FindAllStringSubmatch(string(text), -1) {
			declared[match[1]] = strings.FieldsFunc(match[2], func(r rune) bool { return r == ',' })
		}
	}
	for _, c := range calls {
		name := "MPI_" + c.name
		if c.forms == largeCount {
			name += "_c"
		}
		ours := c.parameterNames()
		theirs, found := declared[name]
		if !found || len(theirs) != len(ours) {
			t.Errorf("%s takes %q, not %q", name, theirs, ours)
			continue
		}
		for i, parameter := range ours {
			if !regexp.MustCompile(declaredAs[parameter]).MatchString(theirs[i]) {
				t.Errorf("%s: %q is no %s", name, theirs[i], parameter)
			}
		}
	}
}
