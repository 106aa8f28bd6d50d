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

//go:embed c/exchange.c
var exchangeSource []byte

// BuildExchange returns the program of check --mpi, built with an MPI library's compiler.
func BuildExchange(mpicc string) ([]byte, error) {
	parents := []string{os.TempDir(), "/var/tmp", "/dev/shm"}
	roomy := slices.IndexFunc(parents, func(parent string) bool { return RoomIn(parent).Trouble == "" && !RoomIn(parent).IsFull() })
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
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "TMPDIR="+directory), time.Second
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
	names, _ := file.ImportedLibraries() // then it is static
	return cmp.Or(slices.DeleteFunc(names, func(name string) bool { return !stack.IsMPILibrary(name) })...)
}

// ExchangeCommand runs the program that comes on stdin, so that hosts need share no directory.
func ExchangeCommand() []string {
	return []string{"/bin/sh", "-c", `for dir in "${TMPDIR:-/tmp}" /dev/shm "$HOME"; do
		file=$(mktemp "$dir/rankrun-check.XXXXXX" 2>/dev/null) || continue
		chmod +x "$file"
		if [ -x "$file" ] && head -c 1000000 /dev/zero >"$file" 2>/dev/null && cat >"$file"; then exec 3<"$file"; rm "$file"; exec /proc/self/fd/3; fi
		rm "$file"
	done; echo there is no directory from which a program may be run >&2; exit 1`}
}

// ReadExchange turns that program's output into paths between hosts.
func ReadExchange(output string, hosts []facts.Host) (paths []facts.Path) {
	hostOf := map[int]int{}
	for line := range strings.Lines(output) {
		var rank int
		var name string
		if _, err := fmt.Sscanf(line, "host %d %s", &rank, &name); err == nil {
			hostOf[rank] = 1 + slices.IndexFunc(hosts, func(h facts.Host) bool { return h.Hostname == name })
		}
	}
	for line := range strings.Lines(output) {
		p, seconds := facts.Path{Interface: facts.ThroughMPI}, 0.0
		if _, err := fmt.Sscanf(line, "pair %d %d %g %g", &p.From, &p.To, &seconds, &p.Bandwidth); err == nil {
			// MPI_Wtime may follow a clock that is set meanwhile, and JSON has no infinity.
			if sound := seconds >= 0 && seconds < time.Hour.Seconds() && p.Bandwidth >= 0 && !math.IsInf(p.Bandwidth, 0); !sound {
				seconds, p.Bandwidth = 0, 0
			}
			p.Latency = time.Duration(seconds * float64(time.Second))
		} else if _, err := fmt.Sscanf(line, "lost %d %d %t", &p.From, &p.To, &p.OnlyLarge); err == nil {
			p.Trouble = "a message did not arrive whole"
		} else {
			continue
		}
		if p.From, p.To = hostOf[p.From]-1, hostOf[p.To]-1; p.From >= 0 && p.To >= 0 {
			paths = append(paths, p)
		}
	}
	return paths
}
