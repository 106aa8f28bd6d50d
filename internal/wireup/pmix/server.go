// Package pmix serves PMIx, the wire-up protocol of Open MPI.
//
// It speaks OpenPMIx's own client protocol, as libraries from 3.2 to 6 use it,
// and does no I/O. A connection opens with a handshake. Requests follow, each
// a 16-byte header and a command, and a reply repeats its request's tag.
//
// A rank is told about the job, itself and where its neighbours are bound
// when it starts. It learns the rest by asking. Tools, events, queries and forwarded I/O are
// answered as not supported.
package pmix

import (
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// A Config is what a Server needs from its agent.
type Config struct {
	Store           *kvs.Store
	NamespacePrefix string // a secret: no connection is served that does not know it
	Port            int    // where the agent listens, on 127.0.0.1

	TempDir     func() string     // empty where the host has none
	Topology    func() string     // hwloc's XML, or empty
	Log         func(text string) // prints the library's help texts
	RemoveAtEnd func(path string)
}

// A Server holds what one host's sessions share. Like its store, it must be
// used from one goroutine at a time.
type Server struct {
	Config
	connected map[jobinfo.Proc]*Session
}

// NewServer returns a Server with no sessions.
func NewServer(config Config) *Server {
	return &Server{config, map[jobinfo.Proc]*Session{}}
}

// Env returns the variables that lead proc to the server.
func (s *Server) Env(proc jobinfo.Proc) []string {
	uri := s.namespace(0) + ".0;tcp4://127.0.0.1:" + strconv.Itoa(s.Port)
	return []string{
		"PMIX_NAMESPACE=" + s.namespace(proc.World),
		"PMIX_RANK=" + strconv.Itoa(proc.Rank),
		"PMIX_HOSTNAME=" + s.Store.Hostname(),
		"PMIX_SERVER_URI41=" + uri,
		"PMIX_SERVER_URI3=" + uri,
		"PMIX_VERSION=4.2.2",
		"PMIX_SECURITY_MODE=native",
		"PMIX_GDS_MODULE=hash",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
	}
}

// namespace names a world. Open MPI 5 hashes what precedes the "@" and reads the number after it.
func (s *Server) namespace(world int) string { return s.NamespacePrefix + "@" + strconv.Itoa(world) }

func (s *Server) nameOf(proc jobinfo.Proc) name {
	return name{s.namespace(proc.World), uint32(proc.Rank)}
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
