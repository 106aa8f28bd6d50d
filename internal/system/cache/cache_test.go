package cache

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheUsersOwnDirectoryComesFirst(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", base)
	want := append([]string{filepath.Join(base, "rankrun")}, SpareDirectories()...)
	if got := Directories(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", "")
	if got := Directories(); !slices.Equal(got, want[1:]) {
		t.Errorf("with no home: got %q, want %q", got, want[1:])
	}
}

func TestMakeAcceptsOnlyAPrivateDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.Mkdir("open", 0o700), os.Chmod("open", 0o777), os.Mkdir("own", 0o700),
		os.Symlink("own", "link"), os.WriteFile("file", nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"own": true, "new/deep": true, "open": false, "link": false, "file": false,
	} {
		if got := Make(path); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

func TestWriteReplacesAFileAndLeavesNoPart(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(Write("file", []byte("an old text")), Write("file", []byte("new"))); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("file"); string(got) != "new" {
		t.Errorf("got %q, %v", got, err)
	}
	if err := os.Mkdir("directory", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"directory", "absent/file"} {
		if err := Write(path, nil); err == nil {
			t.Errorf("%s was written", path)
		}
	}
	if parts, _ := filepath.Glob(PartialPrefix + "*"); len(parts) > 0 {
		t.Errorf("%q are left", parts)
	}
}
