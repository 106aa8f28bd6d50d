package console

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the user's choices of how output is tagged and where it goes.

// A Format says how ranks' output is marked, and where it goes.
type Format struct {
	Tag       bool    // Open MPI's "[1,0]<stdout>:"
	Prefix    Pattern // Hydra's
	Timestamp bool

	Directory string     // gets a copy, as Directory/1/rank.0/stdout
	Stem      string     // files whose names begin so get a copy, as Stem.1.0.out
	Files     [2]Pattern // by stream; these replace the console
	OnlyCopy  bool       // with Directory or Stem, nothing goes to the console
}

// Redirected reports whether ranks' stdout goes to files.
func (f Format) Redirected() bool { return f.copies() || f.Files[jobinfo.Stdout] != "" }

func (f Format) copies() bool { return f.Directory != "" || f.Stem != "" }

// An Origin is where some output comes from.
type Origin struct {
	Proc      jobinfo.Proc
	Stream    jobinfo.Stream
	WorldSize int
	Host      int
	Hostname  string
}

// A Pattern is text in which %r stands for a rank, %g for its world counted
// from 0, %p for its host's number, %h for its host, %t for the time and %% for %.
type Pattern string

// Check refuses a pattern with another letter after %.
func (p Pattern) Check() error {
	removeKnown := strings.NewReplacer("%%", "", "%r", "", "%g", "", "%p", "", "%h", "", "%t", "")
	if strings.Contains(removeKnown.Replace(string(p)), "%") {
		return fmt.Errorf("in %q, %% must be followed by "+
			"r (rank), h (host), p (host number), g (job number), t (time) or %%", string(p))
	}
	return nil
}

func (p Pattern) expand(o Origin, now time.Time) string {
	var text []byte
	for rest := string(p); ; rest = rest[1:] {
		plain, after, found := strings.Cut(rest, "%")
		text = append(text, plain...)
		rest = after
		if !found || rest == "" {
			return string(text)
		}
		switch rest[0] {
		case 'r':
			text = strconv.AppendInt(text, int64(o.Proc.Rank), 10)
		case 'g':
			text = strconv.AppendInt(text, int64(o.Proc.World-jobinfo.FirstWorld), 10)
		case 'p':
			text = strconv.AppendInt(text, int64(o.Host), 10)
		case 'h':
			text = append(text, o.Hostname...)
		case 't':
			text = now.AppendFormat(text, "15:04:05.000000")
		default:
			text = append(text, rest[0])
		}
	}
}

// tagger returns what makes the tags of o's lines, or nil if they have none.
func (f Format) tagger(o Origin) func() string {
	if !f.Tag && !f.Timestamp && f.Prefix == "" {
		return nil
	}
	var tag string
	if f.Tag {
		tag = fmt.Sprintf("[%d,%d]<%v>:", o.Proc.World, o.Proc.Rank, o.Stream)
	}
	return func() string {
		now := time.Now()
		stamp := ""
		if f.Timestamp {
			stamp = now.Format("[2006-01-02 15:04:05.000] ")
		}
		return stamp + f.Prefix.expand(o, now) + tag
	}
}

// paths returns the files that get o's output, and whether the console does too.
func (f Format) paths(o Origin, start time.Time) (paths []string, console bool) {
	world, rank := strconv.Itoa(o.Proc.World), fmt.Sprintf("%0*d", len(strconv.Itoa(o.WorldSize)), o.Proc.Rank)
	if f.Directory != "" {
		paths = append(paths, filepath.Join(f.Directory, world, "rank."+rank, o.Stream.String()))
	}
	if f.Stem != "" {
		ending := strings.TrimPrefix(o.Stream.String(), "std")
		paths = append(paths, filepath.Clean(strings.Join([]string{f.Stem, world, rank, ending}, ".")))
	}
	if pattern := f.Files[o.Stream]; pattern != "" {
		return append(paths, filepath.Clean(pattern.expand(o, start))), false
	}
	return paths, !f.copies() || !f.OnlyCopy
}

// HasFiles reports whether any output goes to files.
func (f Format) HasFiles() bool { return f.copies() || f.Files != [2]Pattern{} }
