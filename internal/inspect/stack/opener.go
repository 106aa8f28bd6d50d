package stack

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// This file opens and reads files with a timeout, for the unwinder.

var errHung = errors.New("its file system does not answer")

// isReportable reports whether an error is worth showing to the user. One that only says that a file is missing or
// truncated is not.
func isReportable(err error) bool {
	return errors.Is(err, errHung) || errors.Is(err, syscall.ENOMEM) || isOutOfFiles(err)
}

// An opener opens and reads files, and gives up on those that do not answer, so that the rest of a stack can still be
// read. Each system call that it gives up on keeps a thread, so it suits only a process that will soon be killed.
type opener struct {
	timeout time.Duration // for one call
}

// maxFileTimeout is more than a file system that works needs for a call, even a busy one.
const maxFileTimeout = 2 * time.Second

func newOpener() *opener { return &opener{timeout: maxFileTimeout} }

// try runs a system call that may never return, and returns errHung after the timeout. Once one call has hung, others
// are likely to, so it then shortens the timeout.
func (o *opener) try(call func() error) error {
	const shortTimeout = 250 * time.Millisecond
	done := make(chan error, 1)
	go func() { done <- call() }()
	// The wait is made in steps, so that time in which this process does not run uses up only one of them.
	const steps = 5
	for range steps {
		select {
		case err := <-done:
			return err
		case <-time.After(o.timeout / steps):
		}
	}
	o.timeout = min(o.timeout, shortTimeout)
	return errHung
}

// open opens a regular file. It stays open until the process ends.
func (o *opener) open(path string) (io.ReaderAt, error) {
	file, err := o.openTimed(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// openTimed is open for a file that is to be closed sooner.
func (o *opener) openTimed(path string) (*timedFile, error) {
	var file *os.File
	err := o.try(func() error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() { // Opening a device could have side effects.
			return fs.ErrInvalid
		}
		file, err = os.Open(path)
		return err
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, errno // The path is left out, because one in /proc would mean nothing to the user.
	}
	if err != nil {
		return nil, err
	}
	return &timedFile{opener: o, file: file}, nil
}

// A timedFile is a file whose reads have a timeout. Once one has hung, all later ones fail at once.
type timedFile struct {
	opener *opener
	file   *os.File
	hung   bool
}

func (f *timedFile) close() { _ = f.opener.try(f.file.Close) }

func (f *timedFile) ReadAt(into []byte, offset int64) (total int, err error) {
	const maxChunk = 256 << 10
	// A read that has timed out may still complete later, so it must not be given the caller's buffer.
	buffer := make([]byte, min(len(into), maxChunk))
	for total < len(into) && err == nil && !f.hung {
		part := buffer[:min(len(buffer), len(into)-total)]
		at := offset + int64(total)
		var n int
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
