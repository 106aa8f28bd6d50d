package cli

import (
	"os"
	"strings"

	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// A system is the surroundings in which a command line is read.
type system struct {
	env []string
	dir string // the working directory; empty if it has been removed
}

func thisSystem() system {
	dir, _ := hung.Getwd()
	return system{os.Environ(), dir}
}

func (s system) lookup(name string) (string, bool) {
	for _, entry := range s.env {
		if len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name) {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

func (s system) get(name string) string {
	value, _ := s.lookup(name)
	return value
}

// A command is a command line that has been read, with the variables and files that bear on it.
type command struct {
	system
	spec       job.Spec // as far as single options decide it
	segments   []*segment
	shared     variables // for all programs
	prefix     string
	chosen     []string // the variables that the user's parameter files stand for
	interfaces []string // those of them that choose interfaces, with their values

	defaultHosts  hostSource
	defaultSlots  int  // of a host file's bare names; 0 for a host's cores
	perHost       int  // Hydra's, for all programs
	forkAll       bool // every host is this one
	shellProgram  string
	help, version bool
	document      func() string // to be printed in place of a job
	appFile       string

	scheduling
	placement
	planning
	watching
	checking
}

// A segment is one program with its own options. Colons part the segments.
type segment struct {
	variables
	argv           []string
	count, perHost int
	hostOption     []hostlist.Entry
	hostStyle      hostlist.Style
	hostFile       hostSource
	dir            string
	path           []string
	touched        bool // an option for this program alone was given
}

// A hostSource is a host file that has been named.
type hostSource struct {
	path  string
	style hostlist.Style
}

// variables are the options about an environment.
type variables struct {
	set      []string
	exported []string // by -x: they hold for later programs too
	choice   envChoice
	list     []string
}

// An envChoice says how much of the launcher's environment ranks get.
type envChoice int

const (
	envUnsaid envChoice = iota
	envAll
	envListed
)

// current returns the segment that is being read.
func (c *command) current() *segment { return c.segments[len(c.segments)-1] }

// own is current, for an option that needs a program to follow.
func (c *command) own() *segment {
	c.current().touched = true
	return c.current()
}

func (c *command) note(text string) { c.spec.Notes = append(c.spec.Notes, text) }
