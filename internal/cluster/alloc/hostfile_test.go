package alloc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

func TestAFileFromWindowsIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte("\ufeffa slots=2\r\nb\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	list, err := ReadHostFile(path, hostlist.Hydra)
	if err != nil {
		t.Fatal(err)
	}
	if list.Source != "the host file "+path || list.Style != hostlist.Hydra || len(list.Entries) != 2 {
		t.Fatalf("got %+v", list)
	}
	if a, b := list.Entries[0], list.Entries[1]; a.Name != "a" || a.Slots != 2 || b.Name != "b" {
		t.Errorf("got %+v", list.Entries)
	}
}

func TestAMissingFileIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	_, err := ReadHostFile(path, hostlist.Hydra)
	if err == nil || !strings.Contains(err.Error(), "cannot read the host file "+path) {
		t.Errorf("got %v", err)
	}
}
