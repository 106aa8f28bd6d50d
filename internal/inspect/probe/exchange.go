package probe

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	_ "embed" // for go:embed
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file builds c/exchange.c, the MPI program with which check --mpi tests the paths between hosts, and reads its
// output.

//go:embed c/exchange.c
var exchangeSource []byte

// BuildExchange returns the program of check --mpi, built with an MPI library's compiler.
func BuildExchange(mpicc string) ([]byte, error) {
	parents := []string{os.TempDir(), "/var/tmp", "/dev/shm"}
	roomy := slices.IndexFunc(parents, func(parent string) bool {
		room := RoomIn(parent)
		return room.Trouble == "" && !room.IsFull()
	})
	directory, err := os.MkdirTemp(parents[max(0, roomy)], "rankrun-check")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	if err := os.WriteFile(directory+"/exchange.c", exchangeSource, 0o600); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, mpicc, "-std=gnu99", "-o", directory+"/exchange", directory+"/exchange.c")
	cmd.Env = append(os.Environ(), "TMPDIR="+directory)
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%.1000s", err, bytes.TrimSpace(output))
	}
	return os.ReadFile(directory + "/exchange")
}

// LinkedMPI returns the name of the MPI library that a program asks for, or "".
func LinkedMPI(program []byte) string {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return ""
	}
	names, _ := file.ImportedLibraries() // A static program has none.
	return cmp.Or(slices.DeleteFunc(names, func(name string) bool { return !stack.IsMPILibrary(name) })...)
}

// ExchangeCommand returns a command that runs the program which comes on its stdin, so that hosts need not share a
// directory. It uses the first directory that allows programs to run and has room.
func ExchangeCommand() []string {
	return []string{"/bin/sh", "-c", `for dir in "${TMPDIR:-/tmp}" /dev/shm "$HOME"; do
		file=$(mktemp "$dir/rankrun-check.XXXXXX" 2>/dev/null) || continue
		chmod +x "$file"
		if [ -x "$file" ] && head -c 1000000 /dev/zero >"$file" 2>/dev/null && cat >"$file"; then
			exec 3<"$file"; rm "$file"; exec /proc/self/fd/3
		fi
		rm "$file"
	done; echo there is no directory from which a program may be run >&2; exit 1`}
}

// ReadExchange turns the program's output into paths between hosts. It leaves out ranks on hosts that it does not know.
func ReadExchange(output string, hosts []facts.Host) (paths []facts.Path) {
	hostOf := map[int]int{} // by rank
	for line := range strings.Lines(output) {
		var rank int
		var name string
		if _, err := fmt.Sscanf(line, "host %d %s", &rank, &name); err == nil {
			hostOf[rank] = slices.IndexFunc(hosts, func(h facts.Host) bool { return h.Hostname == name })
		}
	}
	for line := range strings.Lines(output) {
		p, isPath := parseRankPath(line)
		from, hasFrom := hostOf[p.From]
		to, hasTo := hostOf[p.To]
		if isPath && hasFrom && hasTo && from >= 0 && to >= 0 {
			p.From, p.To = from, to
			paths = append(paths, p)
		}
	}
	return paths
}

// parseRankPath reads a line about a pair of ranks. The result's From and To are ranks, and not yet hosts.
func parseRankPath(line string) (p facts.Path, ok bool) {
	p.Interface = facts.ThroughMPI
	if _, err := fmt.Sscanf(line, "lost %d %d %t", &p.From, &p.To, &p.OnlyLarge); err == nil {
		p.Trouble = "a message did not arrive whole"
		return p, true
	}
	var seconds, bandwidth float64
	if _, err := fmt.Sscanf(line, "pair %d %d %g %g", &p.From, &p.To, &seconds, &bandwidth); err != nil {
		return p, false
	}
	// Absurd figures are dropped. MPI_Wtime may follow a clock that is set meanwhile, and JSON has no infinity.
	if seconds >= 0 && seconds < time.Hour.Seconds() && bandwidth >= 0 && !math.IsInf(bandwidth, 0) {
		p.Latency = time.Duration(seconds * float64(time.Second))
		p.Bandwidth = bandwidth
	}
	return p, true
}
