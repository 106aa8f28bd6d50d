package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
)

// This file lays out the list of jobs that rankrun ps shows.

// A Listed is a job as ps shows it. What is not known is left zero.
type Listed struct {
	Job      string       `json:"job"`
	Program  string       `json:"program,omitempty"`
	Launcher string       `json:"launcher,omitempty"`
	Host     string       `json:"host,omitempty"` // with Pid, of its launcher
	Pid      int          `json:"pid,omitempty"`
	Batch    string       `json:"scheduler_job,omitempty"`
	Size     int          `json:"size,omitempty"`
	Started  time.Time    `json:"started,omitzero"`
	Trouble  string       `json:"trouble,omitempty"` // why it cannot be asked
	Ranks    []ListedRank `json:"ranks,omitempty"`
	End      *ListedEnd   `json:"end,omitempty"` // nil while it runs
}

// A ListedEnd is how a Listed job has ended.
type ListedEnd struct {
	Time             time.Time `json:"time,omitzero"`
	Status           *int      `json:"status,omitempty"`
	Verdict          string    `json:"verdict,omitempty"` // that of its last report
	Cause            string    `json:"cause,omitempty"`
	IsKilledOutright bool      `json:"killed_outright,omitempty"` // its time and its status are then not known
}

// state returns a word or two for the table of jobs.
func (l Listed) state() string {
	switch end := l.End; {
	case end == nil:
		return "running"
	case end.IsKilledOutright && end.Verdict != "" && end.Verdict != string(diagnose.Running):
		return "killed outright (" + end.Verdict + ")"
	case end.IsKilledOutright:
		return "killed outright"
	case end.Verdict == string(diagnose.Finished):
		return end.Verdict
	default:
		return fmt.Sprintf("%s, status %d", cmp.Or(end.Cause, end.Verdict), *end.Status)
	}
}

// A ListedRank is a rank of a Listed job.
type ListedRank struct {
	Rank  int    `json:"rank"`
	Host  string `json:"host"`
	Pid   int    `json:"pid"` // 0 if it has ended
	Doing string `json:"doing"`
}

// Describe adds the job's ranks, and what each is doing.
func (l *Listed) Describe(d *diagnose.Diagnosis) {
	l.Size = d.Evidence.Size
	l.Program = cmp.Or(l.Program, d.Evidence.Program)
	doing := make([]string, l.Size)
	for _, g := range firstWorld(d) {
		for n := range g.Ranks.All() {
			doing[n] = g.Doing
		}
	}
	for _, h := range d.Evidence.Hosts {
		pids := make([]int, h.Ranks.Len()) // they stay 0 if the host has not answered
		copy(pids, h.Pids)
		for i, n := range slices.Collect(h.Ranks.All()) {
			l.Ranks = append(l.Ranks, ListedRank{Rank: n, Host: h.Name, Pid: pids[i], Doing: doing[n]})
		}
	}
	slices.SortFunc(l.Ranks, func(a, b ListedRank) int { return a.Rank - b.Rank })
}

// ListJSON returns jobs in JSON.
func ListJSON(jobs []Listed) string {
	if jobs == nil {
		jobs = []Listed{} // so that JSON has a list
	}
	return jsonLine(struct {
		Format int      `json:"format"`
		Jobs   []Listed `json:"jobs"`
	}{jsonFormat, jobs})
}

// ListText returns a table of jobs. After it come each job's trouble and a table of its ranks, if it has those.
func ListText(jobs []Listed) string {
	if len(jobs) == 0 {
		return "No MPI job of yours is running.\n"
	}
	rows := [][]string{{"JOB", "PROGRAM", "RANKS", "LAUNCHER", "HOST", "PID", "BATCH JOB", "AGE"}}
	hasEnded := slices.ContainsFunc(jobs, func(j Listed) bool { return j.End != nil })
	if hasEnded {
		rows[0] = append(rows[0], "STATE")
	}
	var details strings.Builder
	for _, j := range jobs {
		age := ""
		if !j.Started.IsZero() {
			age = words.About(time.Since(j.Started))
		}
		row := []string{j.Job, j.Program, ifKnown(j.Size), j.Launcher, j.Host, ifKnown(j.Pid), j.Batch, age}
		if hasEnded {
			row = append(row, j.state())
		}
		rows = append(rows, row)
		if j.Trouble != "" {
			details.WriteString("\n" + words.Printable("Job "+j.Job+": "+j.Trouble) + "\n")
		}
		if j.Ranks != nil {
			details.WriteString("\n" + rankTable(j.Ranks))
		}
	}
	return table(rows) + details.String()
}

func rankTable(ranks []ListedRank) string {
	rows := [][]string{{"RANK", "HOST", "PID", "DOING"}}
	for _, r := range ranks {
		rows = append(rows, []string{strconv.Itoa(r.Rank), r.Host, ifKnown(r.Pid), r.Doing})
	}
	return table(rows)
}

// ifKnown returns the digits of n, or nothing for 0.
func ifKnown(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// table aligns the columns of rows, and shows a dash for an empty cell.
func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	toOneLine := strings.NewReplacer("\t", " ", "\n", " ")
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, toOneLine.Replace(words.Printable(cmp.Or(cell, "-"))))
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // writing to memory cannot fail
	}
	_ = columns.Flush()
	return text.String()
}
