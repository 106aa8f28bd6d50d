// Package pmi serves PMI-1, the wire-up protocol of MPICH, MVAPICH and Intel MPI.
//
// A rank inherits one end of a socket pair and writes lines of the form
// "cmd=name key=value". A Session is the other end, with no I/O of its own.
// Spawning is answered with an error, and PMI-2 is not spoken.
package pmi

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// maxLine is the longest request. Clients keep to 1,024 bytes for a value.
const maxLine = 64 << 10

// Env returns the variables that lead a rank to the socket fd.
func Env(fd int, world jobinfo.World, seat jobinfo.Assignment, localSize int) []string {
	return []string{
		"PMI_FD=" + strconv.Itoa(fd),
		"PMI_RANK=" + strconv.Itoa(seat.Rank),
		"PMI_SIZE=" + strconv.Itoa(world.Size),
		"MPI_LOCALRANKID=" + strconv.Itoa(seat.LocalRank),
		"MPI_LOCALNRANKS=" + strconv.Itoa(localSize),
		"MPIR_CVAR_PMI_VERSION=1", // or MPICH 5 sees the PMIx variables and fails
	}
}

// A Config is what a Session needs from its agent.
type Config struct {
	Store    *kvs.Store
	Proc     jobinfo.Proc
	Space    string // names the key-value space; MPICH derives segment names from it
	Topology string // the path of hwloc's XML, or empty
	Send     func([]byte)
	Notify   func(text string) // tells the user
}

// A Session serves one rank.
type Session struct {
	Config
	partial  []byte
	spawning request // the block that is being read
	joined   bool
	aborted  bool
}

// NewSession returns a Session that awaits its first request.
func NewSession(config Config) *Session { return &Session{Config: config} }

// Feed takes bytes from the rank. After an error the connection must be closed.
func (s *Session) Feed(data []byte) error {
	for !s.aborted { // an abort's message may hold anything
		line, rest, whole := bytes.Cut(data, []byte{'\n'})
		if len(s.partial)+len(line) > maxLine {
			return fmt.Errorf("a PMI request is longer than %d bytes", maxLine)
		}
		s.partial = append(s.partial, line...)
		if !whole {
			break
		}
		text := string(s.partial)
		s.partial, data = s.partial[:0], rest
		if err := s.serve(text); err != nil {
			return err
		}
	}
	return nil
}

// A request is the fields of one line.
type request map[string]string

func parse(line string) (request, error) {
	fields := request{}
	for rest := strings.TrimLeft(line, " "); rest != ""; rest = strings.TrimLeft(rest, " ") {
		key, value, ok := strings.Cut(rest, "=")
		if !ok || strings.Contains(key, " ") {
			return nil, fmt.Errorf("%.60q is not a PMI request", line)
		}
		if key == "value" || key == "message" { // these come last, and may hold spaces
			fields[key] = value
			break
		}
		fields[key], rest, _ = strings.Cut(value, " ")
	}
	return fields, nil
}

func (s *Session) reply(format string, args ...any) {
	s.Send(fmt.Appendf(nil, "cmd="+format+"\n", args...))
}

func (s *Session) serve(line string) error {
	if s.spawning != nil || line == "mcmd=spawn" {
		s.spawn(line)
		return nil
	}
	r, err := parse(line)
	switch {
	case err != nil:
		return err
	case r["cmd"] == "init":
		s.init(r)
	case r["cmd"] == "abort":
		return s.abort(r)
	case !s.joined:
		return fmt.Errorf("the PMI request %.60q came before init", line)
	default:
		return s.serveJoined(r)
	}
	return nil
}

