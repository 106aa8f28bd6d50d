package job

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file keeps what is to be known of a job after it has ended: its record in the user's home, and its last report.

// A keeper writes the job's record. It is safe for concurrent use.
type keeper struct {
	profile atomic.Pointer[string] // in JSON

	mu      sync.Mutex // held during a write, so that an earlier report cannot replace the end
	latest  *diagnose.Diagnosis
	isFinal bool
}

func (k *keeper) setProfile(text string) { k.profile.Store(&text) }

// newRecord describes the job, as far as that is known before its ranks are placed.
func (x *executor) newRecord() contact.JobRecord {
	launcher := x.driver.Launcher()
	record := contact.JobRecord{Job: launcher.JobID, Host: launcher.Hostname, Pid: os.Getpid()}
	if x.spec.Batch != nil {
		record.Scheduler, record.Batch = x.spec.Batch.Name, x.spec.BatchID
	}
	return record
}

// prepareEncoder has package json study the types of the evidence while the ranks start. At the end of a short job,
// that would take longer than all the rest.
func prepareEncoder() { report.EvidenceJSON(&evidence.Snapshot{}, contact.MaxContentsSize) }

// keep saves a diagnosis in the record, or for nil the latest one, together with any profile. It returns an error only
// if the home directory hangs, since a job can do without a record.
func (x *executor) keep(record contact.JobRecord, d *diagnose.Diagnosis) error {
	k := &x.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if x.spec.HomeHangs || k.isFinal {
		return nil
	}
	kept, text, profile := contact.EndedRecord{JobRecord: record}, "", *cmp.Or(k.profile.Load(), new(string))
	if d = cmp.Or(d, k.latest); d != nil {
		k.latest, kept.Verdict, kept.Cause = d, string(d.Verdict), string(d.Cause)
		if end := d.Evidence.End; end != nil {
			kept.Program, kept.Ranks, kept.Hosts = d.Evidence.Program, end.Ranks, end.Hosts
			kept.Started, kept.Ended, kept.Status = end.Began, end.Time, end.Status
			k.isFinal = true
		}
		room := contact.MaxContentsSize - len(profile)
		if observe.Contain(func() { text = report.EvidenceJSON(d.Evidence, room) }) != nil {
			return nil
		}
	}
	if err := kept.Keep(text, profile); hung.Is(err) {
		return err
	}
	return nil
}

// Close stops answering, and keeps the job's end. The record of the end is written before that of the running job is
// removed, so that a job is never without one. Either may hang, so the removal waits only briefly.
func (x *executor) Close() {
	const headStart = 200 * time.Millisecond
	var saving sync.WaitGroup
	var errKeep, errClose error
	if end := x.end; end != nil {
		if end.SavesReport {
			saving.Go(func() { x.files.save(jobstate.SaveReport{Diagnosis: end.Diagnosis}, printFailure) })
		}
		isKept := make(chan struct{})
		saving.Go(func() {
			defer close(isKept)
			errKeep = x.keep(x.newRecord(), end.Diagnosis)
		})
		hung.Finishes(headStart, func() { <-isKept })
	}
	if x.server != nil {
		errClose = x.server.Close()
	}
	saving.Wait()
	if err := cmp.Or(errClose, errKeep); err != nil && !x.spec.Quiet {
		printLate(fmt.Sprint("gave up on the job's entry for rankrun ps: ", err))
	}
}

func printFailure(e step.Event) {
	if failed, is := e.(jobstate.SaveFailed); is && failed.Fault != nil {
		printLate(fmt.Sprint("the report could not be saved: ", failed.Fault))
	} else if is {
		printLate(failed.Message)
	}
}

// printLate prints a message after the console has been flushed for the last time.
func printLate(text string) { fleet.WriteStderr(words.Message(text), ending.ExitTimeout/4) }

// reportPaths puts the job's id into the names of its report files.
func reportPaths(patterns []string, record contact.JobRecord) (paths []string) {
	id := strings.ReplaceAll(cmp.Or(record.Batch, record.Job), "/", "_")
	for _, pattern := range patterns {
		paths = append(paths, report.ExpandName(pattern, id))
	}
	return paths
}
