package cmdline

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

func parseAll(args []string, process Process) (*Options, error) {
	o, err := Parse(args, process)
	if err != nil {
		return nil, err
	}
	return o, o.ReadAppFile()
}

func specToRun(o *Options) (*job.Spec, error) {
	if err := o.RequireProgram(); err != nil {
		return nil, err
	}
	return o.Spec()
}

func mustParse(t *testing.T, line string, env ...string) *Options {
	t.Helper()
	o, err := parseAll(strings.Fields(line), Process{Env: env, Dir: "/here"})
	if err != nil {
		t.Fatalf("%s %s: %v", env, line, err)
	}
	return o
}

// specOf reads a command line in surroundings that hold only env.
func specOf(args []string, env ...string) (*job.Spec, error) {
	c, err := parseAll(args, Process{Env: env, Dir: "/here"})
	if err != nil {
		return nil, err
	}
	return specToRun(c)
}

func mustSpec(t *testing.T, line string, env ...string) *job.Spec {
	t.Helper()
	spec, err := specOf(strings.Fields(line), env...)
	if err != nil {
		t.Fatalf("%s %s: %v", env, line, err)
	}
	return spec
}

func expectError(t *testing.T, want, line string, env ...string) {
	t.Helper()
	if _, err := specOf(strings.Fields(line), env...); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s %s: got %v, want %q", env, line, err, want)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %s\nwant %s", what, show(reflect.ValueOf(got)), show(reflect.ValueOf(want)))
	}
}

// show leaves out what is zero. Unlike %v it follows pointers, and unlike JSON it takes functions.
func show(v reflect.Value) string {
	var parts []string
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return show(v.Elem())
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() {
				parts = append(parts, field.Name+":"+show(value))
			}
		}
	case v.Kind() == reflect.Slice && !v.IsNil():
		for _, item := range v.Seq2() {
			parts = append(parts, show(item))
		}
	default:
		return fmt.Sprintf("%#v", v)
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// inDirectory moves the test to a new directory that holds the files, and returns its path.
func inDirectory(t *testing.T, files map[string]string) string {
	t.Helper()
	directory := t.TempDir()
	t.Chdir(directory)
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

func hostList(source string, style hostlist.Style, name string, slots int) *hostlist.List {
	return &hostlist.List{
		Source: source, Style: style, Entries: []hostlist.Entry{{Host: hostlist.Host{Name: name}, Slots: slots}},
	}
}
