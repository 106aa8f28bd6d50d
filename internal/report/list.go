package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
)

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
}

// A ListedRank is one of a Listed's.
type ListedRank struct {
	Rank  int    `json:"rank"`
	Host  string `json:"host"`
	Pid   int    `json:"pid"` // 0 if it has ended
	Doing string `json:"doing"`
}

// Describe adds the job's ranks.
func (l *Listed) Describe(d *diagnose.Diagnosis) {
	l.Size, l.Program = d.Evidence.Size, cmp.Or(l.Program, d.Evidence.Program)
	doing := make([]string, l.Size)
	for _, g := range d.Groups {
		for n := range g.Ranks.All() {
			doing[n] = g.Doing
		}
	}
	for _, h := range d.Evidence.Hosts {
		pids := slices.Concat(h.Pids, make([]int, h.Ranks.Len()))
		for i, n := range slices.Collect(h.Ranks.All()) {
			l.Ranks = append(l.Ranks, ListedRank{n, h.Name, pids[i], doing[n]})
		}
	}
	slices.SortFunc(l.Ranks, func(a, b ListedRank) int { return a.Rank - b.Rank })
}

// ListJSON returns jobs in JSON.
func ListJSON(jobs []Listed) string {
	text, _ := json.Marshal(struct { // it holds nothing that JSON lacks
		Format int      `json:"format"`
		Jobs   []Listed `json:"jobs"`
	}{1, append([]Listed{}, jobs...)})
	return string(text) + "\n"
}

// ListText returns a table of jobs, and one of any ranks that they have.
func ListText(jobs []Listed) string {
	if len(jobs) == 0 {
		return "No MPI job of yours is running.\n"
	}
	rows := [][]any{{"JOB", "PROGRAM", "RANKS", "LAUNCHER", "HOST", "PID", "BATCH JOB", "AGE"}}
	var rest strings.Builder
	for _, j := range jobs {
		age := ""
		if !j.Started.IsZero() {
			age = words.About(time.Since(j.Started))
		}
		rows = append(rows, []any{j.Job, j.Program, j.Size, j.Launcher, j.Host, j.Pid, j.Batch, age})
		if j.Trouble != "" {
			rest.WriteString("\n" + words.Printable("Job "+j.Job+": "+j.Trouble) + "\n")
		}
		ranks := [][]any{{"RANK", "HOST", "PID", "DOING"}}
		for _, r := range j.Ranks {
			ranks = append(ranks, []any{fmt.Sprint(r.Rank), r.Host, r.Pid, r.Doing})
		}
		if j.Ranks != nil {
			rest.WriteString("\n" + table(ranks))
		}
	}
	return table(rows) + rest.String()
}

// table has a dash for a cell that is zero.
func table(rows [][]any) string {
	var text strings.Builder
	columns, oneLine := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0), strings.NewReplacer("\t", " ", "\n", " ")
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			if cell == "" || cell == 0 {
				cell = "-"
			}
			cells = append(cells, oneLine.Replace(words.Printable(fmt.Sprint(cell))))
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // it writes to memory
	}
	_ = columns.Flush()
	return text.String()
}
