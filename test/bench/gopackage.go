package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/test/rig"
)

// This file compares the Go package with the C libraries.

// A loop is one case of the Go package against the C libraries.
type loop struct {
	call         string
	bytes, trips int
}

func (l loop) String() string {
	titles := map[string]string{"pingpong": "ping-pong", "allreduce": "Allreduce"}
	return titles[l.call] + ", " + words.Bytes(int64(l.bytes))
}

// trial takes rankrun's arguments, up to the program's name.
func (l loop) trial(dir string, env []string, job ...string) trial {
	arguments := []string{l.call, strconv.Itoa(l.bytes), strconv.Itoa(l.trips)}
	return trial{
		argv:   slices.Concat([]string{dir + "/rankrun"}, job, arguments),
		env:    env,
		limit:  2 * time.Minute,
		figure: regexp.MustCompile(`^(\d+)`),
	}
}

func loops(trips ...int) (all []loop) {
	for _, call := range []string{"pingpong", "allreduce"} {
		for i, bytes := range []int{8, 64 << 10, 4 << 20} {
			all = append(all, loop{call, bytes, trips[i]})
		}
	}
	return all
}

const goPackageHeading = "| Case | Faster library | Pairs | Go, ns | C, ns | Median ratio | Quartiles | Target | |\n" +
	"|---|---|---|---|---|---|---|---|---|"

// buildLoops puts the programs into dir.
func buildLoops(dir string) error {
	_, err := rig.BuildGo(dir, "test/bench/testdata/loops")
	for _, l := range libraries() {
		if err == nil {
			_, err = l.Compile("test/bench/testdata/loops.c", dir)
		}
	}
	return err
}

// benchGoPackage times the Go package on one host.
func benchGoPackage(_, dir string, budget time.Duration) error {
	fmt.Println("\n" + goPackageHeading)
	for _, l := range loops(10000, 300, 6) {
		if err := l.compareWithFastest("2 ranks", dir, rig.Env(dir), libraries(), budget, "-n", "2"); err != nil {
			return err
		}
	}
	for _, l := range []loop{{"allreduce", 8, 50}, {"allreduce", 64 << 10, 6}} {
		job := []string{"--oversubscribe", "-n", "32"}
		err := l.compareWithFastest("32 ranks on 2 cores", dir, rig.Env(dir), libraries(), budget, job...)
		if err != nil {
			return err
		}
	}
	line, small, large := floors()
	fmt.Printf("\nFloors: a cache line takes %.0f ns from one core to the other; "+
		"one copy of 64 KiB takes %.0f ns, and of 4 MiB %.0f ns.\n", line, small, large)
	return nil
}

// onlyTCP keeps UCX from finding that the lab's hosts share memory.
const onlyTCP = "UCX_TLS=tcp,self"

// onTwoHosts gives each rank a core, since the lab's hosts share them. loops.c may skip MPI_Finalize there.
func onTwoHosts() []string {
	return []string{
		"-mca", "orte_allowed_exit_without_sync", "1", "-H", "node1,node2",
		"sh", "-c", `exec taskset -c $PMI_RANK "$@"`, "sh",
	}
}

// benchGoPackageOverTCP runs inside a lab.
func benchGoPackageOverTCP(dir string, budget time.Duration) error {
	for _, l := range loops(400, 100, 3) {
		env := append(os.Environ(), onlyTCP)
		if err := l.compareWithFastest("TCP", dir, env, libraries(), budget, onTwoHosts()...); err != nil {
			return err
		}
	}
	return nil
}

const tryoutLimit = 15 * time.Second

// compareWithFastest finds the fastest library in two runs of each, and then compares with that.
// The C programs run without the recorder.
func (l loop) compareWithFastest(
	setting, dir string, env []string, peers []rig.Library, budget time.Duration, job ...string,
) error {
	of := func(program string, options ...string) trial {
		return l.trial(dir, env, slices.Concat(options, job, []string{dir + "/" + program})...)
	}
	var fastest, remark string
	best := math.Inf(1)
	for _, peer := range peers {
		tryout := of("loops-c-"+peer.Name, "--no-record")
		tryout.limit = tryoutLimit
		for range 2 {
			took, err := tryout.run(func(int) {})
			if errors.Is(err, errStuck) { // MPICH never yields the CPU, and takes minutes if it shares one.
				remark += fmt.Sprintf("; %s took over %v", peer.Name, tryoutLimit)
				break
			} else if err != nil {
				return err
			}
			if took < best {
				fastest, best = peer.Name, took
			}
		}
	}
	s, err := compare(of("loops"), of("loops-c-"+fastest, "--no-record"), budget/2)
	if err == nil {
		s.print(l.String()+", "+setting, fastest+remark, 1)
	}
	return err
}

// floors returns lower bounds for any library, in nanoseconds: to pass a word between two threads, and to copy 64 KiB
// and 4 MiB on one core.
func floors() (line, small, large float64) {
	const trips = 200_000
	var words [2]struct {
		atomic.Int64
		_ [120]byte
	}
	pass := func(own int) {
		for i := int64(1); i <= trips; i++ {
			if own == 0 {
				words[0].Store(i)
			}
			for words[1-own].Load() != i {
				continue
			}
			if own == 1 {
				words[1].Store(i)
			}
		}
	}
	began := time.Now()
	go pass(1)
	pass(0)
	line = float64(time.Since(began)) / trips / 2
	copying := func(size int) float64 {
		const piece = 64 << 10 // Go would copy megabytes at once past the caches, which is slower.
		from, to := bytes.Repeat([]byte{1}, size), make([]byte, size)
		var times []float64
		for range 101 {
			began := time.Now()
			for at := 0; at < size; at += piece {
				copy(to[at:at+piece], from[at:])
			}
			times = append(times, float64(time.Since(began)))
		}
		return quantile(times, 0.5)
	}
	return line, copying(64 << 10), copying(4 << 20)
}
