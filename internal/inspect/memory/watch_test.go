package memory

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A host has 8 GiB, and two ranks whose pids are 100 and 101. Their cgroup's parent has a limit of 1 GiB.
type host struct {
	fstest.MapFS
	version int // of its cgroups; 0 if it has none
}

func (h host) write(name, text string) { h.MapFS[name] = &fstest.MapFile{Data: []byte(text)} }

// set takes sizes in MiB. The second rank holds all the anonymous memory.
func (h host) set(anonymous, cache, kills int) host {
	h.write("proc/meminfo", fmt.Sprintf("MemTotal: %d kB\nMemAvailable: %d kB\n", 8<<20, (8<<10-anonymous)<<10))
	h.write("proc/100/status", "RssAnon:\t1024 kB\nRssShmem:\t0 kB\n")
	h.write("proc/101/status", fmt.Sprintf("RssAnon:\t%d kB\nRssShmem:\t0 kB\n", anonymous<<10))
	h.write("proc/vmstat", fmt.Sprintln("oom_kill", kills))
	switch all := fmt.Sprintln((anonymous + cache) << 20); h.version {
	case 1:
		const job = "sys/fs/cgroup/memory/job/"
		h.write("proc/self/cgroup", "4:memory:/job/step\n0::/other\n")
		h.write(job+"memory.limit_in_bytes", fmt.Sprintln(gibibyte))
		h.write(job+"memory.usage_in_bytes", all)
		h.write(job+"memory.stat", fmt.Sprintf("total_cache %d\ntotal_rss %d\ntotal_shmem 0\n", cache<<20,
			anonymous<<20))
		h.write(job+"step/memory.limit_in_bytes", "9223372036854771712\n")
		h.write(job+"step/memory.oom_control", fmt.Sprintf("oom_kill_disable 0\nunder_oom 0\noom_kill %d\n", kills))
	case 2:
		const job = "sys/fs/cgroup/job/"
		h.write("proc/self/cgroup", "0::/job/step\n")
		h.write(job+"memory.max", fmt.Sprintln(gibibyte))
		h.write(job+"memory.current", all)
		h.write(job+"memory.stat", fmt.Sprintf("anon %d\nfile %d\nshmem 0\n", anonymous<<20, cache<<20))
		h.write(job+"step/memory.max", "max\n")
		h.write(job+"step/memory.events", fmt.Sprintf("oom 9\noom_kill %d\noom_group_kill 0\n", kills))
	}
	return h
}

func rank(n int) jobinfo.Proc { return jobinfo.Proc{World: jobinfo.FirstWorld, Rank: n} }

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

// watched returns a host on which three kills have been counted before the job's start.
func watched(version int) (host, *Watch) {
	h := host{fstest.MapFS{}, version}.set(1, 0, 3)
	w := NewWatch(h)
	w.Follow(rank(0), 100, second(0))
	w.Follow(rank(1), 101, second(0))
	return h, w
}

func TestKillIsMemoryOnlyIfTheKernelHasJustCountedOne(t *testing.T) {
	for version, limit := range []int64{8 * gibibyte, gibibyte, gibibyte} {
		h, w := watched(version)
		if m := w.ExplainKill(rank(1), 0, second(1)); m != nil {
			t.Errorf("version %d: a kill before the job explains %+v", version, m)
		}
		h.set(0, 0, 4)
		m := w.ExplainKill(rank(1), 900<<20, second(10))
		if m == nil || m.Limit != limit || m.IsCgroup != (version > 0) || m.Largest[0].Rank != 1 ||
			m.Largest[0].Growth != 900<<20 || m.Largest[0].Over != 10*time.Second {
			t.Errorf("version %d: got %+v", version, m)
		}
		if w.ExplainKill(rank(0), 0, second(10)) != nil {
			t.Errorf("version %d: one count explains two kills", version)
		}
		h.set(0, 0, 5)
		w.Sample(second(20))
		if w.ExplainKill(rank(0), 0, second(20).Add(2*killWindow)) != nil {
			t.Errorf("version %d: a count from long ago explains a kill", version)
		}
	}
}

func TestKillOfAnotherJobsProcessExplainsNothing(t *testing.T) {
	for version := 1; version <= 2; version++ {
		h, w := watched(version)
		h.write("proc/vmstat", "oom_kill 9\n")
		if m := w.ExplainKill(rank(1), 0, second(1)); m != nil {
			t.Errorf("version %d: got %+v", version, m)
		}
	}
}

func TestWhatGrowsDecidesOnTheWarning(t *testing.T) {
	for version := 1; version <= 2; version++ {
		for what, want := range map[string]int{"a rank": 1, "the page cache": 0, "another job": 0} {
			h, w := watched(version)
			warnings := 0
			for i := range 100 {
				h.set(10*i, 0, 3)
				switch what {
				case "the page cache":
					h.set(10, 10*i, 3)
				case "another job":
					h.write("proc/101/status", "RssAnon:\t1024 kB\n")
				}
				if w.Sample(second(i)) != nil {
					warnings++
				}
			}
			if warnings != want {
				t.Errorf("version %d: %s has drawn %d warnings", version, what, warnings)
			}
		}
	}
}
