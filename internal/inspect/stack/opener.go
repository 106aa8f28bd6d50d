package stack

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

var errHung = errors.New("its file system does not answer")

// isHindrance reports whether an error says more than that a file is not there, or not whole.
func isHindrance(err error) bool {
	return errors.Is(err, errHung) || errors.Is(err, syscall.ENOMEM) || isOutOfFiles(err)
}

// An opener opens and reads files, and gives up on those that do not answer. The rest of a stack can then still be had.
// A thread stays behind in each call that it gives up on, so it is only for a process that will be killed.
type opener struct {
	patience time.Duration // for one call
}

// longestPatience is more than a file system that works needs for a call, even a busy one.
const longestPatience = 2 * time.Second

func newOpener() *opener { return &opener{patience: longestPatience} }

// try runs a call that may never return. Once one has not, others are likely to hang too, and get less time.
func (o *opener) try(call func() error) error {
	const shortPatience = 250 * time.Millisecond
	done := make(chan error, 1)
	go func() { done <- call() }()
	// The time is counted in steps, so that little of it is lost while this process is not run.
	const steps = 5
	for range steps {
		select {
		case err := <-done:
			return err
		case <-time.After(o.patience / steps):
		}
	}
	o.patience = min(o.patience, shortPatience)
	return errHung
}

// open opens a regular file. It stays open until the process ends.
func (o *opener) open(path string) (io.ReaderAt, error) {
	var file *os.File
	err := o.try(func() error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() { // opening a device may have effects
			return fs.ErrInvalid
		}
		file, err = os.Open(path)
		return err
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, errno // the path is one in /proc, which would mean nothing to the user
	}
	if err != nil {
		return nil, err
	}
	return &timedFile{opener: o, file: file}, nil
}

// A timedFile is a file whose reads fail from the first one on that has hung.
type timedFile struct {
	opener *opener
	file   *os.File
	hung   bool
}

func (f *timedFile) ReadAt(into []byte, offset int64) (total int, err error) {
	const mostAtOnce = 256 << 10
	buffer := make([]byte, min(len(into), mostAtOnce)) // a read that is given up may still fill it
	for total < len(into) && err == nil && !f.hung {
		part, at, n := buffer[:min(len(buffer), len(into)-total)], offset+int64(total), 0
		err = f.opener.try(func() (err error) {
			n, err = f.file.ReadAt(part, at)
			return err
		})
		f.hung = errors.Is(err, errHung)
		if !f.hung {
			total += copy(into[total:], part[:n])
		}
	}
	if f.hung {
		return total, errHung
	}
	return total, err
}
