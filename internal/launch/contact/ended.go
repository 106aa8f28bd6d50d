package contact

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file keeps the records of the jobs that have ended. Each job writes one file of its own and takes no lock, so
// jobs do not wait for each other.

// The bounds on those records. The oldest are removed by about one job in pruneEvery, and by whoever reads them.
const (
	MaxEnded        = 500
	MaxEndedAge     = 30 * 24 * time.Hour
	MaxContentsSize = 256 << 10 // of the report and the profile in one record
	MaxProfileSize  = 96 << 10
	pruneEvery      = 16
)

// An EndedRecord is what is kept of a job. Its file has it on the first line, any report on the second, and any
// profile on the third.
//
// A job that is still running saves one with each report, in case it is killed outright. Such a record has no Ended.
type EndedRecord struct {
	JobRecord
	Ended   time.Time `json:"ended,omitzero"`
	Status  int       `json:"status"`
	Verdict string    `json:"verdict,omitempty"`
	Cause   string    `json:"cause,omitempty"`
}

func endedDirectory() string {
	if directory() == "" {
		return ""
	}
	return filepath.Join(filepath.Dir(directory()), "ended")
}

func endedPath(job string) string { return filepath.Join(endedDirectory(), filepath.Base(job)+".json") }

func (r EndedRecord) line() []byte {
	r.JobRecord = r.Public()
	r.Format = recordFormat
	text, _ := json.Marshal(r) // every field has a JSON form
	return append(text, '\n')
}

// Keep saves the record with a report and a profile, each of which is one line of JSON or empty. An error of
// hung.Is says that the directory hangs.
func (r EndedRecord) Keep(report, profile string) error {
	if endedDirectory() == "" {
		return errors.ErrUnsupported
	}
	return hung.Do(directoryTimeout, endedDirectory(), func() error {
		partial := endedPath(r.Job) + ".partial"
		err := errors.Join(os.MkdirAll(endedDirectory(), 0o700),
			os.WriteFile(partial, append(r.line(), cmp.Or(report, "\n")+profile...), 0o600))
		if err = errors.Join(err, os.Rename(partial, endedPath(r.Job))); err != nil {
			_ = os.Remove(partial) // It may not be there.
		}
		if crc32.ChecksumIEEE([]byte(r.Job))%pruneEvery == 0 {
			prune()
		}
		return err
	})
}

// keepAsKilled leaves a record of a job that has left none itself.
func (r JobRecord) keepAsKilled() {
	if r.Format == 0 || os.MkdirAll(endedDirectory(), 0o700) != nil {
		return
	}
	if file, err := os.OpenFile(endedPath(r.Job), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_, _ = file.Write(EndedRecord{JobRecord: r}.line()) // A record that is cut short is passed over.
		_ = file.Close()
	}
}

// prune removes the records that are past the bounds, and returns the paths of the others, the latest last.
func prune() (paths []string) {
	entries, _ := os.ReadDir(endedDirectory()) // Without the directory there are no records.
	changed := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			path := filepath.Join(endedDirectory(), entry.Name())
			paths, changed[path] = append(paths, path), info.ModTime()
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return changed[a].Compare(changed[b]) })
	for len(paths) > MaxEnded || len(paths) > 0 && time.Since(changed[paths[0]]) > MaxEndedAge {
		_ = os.Remove(paths[0]) // Another job may be removing it too.
		paths = paths[1:]
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasSuffix(path, ".json") })
}

// EndedRecords returns the records, the one that was written last at the end. Some may be of jobs that still run. An
// error says that their directory hangs, and comes with the records that were read before.
func EndedRecords() (records []EndedRecord, err error) {
	const listTimeout = 5 * directoryTimeout
	if endedDirectory() == "" {
		return nil, nil
	}
	paths, err := hung.Within(listTimeout, endedDirectory(), func() ([]string, error) { return prune(), nil })
	for _, path := range paths {
		record, err := hung.Within(directoryTimeout, path, func() (record EndedRecord, err error) {
			file, err := os.Open(path)
			if err != nil {
				return record, err
			}
			defer file.Close()
			err = json.NewDecoder(file).Decode(&record)
			return record, err
		})
		if hung.Is(err) {
			return records, err
		}
		if err == nil && record.Job != "" {
			records = append(records, record)
		}
	}
	return records, err
}

// Contents returns the job's last report and its profile. Either is "" if it has left none.
func (r EndedRecord) Contents() (report, profile string, err error) {
	path := endedPath(r.Job)
	text, err := hung.Within(directoryTimeout, path, func() ([]byte, error) { return os.ReadFile(path) })
	if err != nil {
		return "", "", fmt.Errorf("cannot read its record: %w", err)
	}
	_, contents, _ := strings.Cut(string(text), "\n")
	report, profile, _ = strings.Cut(contents, "\n")
	return report, profile, nil
}
