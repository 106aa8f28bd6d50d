// Package contact lets rankrun why and ps find a running job, and ask it questions.
//
// The job's side is a Server. It listens on an abstract socket, where it answers its own user and root. It also saves
// a private JobRecord in the user's state directory, by which hosts that share that home directory find it.
//
// The other side lists Candidates from both sources, and asks one: on its socket if it is on this host, else over TLS
// with the key in its record, and else by running rankrun on its host through a remote shell or the scheduler.
//
// A question is one line. Its answer is one line of JSON with a format number, since a job that has run for a week
// may be asked by a newer rankrun. A job answers a question that it does not know as it answers Who.
//
// A job that ends leaves an EndedRecord there, by which it can be explained later.
//
// The home directory may hang, so every use of it has a timeout.
package contact

import (
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/rankrun/rankrun/internal/system/hung"
)

// recordFormat is the version of a JobRecord.
const recordFormat = 1

// directoryTimeout is how long the directory of the records gets to answer.
const directoryTimeout = 2 * time.Second

// A JobRecord says what a job is, and how to reach it.
type JobRecord struct {
	Format    int       `json:"format"`
	Job       string    `json:"job"`
	Program   string    `json:"program"`
	Ranks     int       `json:"ranks"`
	Hosts     int       `json:"hosts"`
	Started   time.Time `json:"started"`
	Host      string    `json:"host"`
	Pid       int       `json:"pid"`
	Scheduler string    `json:"scheduler,omitempty"`
	Batch     string    `json:"scheduler_job,omitempty"`

	Self      string           `json:"self,omitempty"` // the path of the job's rankrun
	Key       []byte           `json:"key,omitempty"`
	Addresses []netip.AddrPort `json:"addresses,omitempty"`
}

// Public returns the record without the fields that give access to the job.
func (r JobRecord) Public() JobRecord {
	r.Self, r.Key, r.Addresses = "", nil, nil
	return r
}

func parseRecord(text []byte) (r JobRecord, ok bool) {
	err := json.Unmarshal(text, &r)
	return r, err == nil && r.Job != ""
}

// directory returns where the records are, or "" if the user has no home directory.
func directory() string {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "rankrun/jobs")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local/state/rankrun/jobs")
	}
	return ""
}

func recordPath(job string) string { return filepath.Join(directory(), filepath.Base(job)+".json") }

func (r JobRecord) save() error {
	if directory() == "" {
		return errors.ErrUnsupported
	}
	text, _ := json.Marshal(r) // every field has a JSON form
	return errors.Join(os.MkdirAll(directory(), 0o700), os.WriteFile(recordPath(r.Job), text, 0o600))
}

// Forget takes a job that has ended without removing its record, and counts it as killed outright. It does nothing if
// the directory hangs.
func (r JobRecord) Forget() {
	hung.Finishes(directoryTimeout, func() {
		if directory() != "" {
			r.keepAsKilled()
			r.remove()
		}
	})
}

func (r JobRecord) remove() {
	if directory() != "" {
		_ = os.Remove(recordPath(r.Job)) // a short job has saved none
	}
}

// readRecords gives each file its own timeout, so that many on a slow disk are all read.
func readRecords() (records []JobRecord, err error) {
	if directory() == "" {
		return nil, nil
	}
	list := func() ([]string, error) { return filepath.Glob(recordPath("*")) }
	paths, err := hung.Within(directoryTimeout, directory(), list)
	if hung.Is(err) {
		return nil, err
	}
	for _, path := range paths {
		text, err := hung.Within(directoryTimeout, path, func() ([]byte, error) { return os.ReadFile(path) })
		if hung.Is(err) {
			return records, err
		}
		if r, ok := parseRecord(text); ok {
			records = append(records, r)
		}
	}
	return records, nil
}
