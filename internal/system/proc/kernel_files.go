package proc

import (
	"io/fs"
	"os"
	"syscall"
)

// This file reads the small files of /proc and /sys cheaply.

// KernelFiles is the root directory, for the small files of /sys and /proc. It
// reads one in a third of the system calls that package os takes.
type KernelFiles struct{}

// Open implements fs.FS.
func (KernelFiles) Open(name string) (fs.File, error) { return os.DirFS("/").Open(name) }

// ReadFile implements fs.ReadFileFS.
func (KernelFiles) ReadFile(name string) (data []byte, err error) {
	fd, err := syscall.Open("/"+name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	var buffer [4096]byte
	for {
		n, err := syscall.Read(fd, buffer[:])
		if n <= 0 {
			return data, err
		}
		data = append(data, buffer[:n]...)
	}
}