func (s *Session) serveJoined(r request) error {
	world := s.Store.World(s.Proc.World)
	switch r["cmd"] {
	case "get_maxes":
		s.reply("maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024")
	case "get_appnum":
		s.reply("appnum rc=0 appnum=%d", s.Store.ProcInfo(s.Proc).Assignment.App)
	case "get_my_kvsname":
		s.reply("my_kvsname rc=0 kvsname=%s", s.Space)
	case "get_universe_size":
		s.reply("universe_size rc=0 size=%d", world.Universe)
	case "put":
		s.Store.Put(world.ID, r["key"], r["value"])
		s.reply("put_result rc=0 msg=success")
	case "get":
		s.get(world, r["key"])
	case "barrier_in":
		return s.Store.Barrier(s.Proc, func() { s.reply("barrier_out rc=0") })
	case "publish_name":
		name := jobinfo.PublishedName{Key: r["service"], Value: []byte(r["port"]), Owner: s.Proc}
		s.Store.Publish(&msg.Publish{Names: []jobinfo.PublishedName{name}}, s.nameResult("publish_result"))
	case "lookup_name":
		s.Store.Lookup(&msg.Lookup{Keys: []string{r["service"]}}, s.nameResult("lookup_result"))
	case "unpublish_name":
		s.Store.Unpublish(&msg.Unpublish{Keys: []string{r["service"]}}, s.nameResult("unpublish_result"))
	case "finalize":
		s.joined = false
		s.Store.Finalize(s.Proc)
		s.reply("finalize_ack rc=0")
	default:
		return fmt.Errorf("%.60q is not a PMI-1 command", r["cmd"])
	}
	return nil
}

func (s *Session) init(r request) {
	if r["pmi_version"] != "1" {
		s.Notify(fmt.Sprintf("asked for version %.10q of PMI, and rankrun speaks PMI-1 and PMIx; unset MPIR_CVAR_PMI_VERSION", r["pmi_version"]))
		s.reply("response_to_init pmi_version=1 pmi_subversion=1 rc=-1")
		return
	}
	s.joined = true
	s.Store.Join(s.Proc)
	s.reply("response_to_init pmi_version=1 pmi_subversion=1 rc=0")
}

func (s *Session) abort(r request) error {
	code, err := strconv.Atoi(r["exitcode"])
	if err != nil {
		return fmt.Errorf("%.40q is not an exit code", r["exitcode"])
	}
	s.aborted = true
	s.Store.Abort(s.Proc, code)
	return nil
}

func (s *Session) get(world *kvs.World, key string) {
	value, ok := s.Store.Get(world.ID, key)
	if !ok && key == "PMI_process_mapping" {
		value, ok = world.Mapping, world.Mapping != ""
	}
	if !ok && key == "PMI_hwloc_xmlfile" && len(s.Topology) < maxMapping && !strings.ContainsAny(s.Topology, " =\t\n") {
		value, ok = s.Topology, s.Topology != ""
	}
	if !ok {
		s.reply("get_result rc=-1 msg=key_not_found value=unknown")
		return
	}
	s.reply("get_result rc=0 msg=success value=%s", value)
}

func (s *Session) nameResult(command string) func(*msg.Reply) {
	return func(reply *msg.Reply) {
		switch {
		case reply.Result == msg.Duplicate:
			s.reply("%s rc=1 msg=service_exists", command)
		case reply.Result != msg.OK:
			s.reply("%s rc=1 msg=service_not_found", command)
		case len(reply.Names) > 0:
			s.reply("%s rc=0 msg=success port=%s", command, reply.Names[0].Value)
		default:
			s.reply("%s rc=0 msg=success", command)
		}
	}
}

// spawn reads the blocks of a spawn request, one for each program, and refuses it after the last.
func (s *Session) spawn(line string) {
	key, value, _ := strings.Cut(line, "=")
	switch key {
	case "mcmd":
		s.spawning = request{}
	case "totspawns", "spawnssofar":
		s.spawning[key] = value
	case "endcmd":
		if s.spawning["spawnssofar"] == s.spawning["totspawns"] {
			s.Notify("called MPI_Comm_spawn, which rankrun offers only to Open MPI programs; start all programs at once with ':'")
			s.reply("spawn_result rc=-1")
		}
		s.spawning = nil
	}
}
