package pmi

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file holds the Session, which cuts a rank's bytes into requests.

// maxLine is the size limit of a request. It is generous: clients keep to 1,024 bytes for a value.
const maxLine = 64 << 10

// Env returns the variables that lead a rank to the socket fd.
func Env(fd int, world jobinfo.World, assignment jobinfo.Assignment, localSize int) []string {
	env := []string{
		"PMI_FD=" + strconv.Itoa(fd),
		"PMI_RANK=" + strconv.Itoa(assignment.Rank),
		"PMI_SIZE=" + strconv.Itoa(world.Size),
		"MPI_LOCALRANKID=" + strconv.Itoa(assignment.LocalRank),
		"MPI_LOCALNRANKS=" + strconv.Itoa(localSize),
		"MPIR_CVAR_PMI_VERSION=1", // Without this, MPICH 5 sees the PMIx variables and fails.
	}
	// A rank with this variable looks for its parent's port among the presets, and fails without it.
	if len(world.Presets) > 0 {
		env = append(env, "PMI_SPAWNED=1")
	}
	return env
}

// A Config is what a Session needs from its agent.
type Config struct {
	Store    *kvs.Store
	Proc     jobinfo.Proc
	Space    string            // names the key-value space; MPICH derives segment names from it
	Topology string            // the path of hwloc's XML, or empty
	Send     func([]byte)      // writes to the rank
	Notify   func(text string) // prints a notice about this rank for the user
}

// A Session serves one rank.
type Session struct {
	Config
	partial     []byte        // the start of a line whose end has not come
	spawning    *spawnRequest // the one that is being read, or nil
	initialized bool          // between init and finalize
	aborted     bool
}

// NewSession returns a Session that awaits its first request.
func NewSession(config Config) *Session { return &Session{Config: config} }

// Feed takes bytes from the rank. After an error the connection must be closed.
func (s *Session) Feed(data []byte) error {
	// An abort's message may span lines, so nothing after an abort is parsed.
	for !s.aborted {
		line, rest, whole := bytes.Cut(data, []byte{'\n'})
		if len(s.partial)+len(line) > maxLine {
			return fmt.Errorf("a PMI request is longer than %d bytes", maxLine)
		}
		s.partial = append(s.partial, line...)
		if !whole {
			break
		}
		text := string(s.partial)
		s.partial = s.partial[:0]
		data = rest
		if err := s.serve(text); err != nil {
			return err
		}
	}
	return nil
}

// A request is the fields of one line.
type request map[string]string

// parse splits a line into its "key=value" fields.
func parse(line string) (request, error) {
	fields := request{}
	for rest := strings.TrimLeft(line, " "); rest != ""; rest = strings.TrimLeft(rest, " ") {
		key, value, ok := strings.Cut(rest, "=")
		if !ok || strings.Contains(key, " ") {
			return nil, fmt.Errorf("%.60q is not a PMI request", line)
		}
		if key == "value" || key == "message" { // These come last, and may hold spaces.
			fields[key] = value
			break
		}
		fields[key], rest, _ = strings.Cut(value, " ")
	}
	return fields, nil
}
