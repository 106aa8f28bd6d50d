package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/system/cache"
)

// fakeCompiler makes a shell script the only compiler on PATH.
func fakeCompiler(t *testing.T, script string) {
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "cc"), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", directory)
}

const buildsSomething = `test -f c/recorder.c && printf '\177ELF and so on' >built`

func obtain(t *testing.T, cacheDirectories ...string) Library {
	t.Helper()
	l, err := VariantFor(false).Obtain(t.Context(), cacheDirectories)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestObtainUsesACachedBuildUnlessItIsDamaged(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "cache")
	fakeCompiler(t, buildsSomething)
	built := obtain(t, directory)
	if filepath.Dir(built.Path) != directory {
		t.Fatalf("it is kept at %q", built.Path)
	}
	fakeCompiler(t, "exit 1")
	if again := obtain(t, directory); string(again.Image) != string(built.Image) {
		t.Errorf("the cache gave %q", again.Image)
	}
	if err := os.Truncate(built.Path, 8); err != nil {
		t.Fatal(err)
	}
	if l, err := VariantFor(false).Obtain(t.Context(), []string{directory}); err == nil {
		t.Errorf("a file that is cut short gave %q", l.Image)
	}
}

func TestObtainSaysWhyItCannotBuild(t *testing.T) {
	for script, want := range map[string]string{
		"echo no licence >&2; echo more; exit 1": "could not build it: no licence",
		"echo text >built":                       "has built no library",
	} {
		fakeCompiler(t, script)
		if _, err := VariantFor(false).Obtain(t.Context(), nil); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("the error is %v, not %q", err, want)
		}
	}
	t.Setenv("PATH", t.TempDir())
	if err := Build(t.TempDir()); err == nil || !strings.Contains(err.Error(), "no C compiler") {
		t.Errorf("without a compiler, the error is %v", err)
	}
}

func TestLeftoversAreRemovedUnlessABuildIsUnderWay(t *testing.T) {
	directory := t.TempDir()
	for _, name := range []string{cache.PartialPrefix + "1", "other"} {
		if err := os.WriteFile(filepath.Join(directory, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	unlock, err := lockBuilds(directory)
	if err != nil {
		t.Fatal(err)
	}
	removeLeftovers(directory)
	if entries, _ := os.ReadDir(directory); len(entries) != 3 {
		t.Errorf("during a build, it has left %v", entries)
	}
	unlock()
	removeLeftovers(directory)
	if entries, _ := os.ReadDir(directory); len(entries) != 1 || entries[0].Name() != "other" {
		t.Errorf("after the build, it has left %v", entries)
	}
}

func TestInstallFindsSomewhereToLoadFrom(t *testing.T) {
	const image = "an image"
	install := func(path string, directory string) string {
		l := Library{Path: path, Image: []byte(image)}
		installed, err := l.Install(func() string { return directory })
		if text, _ := os.ReadFile(installed); err != nil || string(text) != image {
			t.Fatalf("%q holds %q: %v", installed, text, err)
		}
		return installed
	}
	directory := t.TempDir()
	copied := install(filepath.Join(directory, "absent"), directory)
	if filepath.Dir(copied) != directory {
		t.Errorf("it is not copied into the directory, but to %s", copied)
	}
	if path := install(copied, t.TempDir()); path != copied {
		t.Errorf("a file that can be loaded is copied to %s", path)
	}
	if path := install("", filepath.Join(directory, "absent")); !strings.HasPrefix(path, "/proc/") {
		t.Errorf("without a directory, it is at %s", path)
	}
}

func TestPreload(t *testing.T) {
	const ours = "/b/rankrun-recorder.so"
	for _, c := range []struct{ userValue, path, want string }{
		{"", ours, ours},
		{"a.so b.so", ours, "a.so b.so:" + ours},
		{"a.so", "", "a.so"},
		{"a.so:/a/rankrun-recorder-1.so", ours, "a.so:" + ours},
		{"/a/rankrun-recorder.so", "", ""},
	} {
		if got := Preload(c.userValue, c.path); got != c.want {
			t.Errorf("%q and %q gave %q", c.userValue, c.path, got)
		}
	}
}
