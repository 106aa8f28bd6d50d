package contact

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func keep(t *testing.T, job string, age time.Duration) {
	t.Helper()
	record := EndedRecord{JobRecord: JobRecord{Job: job, Key: []byte("secret")}, Ended: time.Now(), Status: 3}
	if err := record.Keep("the report of "+job+"\n", "a profile\n"); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(endedPath(job), time.Time{}, time.Now().Add(-age)); err != nil {
		t.Fatal(err)
	}
}

func mustReadEnded(t *testing.T) []EndedRecord {
	t.Helper()
	records, err := EndedRecords()
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestEndedRecordComesBackWithoutTheJobsKey(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	keep(t, "a", 0)
	if err := os.WriteFile(endedPath("cut-short"), []byte(`{"format":1,"job":"cu`), 0o600); err != nil {
		t.Fatal(err)
	}
	records := mustReadEnded(t)
	if len(records) != 1 || records[0].Status != 3 || records[0].Key != nil {
		t.Fatalf("got %+v", records)
	}
	if report, profile, err := records[0].Contents(); report != "the report of a" || profile != "a profile\n" {
		t.Errorf("got %q, %q, %v", report, profile, err)
	}
}

func TestOldRecordsAreRemoved(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	keep(t, "old", MaxEndedAge+time.Hour)
	keep(t, "recent", MaxEndedAge-time.Hour)
	if records := mustReadEnded(t); len(records) != 1 || records[0].Job != "recent" {
		t.Errorf("got %+v", records)
	}
}

func TestJobsBoundTheNumberOfRecordsThemselves(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	const jobs = MaxEnded + 200
	for i := range jobs {
		keep(t, fmt.Sprint("job", i), time.Duration(jobs-i)*time.Second)
	}
	if files, _ := os.ReadDir(endedDirectory()); len(files) > MaxEnded+4*pruneEvery {
		t.Errorf("%d files are left", len(files))
	}
	if records := mustReadEnded(t); len(records) != MaxEnded || records[0].Job != "job200" {
		t.Errorf("%d records are left, from %s on", len(records), records[0].Job)
	}
}

func TestJobThatWasKilledKeepsItsLastReport(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	reported, silent := JobRecord{Format: recordFormat, Job: "reported"}, JobRecord{Format: recordFormat, Job: "silent"}
	if err := (EndedRecord{JobRecord: reported}).Keep("a deadlock\n", ""); err != nil {
		t.Fatal(err)
	}
	reported.Forget()
	silent.Forget()
	reports := map[string]string{}
	for _, r := range mustReadEnded(t) {
		reports[r.Job], _, _ = r.Contents()
	}
	if len(reports) != 2 || reports["reported"] != "a deadlock" {
		t.Errorf("got %q", reports)
	}
}
