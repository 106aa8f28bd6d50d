package contact

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file lists the jobs that may be running, from their sockets and their records.

const socketPrefix = "@rankrun-job."

// socketName includes the launcher's pid, so that a job which is stopped and cannot answer can still be listed.
func socketName(job string, uid, pid int) string {
	return fmt.Sprintf("%s%d.%d.%s", socketPrefix, uid, pid, job)
}

func parseSocketName(name string) (job string, uid, pid int, ok bool) {
	_, err := fmt.Sscanf(name, socketPrefix+"%d.%d.%s", &uid, &pid, &job)
	return job, uid, pid, err == nil
}

// A Candidate is a job that may be running. Its Format is 0 if it is known only by its socket.
type Candidate struct {
	JobRecord
	socket string // empty unless it is on this host
}

// IsHere reports whether the job runs on this host.
func (c Candidate) IsHere() bool { return c.socket != "" }

// Candidates returns this user's jobs, the oldest first. For root it also returns all others on this host. It removes
// the records of this host's dead jobs. An error says that the directory of the records hangs, and comes with the jobs
// that were found all the same.
func Candidates() ([]Candidate, error) {
	records, err := readRecords()
	return candidatesWith(records), err
}

// LocalCandidates is Candidates without the records, for a home directory that is known to hang.
func LocalCandidates() []Candidate { return candidatesWith(nil) }

// candidatesWith joins records with the sockets on this host. A job opens its socket before it saves its record, so
// the records must have been read first.
func candidatesWith(records []JobRecord) (candidates []Candidate) {
	hostname, _ := os.Hostname() // without it, no record is taken for this host's
	indexOf := func(job string) int {
		return slices.IndexFunc(candidates, func(c Candidate) bool { return c.Job == job })
	}
	sockets, _ := os.ReadFile("/proc/net/unix") // without it, only the records are left
	for field := range strings.FieldsSeq(string(sockets)) {
		job, uid, pid, ok := parseSocketName(field)
		if ok && (uid == os.Getuid() || os.Getuid() == 0) && indexOf(job) < 0 {
			candidates = append(candidates, Candidate{JobRecord{Job: job, Host: hostname, Pid: pid}, field})
		}
	}
	for _, record := range records {
		switch i := indexOf(record.Job); {
		case i >= 0:
			candidates[i].JobRecord = record
		case record.Host == hostname && !proc.Alive(record.Pid):
			record.Forget()
		default:
			candidates = append(candidates, Candidate{JobRecord: record})
		}
	}
	slices.SortFunc(candidates, func(a, b Candidate) int { return strings.Compare(a.Job, b.Job) }) // ids sort by time
	return candidates
}
