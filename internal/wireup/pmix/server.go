package pmix

import (
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file holds the Server, and the names by which clients know it and their worlds.

// A Config is what a Server needs from its agent.
type Config struct {
	Store           *kvs.Store
	NamespacePrefix string // a secret: no connection is served that does not know it
	Port            int    // where the agent listens, on 127.0.0.1

	TempDir     func() string     // the job's temporary directory; empty if the host has none
	Topology    func() string     // hwloc's XML, or empty
	Log         func(text string) // prints the library's help texts
	RemoveAtEnd func(path string) // registers a file or directory for removal when the job ends
}

// A Server holds what one host's sessions share. Like its store, it must be
// used from one goroutine at a time.
type Server struct {
	Config
	connected map[jobinfo.Proc]*Session
}

// NewServer returns a Server with no sessions.
func NewServer(config Config) *Server {
	return &Server{Config: config, connected: map[jobinfo.Proc]*Session{}}
}

// Connected reports whether proc has a session that it has not finalized.
func (s *Server) Connected(proc jobinfo.Proc) bool { return s.connected[proc] != nil }

// Env returns the variables that lead proc to the server. A client reads the newest URI that it
// knows, and chooses its encoding by that. URI2 is there only so that a client of version 2.0 calls in,
// and its user can be told why it is refused. The server calls itself rank 0 of world 0, which no ranks have.
func (s *Server) Env(proc jobinfo.Proc) []string {
	uri := s.namespace(0) + ".0;tcp4://127.0.0.1:" + strconv.Itoa(s.Port)
	return []string{
		"PMIX_NAMESPACE=" + s.namespace(proc.World),
		"PMIX_RANK=" + strconv.Itoa(proc.Rank),
		"PMIX_HOSTNAME=" + s.Store.Hostname(),
		"PMIX_SERVER_URI41=" + uri,
		"PMIX_SERVER_URI3=" + uri,
		"PMIX_SERVER_URI21=" + uri,
		"PMIX_SERVER_URI2=" + uri,
		"PMIX_VERSION=4.2.2",
		"PMIX_SECURITY_MODE=native",
		"PMIX_GDS_MODULE=hash",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
	}
}

// namespace names a world. Open MPI 5 hashes what precedes the "@" and reads the number after it.
func (s *Server) namespace(world int) string { return s.NamespacePrefix + "@" + strconv.Itoa(world) }

func (s *Server) nameOf(proc jobinfo.Proc) procName {
	return procName{namespace: s.namespace(proc.World), rank: uint32(proc.Rank)}
}

// world returns the world that a namespace names, or nil.
func (s *Server) world(namespace string) *kvs.World {
	number, ok := strings.CutPrefix(namespace, s.NamespacePrefix+"@")
	id, err := strconv.Atoi(number)
	if !ok || err != nil {
		return nil
	}
	return s.Store.World(id)
}
