// Package textfile reads the small files that users type, such as host files. It accepts them as any editor saves them:
// with or without a byte order mark, in UTF-8 or UTF-16, and with any line ending.
//
// It touches only the file that it is given. It has no timeout, so see package hung for a file system that may hang.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes that Read accepts.
const MaxSize = 64 << 20

// Read returns a file's text as UTF-8, with "\n" ending its lines. what names
// the kind of file in errors.
func Read(what, path string) (string, error) { return ReadUpTo(what, path, MaxSize) }

// ReadUpTo is Read with another limit.
func ReadUpTo(what, path string, limit int) (string, error) {
	data, err := read(path, limit)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the %s %s: %w", what, path, err)
	case len(data) > limit:
		return "", fmt.Errorf("the %s %s is larger than the limit of %d MiB; check that it is the right file",
			what, path, limit>>20)
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n"), nil
}

// read returns at most one byte more than limit, which tells the caller that the file is too large.
func read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Without a byte order mark the bytes pass unchanged, since a path in the file need not be UTF-8.
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	return io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
}
