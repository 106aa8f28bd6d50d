package stack

import (
	"errors"
	"fmt"
	"io"
)

// This file reads the files of a container without keeping them open. An open file keeps the image from being
// unmounted, so the runtime would wait at the rank's end, and then complain.

// A container is the file system that some process sees.
type container struct {
	files *opener
	pid   int
}

func (c *container) open(path string) (io.ReaderAt, error) {
	file := &containerFile{container: c, path: path}
	if _, err := file.ReadAt(nil, 0); err != nil {
		return nil, err
	}
	return file, nil
}

// A containerFile is opened anew for each read. Once one has hung, all later ones fail at once.
type containerFile struct {
	*container
	path string
	hung bool
}

func (f *containerFile) ReadAt(into []byte, offset int64) (n int, err error) {
	if f.hung {
		return 0, errHung
	}
	defer func() { f.hung = errors.Is(err, errHung) }()
	file, err := f.files.openTimed(fmt.Sprintf("/proc/%d/root%s", f.pid, f.path))
	if err != nil {
		return 0, err
	}
	defer file.close()
	return file.ReadAt(into, offset)
}
