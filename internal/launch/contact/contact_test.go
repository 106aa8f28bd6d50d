package contact

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/remote"
)

// serveTestJob starts a job's server, which knows one question, and returns the job as it is found once announced.
func serveTestJob(t *testing.T, answer string) Candidate {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	hostname, _ := os.Hostname()
	record := JobRecord{Job: "test-" + rand.Text(), Program: "solver", Host: hostname}
	server := Serve(record, Handlers{"how": func(context.Context, time.Duration) string { return answer }})
	server.Announce(true, nil)
	server.announced <- <-server.announced // waits for the record
	t.Cleanup(func() { _ = server.Close() })
	candidates, err := Candidates()
	i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Job == record.Job })
	if err != nil || i < 0 || !candidates[i].IsHere() || candidates[i].Program != "solver" {
		t.Fatalf("got %+v, %v", candidates, err)
	}
	return candidates[i]
}

func TestJobIsAskedHereAndOverTheNetwork(t *testing.T) {
	here := serveTestJob(t, "well\n")
	elsewhere := Candidate{JobRecord: here.JobRecord}
	loopback := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), here.Addresses[0].Port())
	elsewhere.Addresses = []netip.AddrPort{loopback}
	for _, c := range []Candidate{here, elsewhere} {
		if answer, err := c.Ask("how", remote.Shell{}); answer != "well\n" {
			t.Errorf("got %q, %v", answer, err)
		}
		answer, _ := c.Ask("a question of a later release", remote.Shell{})
		if !strings.Contains(answer, `"solver"`) || strings.Contains(answer, `"key"`) {
			t.Errorf("an unknown question is answered with %q", answer)
		}
	}
	if got := Relay(here.Job, "how"); got != answerMarker+"well\n" {
		t.Errorf("a relay prints %q", got)
	}
}

func TestEndingJobGivesNoAnswer(t *testing.T) {
	c := serveTestJob(t, "")
	if _, err := c.Ask("how", remote.Shell{}); !errors.Is(err, ErrEnded) || Relay(c.Job, "how") != endedMarker {
		t.Errorf("got %v", err)
	}
}

func TestRecordOfADeadJobIsRemoved(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	hostname, _ := os.Hostname()
	const noPid = 1 << 30
	saved := []JobRecord{{Job: "dead", Host: hostname, Pid: noPid}, {Job: "far", Host: "far.invalid", Pid: noPid}}
	for _, r := range saved {
		if err := r.save(); err != nil {
			t.Fatal(err)
		}
	}
	_, _ = Candidates()
	if records, _ := readRecords(); len(records) != 1 || records[0].Job != "far" {
		t.Errorf("the records %+v are left", records)
	}
}

func TestRelaysOutputIsFoundAmongTheShells(t *testing.T) {
	for output, want := range map[string]string{
		"motd" + answerMarker + "well\nlogout\n": "well\n<nil>",
		"motd" + endedMarker:                     ErrEnded.Error(),
		silentMarker:                             ErrSilent.Error(),
		"":                                       "its host far.invalid cannot be reached",
	} {
		// This remote shell only prints, and contacts no host.
		shell := remote.Shell{Commands: [][]string{{"sh", "-c", `printf %s "$0"`, output}}, Timeout: time.Minute}
		answer, err := Candidate{JobRecord: JobRecord{Host: "far.invalid"}}.Ask(Who, shell)
		if got := answer + fmt.Sprint(err); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q", output, got)
		}
	}
}
