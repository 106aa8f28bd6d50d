package pmi

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file answers each request of one line.

// maxPresetValue bounds the length of the values that the launcher provides. MPICH 3.4 to 4.1 subtract the two other
// limits of get_maxes and 30 bytes from that of a value, which leaves 674 bytes with the NUL. They cut a longer value
// short and report success, and a mapping that is cut short crashes MPI_Init.
const maxPresetValue = 673

func (s *Session) reply(format string, args ...any) {
	s.Send(fmt.Appendf(nil, "cmd="+format+"\n", args...))
}

// serve answers one line. An error means that the client does not speak PMI-1.
func (s *Session) serve(line string) error {
	if s.spawning != nil || s.initialized && line == spawnStart {
		return s.readSpawn(line)
	}
	r, err := parse(line)
	switch {
	case err != nil:
		return err
	case r["cmd"] == "init":
		s.init(r)
	case r["cmd"] == "abort":
		return s.abort(r)
	case !s.initialized:
		return fmt.Errorf("the PMI request %.60q came before init", line)
	default:
		return s.serveInitialized(r)
	}
	return nil
}

// serveInitialized answers the requests that are valid only between init and finalize.
func (s *Session) serveInitialized(r request) error {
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
		s.initialized = false
		s.Store.Finalize(s.Proc)
		s.reply("finalize_ack rc=0")
	default:
		return fmt.Errorf("%.60q is not a PMI-1 command", r["cmd"])
	}
	return nil
}

func (s *Session) init(r request) {
	if r["pmi_version"] != "1" {
		s.Notify(fmt.Sprintf("asked for version %.10q of PMI, and rankrun speaks PMI-1 and PMIx; "+
			"unset MPIR_CVAR_PMI_VERSION", r["pmi_version"]))
		s.reply("response_to_init pmi_version=1 pmi_subversion=1 rc=-1")
		return
	}
	s.initialized = true
	s.Store.Join(s.Proc)
	s.reply("response_to_init pmi_version=1 pmi_subversion=1 rc=0")
}

// abort sends no reply. The launcher records the cause, and then ends all ranks.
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
	if !ok {
		value = s.presetValue(world, key)
		ok = value != ""
	}
	if !ok {
		s.reply("get_result rc=-1 msg=key_not_found value=unknown")
		return
	}
	s.reply("get_result rc=0 msg=success value=%s", value)
}

// presetValue returns the value of a key that the launcher provides, or "". Clients
// can do without each of them, so a value that is too long or would break their parsing is withheld.
func (s *Session) presetValue(world *kvs.World, key string) string {
	switch key {
	case "PMI_process_mapping":
		return world.Layout.Vector(maxPresetValue)
	case "PMI_hwloc_xmlfile":
		if len(s.Topology) <= maxPresetValue && !strings.ContainsAny(s.Topology, " =\t\n") {
			return s.Topology
		}
	}
	return ""
}

// nameResult returns the callback that answers a request about a published name.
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
