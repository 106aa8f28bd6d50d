package remote

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

const (
	copyName     = "rankrun-copy"
	parcelPrefix = ".rankrun-start-"
)

// A parcel is a private directory that other hosts may see, for as long as they start. Its files are made on first use.
type parcel struct {
	dir          string
	key, program func() (path string, err error)
}

func newParcel(parent string, way msg.LaunchMethod) *parcel {
	timeout := way.Timeout
	if parent != way.Directories[len(way.Directories)-1] { // there is another to try
		timeout = min(timeout/4, 5*time.Second)
	}
	p := &parcel{}
	makeDir := sync.OnceValue(func() (err error) {
		hung.Finishes(time.Second, func() { removeOldParcels(parent) })
		p.dir, err = hung.Within(timeout, parent, func() (string, error) { return os.MkdirTemp(parent, parcelPrefix) })
		return err
	})
	file := func(name string, mode os.FileMode, content func() ([]byte, error)) func() (string, error) {
		return sync.OnceValues(func() (string, error) {
			data, err := content()
			if err == nil {
				err = makeDir()
			}
			if err == nil {
				err = os.WriteFile(filepath.Join(p.dir, name), data, mode)
			}
			if err != nil {
				return "", fmt.Errorf("cannot leave a file for it in %s: %w", parent, err)
			}
			return filepath.Join(p.dir, name), nil
		})
	}
	p.key = file("key", 0o600, func() ([]byte, error) { return []byte(keyText(way)), nil })
	p.program = file(copyName, 0o700, func() ([]byte, error) { return os.ReadFile(proc.Self) })
	return p
}

func keyText(way msg.LaunchMethod) string { return hex.EncodeToString(way.Listen.Key) }

func (p *parcel) remove() {
	if p.dir != "" {
		os.RemoveAll(p.dir)
	}
}

// removeOldParcels removes those of jobs that were killed while they started. Only age can tell, for they may have run on any host.
func removeOldParcels(parent string) {
	entries, _ := os.ReadDir(parent) // what was read is still there
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), parcelPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}
