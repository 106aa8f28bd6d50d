// Package textfile reads the small files that users type.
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
		return "", fmt.Errorf("the %s %s is larger than the limit of %d MiB; check that it is the right file", what, path, limit>>20)
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n"), nil
}

func read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
}
