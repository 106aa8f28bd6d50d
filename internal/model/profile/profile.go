package profile

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the profile of a whole job. The names of its JSON fields are a promise to users.

// A Profile says where a job's time goes. Unless a field says otherwise, a share is of all ranks' time together.
type Profile struct {
	Subject
	Summary    string      `json:"summary"`
	Seconds    float64     `json:"seconds"`
	Efficiency *Efficiency `json:"efficiency"` // nil if it is not known when ranks were in MPI
	WaitedFor  []Blame     `json:"waited_for"` // the largest first
	Groups     []Group     `json:"groups"`
	Calls      []Call      `json:"calls"`         // the largest first
	Hot        []HotSpot   `json:"hot,omitempty"` // likewise

	Findings []string `json:"findings,omitempty"`
	Advice   []string `json:"advice,omitempty"`
	Notes    []string `json:"notes,omitempty"`

	Ranks    []Rank           `json:"ranks"` // in order
	Timeline *Timeline        `json:"timeline,omitempty"`
	Frames   []evidence.Frame `json:"frames,omitempty"`
	Stacks   []Stack          `json:"stacks,omitempty"`
}

// A Subject says which job was watched, and when.
type Subject struct {
	Job        string    `json:"job"`
	Program    string    `json:"program,omitempty"`
	Launcher   string    `json:"launcher,omitempty"` // empty for rankrun
	Size       int       `json:"size"`
	Hosts      int       `json:"hosts"`
	Time       time.Time `json:"time"` // of the end of the span
	IsWholeRun bool      `json:"whole_run"`
}

// Efficiency is as the POP centre of excellence defines it. Parallel is the product of the other two.
type Efficiency struct {
	Parallel      float64 `json:"parallel"`
	LoadBalance   float64 `json:"load_balance"`
	Communication float64 `json:"communication"`
}

// A Cause is why some ranks hold the others up.
type Cause string

// The causes.
const (
	Work   Cause = "work"
	CPU    Cause = "cpu"
	IO     Cause = "io"
	Paging Cause = "memory"
)

// A Blame is ranks that the others wait for.
type Blame struct {
	Ranks idset.Set `json:"ranks"`
	Share float64   `json:"share"`
	Cause Cause     `json:"cause"`
	evidence.Frame

	Moves bool     `json:"moves,omitempty"` // it is now one of them and now another
	Hosts []string `json:"hosts,omitempty"` // set if Ranks are all the ranks of some of the job's hosts
	Rival *Rival   `json:"rival,omitempty"` // only with the cause CPU

	// DeniedFor is the longest that any of them has now been denied its CPU, unless the user has asked for that.
	DeniedFor time.Duration `json:"-"`
}

// A Use is what a rank has done with its time, in shares of its own span.
type Use struct {
	MPI       *float64 `json:"mpi"` // nil if it is not known
	CPU       float64  `json:"cpu"` // over 1 for several threads
	Denied    float64  `json:"denied,omitempty"`
	IO        float64  `json:"io,omitempty"`
	Paging    float64  `json:"paging,omitempty"`
	PeakBytes int64    `json:"peak_bytes"`
}

// A Rank is the figures of one.
type Rank struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	Use
	Calls []Call `json:"calls,omitempty"` // with shares of its own span
}

// A Group is ranks that are alike. It has the means of their shares, and the largest of their peaks.
type Group struct {
	Ranks idset.Set `json:"ranks"`
	Use
	IsWaitedFor bool `json:"waited_for,omitempty"`
}

// A Call is an MPI call at one place.
type Call struct {
	Call  string  `json:"call"`
	Share float64 `json:"share"`
	evidence.Frame
}

// A HotSpot is a function in which time goes outside MPI, with its busiest line.
type HotSpot struct {
	Share float64 `json:"share"`
	evidence.Frame
}

// A Timeline divides the span into periods of equal length. Each list has one figure for each period.
type Timeline struct {
	PeriodSeconds float64   `json:"period_seconds"`
	LoadBalance   []float64 `json:"load_balance"` // -1 where it is not known
	Rows          []Row     `json:"rows"`
	TotalBytes    []int64   `json:"total_bytes"`   // the memory of all ranks
	LargestBytes  []int64   `json:"largest_bytes"` // that of the largest
}

// A Row is one rank over time, or in a large job the mean of several.
type Row struct {
	Ranks   idset.Set `json:"ranks"`
	Outside []int     `json:"outside_mpi_percent"` // -1 where it is not known
}

// A Stack is the time that one rank has spent with one stack.
type Stack struct {
	Rank    int     `json:"rank"`
	Frames  []int32 `json:"frames"` // indexes into the profile's Frames, the outermost first
	Seconds float64 `json:"seconds"`
}
