package report

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExtensionChoosesTheFormat(t *testing.T) {
	d := diagnosisOf(t, savedDiagnosis(t))
	for name, wantStart := range map[string]string{"a.json": `{"format":1`, "a.HTML": "<!DOCTYPE", "a": "The job"} {
		path := filepath.Join(t.TempDir(), name)
		if err := Save(path, d); err != nil {
			t.Fatal(err)
		}
		if text := readFile(t, path); !strings.HasPrefix(text, wantStart) {
			t.Errorf("%s holds %.40q", name, text)
		}
	}
}

func TestLinkIsWrittenThrough(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := errors.Join(Write(target, "old"), os.Symlink(target, link), Write(link, "new")); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(dir)
	if text := readFile(t, target); text != "new" || len(entries) != 2 {
		t.Errorf("the target holds %q, and the directory %v", text, entries)
	}
}

func TestFailureToWriteNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "report")
	if err := Write(path, ""); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}
