// Package contact lets `rankrun why` and `ps` find a running job, and ask it.
//
// A job answers on an abstract socket, to its user and to root. It also leaves
// a private card in the user's state directory, by which it is found from other
// hosts. A question is one line, and its answer is JSON with a format number,
// since a job that has run for a week may be asked by a newer rankrun.
package contact

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// cardFormat is the version of a Card.
const cardFormat = 1

// directoryTimeout is how long the directory of the cards, which is in the user's home, gets to answer.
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

// Public returns the card without what leads into the job.
func (c JobRecord) Public() JobRecord {
	c.Self, c.Key, c.Addresses = "", nil, nil
	return c
}

const socketPrefix = "@rankrun-job."

// socketName holds the job's pid, which names it while it is stopped.
func socketName(job string, uid, pid int) string {
	return fmt.Sprintf("%s%d.%d.%s", socketPrefix, uid, pid, job)
}

func parseSocketName(name string) (job string, uid, pid int, ok bool) {
	_, err := fmt.Sscanf(name, socketPrefix+"%d.%d.%s", &uid, &pid, &job)
	return job, uid, pid, err == nil
}

func parseCard(text []byte) (c JobRecord, ok bool) {
	err := json.Unmarshal(text, &c)
	return c, err == nil && c.Job != ""
}

// directory is empty if the user has no home.
func directory() string {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "rankrun/jobs")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local/state/rankrun/jobs")
	}
	return ""
}

func cardPath(job string) string { return filepath.Join(directory(), filepath.Base(job)+".json") }

func (c JobRecord) leave() error {
	if directory() == "" {
		return errors.ErrUnsupported
	}
	text, _ := json.Marshal(c) // it holds nothing that JSON lacks
	return errors.Join(os.MkdirAll(directory(), 0o700), os.WriteFile(cardPath(c.Job), text, 0o600))
}

// Forget removes a job's card, unless its directory hangs.
func (c JobRecord) Forget() { hung.Finishes(directoryTimeout, c.remove) }

func (c JobRecord) remove() {
	if directory() != "" {
		_ = os.Remove(cardPath(c.Job)) // it may have none
	}
}

// A Candidate is a job that may be running.
type Candidate struct {
	JobRecord
	socket string // if it is on this host
}

// IsHere reports whether the job runs on this host.
func (l Candidate) IsHere() bool { return l.socket != "" }

// Candidates returns this user's jobs, the oldest first, and for root all on this host. It removes the cards of this host's dead jobs.
// An error says that the cards' directory hangs. The jobs on this host are found all the same.
func Candidates() ([]Candidate, error) {
	cards, err := readCards()
	return leadsWith(cards), err
}

// LocalCandidates is Leads without the cards, for a home directory that is known to hang.
func LocalCandidates() []Candidate { return leadsWith(nil) }

func leadsWith(cards []JobRecord) (leads []Candidate) {
	hostname, _ := os.Hostname() // then no card is taken for this host's
	// A job has its socket before it has a card.
	sockets, _ := os.ReadFile("/proc/net/unix")
	for field := range strings.FieldsSeq(string(sockets)) {
		if job, uid, pid, ok := parseSocketName(field); ok && (uid == os.Getuid() || os.Getuid() == 0) &&
			!slices.ContainsFunc(leads, func(known Candidate) bool { return known.Job == job }) {
			leads = append(leads, Candidate{JobRecord{Job: job, Host: hostname, Pid: pid}, field})
		}
	}
	for _, c := range cards {
		switch i := slices.IndexFunc(leads, func(l Candidate) bool { return l.Job == c.Job }); {
		case i >= 0:
			leads[i].JobRecord = c
		case c.Host == hostname && !proc.Alive(c.Pid):
			c.Forget()
		default:
			leads = append(leads, Candidate{JobRecord: c})
		}
	}
	slices.SortFunc(leads, func(a, b Candidate) int { return strings.Compare(a.Job, b.Job) })
	return leads
}

// readCards gives each card its own time, so that many on a slow disk are all read.
func readCards() (cards []JobRecord, err error) {
	if directory() == "" {
		return nil, nil
	}
	paths, err := hung.Within(directoryTimeout, directory(), func() ([]string, error) { return filepath.Glob(cardPath("*")) })
	if hung.Is(err) {
		return nil, err
	}
	for _, path := range paths {
		text, err := hung.Within(directoryTimeout, path, func() ([]byte, error) { return os.ReadFile(path) })
		if hung.Is(err) {
			return cards, err
		}
		if c, ok := parseCard(text); ok {
			cards = append(cards, c)
		}
	}
	return cards, nil
}
