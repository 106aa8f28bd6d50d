package record_test

import (
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// These are about package survey. They are here because only this package can make up a page.

// fullHost returns a Watch of ranks with full tables, which have stood still for long enough to be counted.
func fullHost(tb testing.TB, ranks int, filling record.Filling) *survey.Watch {
	standIn := exec.CommandContext(tb.Context(), "sleep", "3600")
	if err := standIn.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = standIn.Wait() })
	w := survey.NewWatch(nil)
	for rank := range ranks {
		name := jobinfo.Proc{World: jobinfo.FirstWorld, Rank: rank}
		w.Started(name, standIn.Process.Pid, filling.Size)
		w.Adopt(name, record.FullPage(tb, standIn.Process.Pid, rank, ranks, filling))
	}
	w.Tick(time.Now().Add(-evidence.BlockedAfter))
	return w
}

func surveyAll(tb testing.TB, w *survey.Watch) evidence.Host {
	return w.Survey(tb.Context(), "a", &msg.Survey{Scope: evidence.Scope{All: true}, Timeout: time.Hour}).Host
}

func TestSurveyLeavesOutWhatExceedsItsLimits(t *testing.T) {
	const ranks = evidence.MaxPosted/8192 + 1
	host := surveyAll(t, fullHost(t, ranks, record.Filling{Size: 2 * ranks, PeersAway: true, OpenRequests: true}))
	snapshot := &evidence.Snapshot{Size: 2 * ranks, Hosts: []evidence.Host{host}}
	if err := snapshot.Check(); err != nil {
		t.Fatal(err)
	}
	diagnose.Of(snapshot)
	last := host.Groups[len(host.Groups)-1]
	if !last.Ranks.Has(ranks-1) || len(last.Posted) > 0 || !last.Waits[0].Untracked {
		t.Errorf("the rank whose requests have no room is in %v, and waits for %+v", last.Ranks, last.Waits)
	}
	if !slices.ContainsFunc(host.Gaps, func(g evidence.Gap) bool { return strings.Contains(g.Text, "open requests") }) {
		t.Errorf("the gaps are %v", host.Gaps)
	}
	for _, comm := range host.Comms {
		for _, members := range comm.Members {
			if members.Counted && members.Ranks.Has(ranks-1) {
				t.Fatalf("its messages on communicator %d pass for counted", comm.ID)
			}
		}
	}
}

// peakGrowth returns by how many megabytes the resident memory of this process rises at most, while work runs.
func peakGrowth(b *testing.B, work func()) float64 {
	kilobytes := func(field string) int {
		n, err := strconv.Atoi(strings.TrimSuffix(proc.Status(os.Getpid(), field), " kB"))
		if err != nil {
			b.Fatal(err)
		}
		return n
	}
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil { // This resets the peak.
		b.Fatal(err)
	}
	before := kilobytes("VmRSS")
	work()
	return float64(kilobytes("VmHWM")-before) * 1024 / 1e6
}

// BenchmarkUnaskedLook gives the memory that the watchdog's look takes in the agent of a host of 128 ranks, up to the
// encoded answer. The target is 50 MB.
func BenchmarkUnaskedLook(b *testing.B) {
	const ranks = 128
	const keptPeers = evidence.MaxFlows / ranks / 2
	for _, c := range []struct {
		name    string
		filling record.Filling
	}{
		{"one host", record.Filling{Size: ranks}},
		{"peers on other hosts", record.Filling{Size: 2 * ranks, PeersAway: true}},
		{"most flows that are kept", record.Filling{Size: 2 * ranks, PeersAway: true, FewerPeers: keptPeers}},
		{"no communicator shared", record.Filling{Size: ranks, OwnComms: true}},
		{"requests full too", record.Filling{Size: ranks, OpenRequests: true}},
	} {
		b.Run(c.name, func(b *testing.B) {
			w, codec := fullHost(b, ranks, c.filling), msg.NewCodec()
			var peak float64
			var answer []byte
			for b.Loop() {
				answer = nil
				peak = max(peak, peakGrowth(b, func() {
					defer new(survey.Allowance).Hold()()
					answer = codec.Append(nil, &msg.Surveyed{Host: surveyAll(b, w)})
				}))
			}
			b.ReportMetric(peak, "peak-MB")
			b.ReportMetric(float64(len(answer))/1e6, "sent-MB")
		})
	}
}
