package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file measures what the explanation of a failure adds to a job, and what the records of ended jobs cost.

func benchFailures(rankrun, dir string, budget time.Duration) error {
	const target = 2000 // ms
	crash, err := rig.Libraries()[0].Compile("examples/crash.c", dir, "-O0")
	if err != nil {
		return err
	}
	fmt.Println("\n| Case | Pairs | The crash, ms | A job that succeeds, ms | Median difference | Target | |\n" +
		"|---|---|---|---|---|---|---|")
	hello, err := rig.Libraries()[0].Compile("examples/hello.c", dir)
	if err != nil {
		return err
	}
	for _, ranks := range []int{2, 32} {
		// The pipe's status is that of grep, so a run counts only if the crash's line has been named.
		job := func(program, output string) trial {
			const script = `"$0" --oversubscribe -n "$1" "$2" 2>&1 | grep -c "$3"`
			return trial{argv: []string{"sh", "-c", script, rankrun, strconv.Itoa(ranks), program, output},
				env: rig.Env(dir)}
		}
		s, err := compare(job(crash, "crash.c:[0-9]*, in update_boundary"), job(hello, "."), budget)
		if err != nil {
			return err
		}
		var added []float64
		for i := range s.ours {
			added = append(added, s.ours[i]-s.theirs[i])
		}
		median := quantile(added, 0.5)
		fmt.Printf("| a crash, %d ranks | %d | %.0f | %.0f | %.0f | %d | %s |\n", ranks, len(added),
			quantile(s.ours, 0.5), quantile(s.theirs, 0.5), median, target, metOrMissed(median <= target))
	}
	return benchEndedRecords(rankrun, dir, budget)
}

// benchEndedRecords compares jobs that share one directory of records with jobs that cannot keep any.
func benchEndedRecords(rankrun, dir string, budget time.Duration) error {
	columns := strings.NewReplacer("Peer, ms", "Without, ms", "rankrun, ms", "With records, ms", "Peer", "Program")
	fmt.Println("\n" + columns.Replace(heading))
	jobs := func(state string) trial {
		const script = `seq 1000 | xargs -P 1000 -n 1 "$0" -q --bind-to none -n 1 true`
		env := append(rig.Env(dir), "XDG_STATE_HOME="+state)
		return trial{argv: []string{"sh", "-c", script, rankrun}, env: env, limit: 5 * time.Minute}
	}
	s, err := compare(jobs(dir+"/state"), jobs("/proc/unwritable"), budget)
	if err == nil {
		s.print("1,000 jobs at once", "`true`", 1.1)
	}
	return err
}
