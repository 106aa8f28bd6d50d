package proc

import (
	"os"
)

// This file holds the path and the name of this process.

// Self is this program, even after its file was replaced or removed.
const Self = "/proc/self/exe"

// Rename sets the name that ps shows, which is "exe" after a start through Self.
func Rename(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // After a failure the old name stays.
}
