package textfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func save(t *testing.T, data string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSavedFormsReadAlike(t *testing.T) {
	for name, data := range map[string]string{
		"plain":      "é\nb\n",
		"CRLF":       "é\r\nb\r\n",
		"CR":         "é\rb\r",
		"mixed ends": "é\r\nb\n",
		"BOM":        "\xef\xbb\xbfé\nb\n",
		"UTF-16LE":   "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00",
		"UTF-16BE":   "\xfe\xff\x00\xe9\x00\n\x00b\x00\n",
	} {
		if text, err := Read("host file", save(t, data)); text != "é\nb\n" || err != nil {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}
}

// A path in an app file need not be UTF-8, and must reach the kernel as it is.
func TestOtherBytesAreKept(t *testing.T) {
	for _, data := range []string{"", "a", "./caf\xe9\n"} {
		if text, err := Read("app file", save(t, data)); text != data || err != nil {
			t.Errorf("%q: got %q, %v", data, text, err)
		}
	}
}

func TestErrorsNameTheFileOnce(t *testing.T) {
	directory, huge := t.TempDir(), save(t, "")
	if err := os.Truncate(huge, MaxSize+1); err != nil {
		t.Fatal(err)
	}
	for path, cause := range map[string]string{
		directory + "/absent": "no such file", directory: "is a directory", huge: "limit of 64 MiB",
	} {
		_, err := Read("host file", path)
		text := fmt.Sprint(err)
		if strings.Count(text, path) != 1 || !strings.Contains(text, "host file") || !strings.Contains(text, cause) {
			t.Errorf("%s: got %v, want %q", path, err, cause)
		}
	}
	if _, err := Read("host file", directory+"/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v hides its cause", err)
	}
}
