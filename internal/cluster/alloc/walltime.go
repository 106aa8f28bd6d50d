package alloc

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// This file finds out how long a batch job may run, and has run, so that the end of its wall time can be told from a
// cancellation.

// A WallTime is those two. Limit is 0 if there is none.
type WallTime struct{ Limit, Used time.Duration }

// WallTime asks about the job that this process is in. It may wait for the scheduler for several seconds.
func (s *Scheduler) WallTime(env Env) (t WallTime, isKnown bool) {
	if s.wallTime == nil {
		return t, false
	}
	return s.wallTime(env, s.jobID(env))
}

// slurmWallTime asks twice, because the signal with which Slurm ends the job may reach the command too.
func slurmWallTime(_ Env, id string) (t WallTime, ok bool) {
	for tries := 0; tries < 2 && !ok; tries++ {
		// The launcher's reaper may take the command's status, so its output alone counts.
		output, _ := query("squeue", "--noheader", "--states=all", "--format=%l %M", "--jobs="+id)
		t, ok = parseSlurmWallTime(output)
	}
	return t, ok
}

// parseSlurmWallTime reads a line such as "1-00:00:00 5:03", whose first word may be UNLIMITED.
func parseSlurmWallTime(output string) (t WallTime, ok bool) {
	for line := range strings.Lines(output) { // A site's wrapper around squeue may print further lines.
		if fields := strings.Fields(line); len(fields) == 2 {
			limit, hasLimit := parseSlurmDuration(fields[0])
			if used, ok := parseSlurmDuration(fields[1]); ok && (hasLimit || fields[0] == "UNLIMITED") {
				return WallTime{Limit: limit, Used: used}, true
			}
		}
	}
	return t, false
}

// parseSlurmDuration reads [days-][hours:]minutes:seconds.
func parseSlurmDuration(text string) (d time.Duration, ok bool) {
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r == ':' })
	if len(parts) < 2 || len(parts) > len(units) {
		return 0, false
	}
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 16)
		if err != nil {
			return 0, false
		}
		d += time.Duration(n) * units[len(units)-len(parts)+i]
	}
	return d, true
}

// torqueWallTime takes the node file's age for the job's, since Torque writes that file when the job starts. OpenPBS
// sets no PBS_WALLTIME.
func torqueWallTime(env Env, _ string) (WallTime, bool) {
	seconds, errLimit := strconv.ParseUint(env("PBS_WALLTIME"), 10, 32)
	nodeFile, errStat := os.Stat(env("PBS_NODEFILE"))
	if errLimit != nil || errStat != nil {
		return WallTime{}, false
	}
	return WallTime{Limit: time.Duration(seconds) * time.Second, Used: time.Since(nodeFile.ModTime())}, true
}
