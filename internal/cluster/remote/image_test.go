package remote

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// That such a copy runs, and is the same build, is shown by TestLoginSendsTheBinaryAndLeavesNoFile.
func TestLoadedPartLeavesOutTheRest(t *testing.T) {
	program, err := os.ReadFile(proc.Self)
	if err != nil {
		t.Fatal(err)
	}
	const notLoaded = "debug information\x01\x02"
	part, size, err := loadedPart(bytes.NewReader(append(program, strings.Repeat(notLoaded, 2)...)))
	if err != nil {
		t.Fatal(err)
	}
	sent, err := io.ReadAll(part)
	const headerSize = 64
	if err != nil || int64(len(sent)) != size || size > int64(len(program)) || size < int64(len(program))/2 ||
		!bytes.Equal(sent[headerSize:], program[headerSize:size]) {
		t.Errorf("of %d bytes, %d are announced and %d sent: %v", len(program), size, len(sent), err)
	}
	if _, _, err := loadedPart(bytes.NewReader(program[:100])); err == nil {
		t.Error("a program that is cut short was taken")
	}
}

func TestThisProgramHasABuild(t *testing.T) {
	if len(Build()) != 16 {
		t.Errorf("it is %q", Build())
	}
}
