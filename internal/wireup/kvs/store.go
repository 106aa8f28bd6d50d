package kvs

import (
	"maps"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds a host's Store: its worlds, and how far each of its ranks has come.

// A World is one MPI_COMM_WORLD as a host sees it.
type World struct {
	jobinfo.World
	Local          idset.Set // the ranks on this host
	HostID         int
	Oversubscribed bool
	Commands       [][]string // by app; only a host with ranks of the world has them

	pairs        pairSpace // for PMI-1
	maxInitCount int       // the highest of any rank on this host
	reportedWait int       // the last init count at which a wait for the whole world was reported
}

// A localRank is the state of a rank on this host.
type localRank struct {
	assignment jobinfo.Assignment
	stage      jobinfo.Stage
	initCount  int // how often it has called MPI_Init

	localData  []byte   // what it has committed for ranks on this host
	remoteData []byte   // what it has committed for ranks on other hosts
	ready      bool     // it has committed or ended, so a fetch need not wait
	waiters    []func() // the fetches that wait until it is ready
}

// A Store holds what one host knows. Methods that act for a rank take only ranks of this host.
type Store struct {
	host     int
	hostname string
	send     func(msg.Message)

	worlds    map[int]*World
	ranks     map[jobinfo.Proc]*localRank
	fetched   map[jobinfo.Proc]jobinfo.ProcInfo // from other hosts, one by one
	collected []table                           // the ProcInfos that fences have brought, newest first
	fences    map[string][]*openFence           // by key, oldest first

	pending       map[uint64]func(*msg.Reply) // the requests that await a reply, by id
	lastRequestID uint64
}

// NewStore returns the store of one host. send delivers a message to the launcher.
func NewStore(host int, hostname string, send func(msg.Message)) *Store {
	return &Store{
		host:     host,
		hostname: hostname,
		send:     send,
		worlds:   map[int]*World{},
		ranks:    map[jobinfo.Proc]*localRank{},
		fetched:  map[jobinfo.Proc]jobinfo.ProcInfo{},
		fences:   map[string][]*openFence{},
		pending:  map[uint64]func(*msg.Reply){},
	}
}

// Handle takes a message from the launcher. It ignores those that are not about wire-up.
func (s *Store) Handle(m msg.Message) {
	switch m := m.(type) {
	case *msg.FenceOut:
		s.release(m)
	case *msg.Fetch:
		s.answerFetch(m)
	case *msg.Forget:
		s.Forget(m.World)
	case *msg.Reply:
		s.deliverReply(m)
	}
}

// Hostname returns the name by which ranks know this host.
func (s *Store) Hostname() string { return s.hostname }

// Add makes a world known.
func (s *Store) Add(launch *msg.Launch) {
	for _, assignment := range launch.Ranks {
		s.ranks[jobinfo.Proc{World: launch.World.ID, Rank: assignment.Rank}] = &localRank{assignment: assignment}
	}
	world := &World{
		World:          launch.World,
		Local:          ranksOf(launch.Ranks),
		HostID:         launch.HostID,
		Oversubscribed: launch.Oversubscribed,
		pairs:          pairSpace{local: map[string]string{}},
	}
	for _, app := range launch.Apps {
		world.Commands = append(world.Commands, app.Argv)
	}
	for _, pair := range world.Presets {
		world.pairs.local[pair.Key] = pair.Value
	}
	s.worlds[world.ID] = world
}

func ranksOf(assignments []jobinfo.Assignment) idset.Set {
	var ranks idset.Builder
	for _, assignment := range assignments {
		ranks.Add(assignment.Rank)
	}
	return ranks.Set()
}

// Forget removes a world whose ranks have all ended, and the fences that it is a member of.
func (s *Store) Forget(id int) {
	world := s.worlds[id]
	if world == nil {
		return
	}
	for rank := range world.Local.All() {
		delete(s.ranks, jobinfo.Proc{World: id, Rank: rank})
	}
	delete(s.worlds, id)
	s.dropFetched(id)
	maps.DeleteFunc(s.fences, func(_ string, instances []*openFence) bool {
		return slices.ContainsFunc(instances[0].Members, func(group jobinfo.Group) bool { return group.World == id })
	})
}

// World returns a world, or nil if there is none with that id.
func (s *Store) World(id int) *World { return s.worlds[id] }

// IsLocal reports whether proc is a rank of this host.
func (s *Store) IsLocal(proc jobinfo.Proc) bool { return s.ranks[proc] != nil }

// Stage returns how far proc has come.
func (s *Store) Stage(proc jobinfo.Proc) jobinfo.Stage { return s.ranks[proc].stage }

// InitCount returns how often proc has called MPI_Init.
func (s *Store) InitCount(proc jobinfo.Proc) int { return s.ranks[proc].initCount }

// Join records that proc has entered MPI_Init. A wrapper script may run one MPI
// program after another, so whatever the rank has committed before is dropped.
func (s *Store) Join(proc jobinfo.Proc) {
	r := s.ranks[proc]
	r.stage = jobinfo.InMPI
	r.initCount++
	r.localData, r.remoteData = nil, nil
	r.ready = false

	// The first rank of this host to begin a program also drops the addresses of other
	// hosts' ranks, since they belong to the program before.
	if world := s.worlds[proc.World]; r.initCount > world.maxInitCount {
		world.maxInitCount = r.initCount
		s.dropFetched(proc.World)
		s.collected = nil
		s.send(&msg.Initialized{Proc: proc, InitCount: r.initCount})
	}
}

// Finalize records that proc has called MPI_Finalize.
func (s *Store) Finalize(proc jobinfo.Proc) {
	s.ranks[proc].stage = jobinfo.Finalized
	s.Ended(proc)
}

// Ended answers the fetches that wait for proc, since it will commit nothing more.
func (s *Store) Ended(proc jobinfo.Proc) { s.ranks[proc].markReady() }

// Abort passes a call of MPI_Abort to the launcher.
func (s *Store) Abort(proc jobinfo.Proc, code int) { s.send(&msg.Abort{Proc: proc, Code: code}) }
