// Package kvs is the key-value store under both wire-up protocols.
//
// Each host has a Store, which the PMI and PMIx engines of its ranks share. The
// job has a Center, which completes the hosts' fences and keeps published names.
// A guard that relays for other hosts has a Joiner. None does I/O, reads a
// clock or locks: they send messages and answer through callbacks, and their
// owner calls them from one goroutine at a time.
package kvs

import (
	"iter"
	"maps"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A World is one MPI_COMM_WORLD as a host sees it.
type World struct {
	jobinfo.World
	Local          idset.Set // the ranks on this host
	HostID         int
	Oversubscribed bool

	pairs    map[string]string // put on this host
	unshared []byte            // the records of those put since the last barrier
	shared   []sharedPairs     // oldest first
	rounds   int               // the most that any rank here has had
	awaited  int               // the last round in which one has waited for the whole world
}

// sharedPairs are what one barrier has brought.
type sharedPairs struct {
	table
	round int
}

// rank is the state of a rank on this host.
type rank struct {
	seat      jobinfo.Assignment
	stage     jobinfo.Stage
	rounds    int      // calls of MPI_Init
	near, far []byte   // its data for ranks on this host, and on others
	settled   bool     // it has committed or ended, so nobody need wait for it
	waiters   []func() // called once it is settled
}

// A Store holds what one host knows.
type Store struct {
	host     int
	hostname string
	send     func(msg.Message)

	worlds    map[int]*World
	ranks     map[jobinfo.Proc]*rank
	cards     map[jobinfo.Proc]jobinfo.ProcInfo // fetched from other hosts
	collected []table                           // the cards that fences have brought, newest first
	fences    map[string][]*round
	calls     map[uint64]func(*msg.Reply)
	lastID    uint64
}

// NewStore returns the store of one host. send delivers a message to the job.
func NewStore(host int, hostname string, send func(msg.Message)) *Store {
	return &Store{
		host: host, hostname: hostname, send: send,
		worlds: map[int]*World{}, ranks: map[jobinfo.Proc]*rank{}, cards: map[jobinfo.Proc]jobinfo.ProcInfo{},
		fences: map[string][]*round{}, calls: map[uint64]func(*msg.Reply){},
	}
}

// Hostname returns the name by which ranks know this host.
func (s *Store) Hostname() string { return s.hostname }

// Add makes a world known.
func (s *Store) Add(launch *msg.Launch) {
	for _, seat := range launch.Ranks {
		s.ranks[jobinfo.Proc{World: launch.World.ID, Rank: seat.Rank}] = &rank{seat: seat}
	}
	s.worlds[launch.World.ID] = &World{
		World: launch.World, Local: ranksOf(launch.Ranks), HostID: launch.HostID,
		Oversubscribed: launch.Oversubscribed, pairs: map[string]string{},
	}
}

// Forget removes a world whose ranks have all ended.
func (s *Store) Forget(id int) {
	world := s.worlds[id]
	if world == nil {
		return
	}
	for rank := range world.Local.All() {
		delete(s.ranks, jobinfo.Proc{World: id, Rank: rank})
	}
	delete(s.worlds, id)
	maps.DeleteFunc(s.cards, func(proc jobinfo.Proc, _ jobinfo.ProcInfo) bool { return proc.World == id })
	maps.DeleteFunc(s.fences, func(_ string, rounds []*round) bool {
		return slices.ContainsFunc(rounds[0].fence.Members, func(group jobinfo.Group) bool { return group.World == id })
	})
}

// World returns a world, or nil if there is none with that id.
func (s *Store) World(id int) *World { return s.worlds[id] }

// IsLocal reports whether proc is a rank of this host. The methods that act
// for a rank take only such ranks.
func (s *Store) IsLocal(proc jobinfo.Proc) bool { return s.ranks[proc] != nil }

// Stage returns how far proc has come.
func (s *Store) Stage(proc jobinfo.Proc) jobinfo.Stage { return s.ranks[proc].stage }

// InitCount returns how often proc has called MPI_Init.
func (s *Store) InitCount(proc jobinfo.Proc) int { return s.ranks[proc].rounds }

// Join records that proc is in MPI_Init. A wrapper may run one MPI program after another.
func (s *Store) Join(proc jobinfo.Proc) {
	r := s.ranks[proc]
	r.stage, r.near, r.far, r.settled = jobinfo.InMPI, nil, nil, false
	r.rounds++
	if world := s.worlds[proc.World]; r.rounds > world.rounds {
		world.rounds = r.rounds
		// Their addresses belong to the program before.
		maps.DeleteFunc(s.cards, func(peer jobinfo.Proc, _ jobinfo.ProcInfo) bool { return peer.World == proc.World })
		s.collected = nil
		s.send(&msg.Initialized{Proc: proc, InitCount: r.rounds})
	}
}

// Finalize records that proc has left MPI in good order.
func (s *Store) Finalize(proc jobinfo.Proc) {
	s.ranks[proc].stage = jobinfo.Finalized
	s.Ended(proc)
}

// Ended releases those who wait for data that proc will never commit.
func (s *Store) Ended(proc jobinfo.Proc) { s.ranks[proc].settle() }

// Abort passes a call of MPI_Abort to the job.
func (s *Store) Abort(proc jobinfo.Proc, code int) { s.send(&msg.Abort{Proc: proc, Code: code}) }

// Commit replaces the data that proc offers to ranks on this host and on others.
func (s *Store) Commit(proc jobinfo.Proc, near, far []byte) {
	r := s.ranks[proc]
	r.near, r.far = near, far
	r.settle()
}

// Committed returns what proc last gave to Commit.
func (s *Store) Committed(proc jobinfo.Proc) (near, far []byte) {
	return s.ranks[proc].near, s.ranks[proc].far
}

func (r *rank) settle() {
	waiters := r.waiters
	r.settled, r.waiters = true, nil
	for _, wake := range waiters {
		wake()
	}
}

// ProcInfo returns the card of proc as ranks of this host see it.
func (s *Store) ProcInfo(proc jobinfo.Proc) jobinfo.ProcInfo {
	r := s.ranks[proc]
	return jobinfo.ProcInfo{World: proc.World, Assignment: r.seat, Hostname: s.hostname, HostID: s.worlds[proc.World].HostID, Data: r.near}
}

func (s *Store) farCard(proc jobinfo.Proc) jobinfo.ProcInfo {
	card := s.ProcInfo(proc)
	card.Data, card.Assignment.CPUs, card.Assignment.Locality = s.ranks[proc].far, nil, ""
	return card
}

// Neighbours yields the cards of a world's ranks on this host that have committed.
func (s *Store) Neighbours(world int) iter.Seq[jobinfo.ProcInfo] {
	return func(yield func(jobinfo.ProcInfo) bool) {
		for id := range s.worlds[world].Local.All() {
			if proc := (jobinfo.Proc{World: world, Rank: id}); s.ranks[proc].near != nil && !yield(s.ProcInfo(proc)) {
				return
			}
		}
	}
}

// Cached returns the card of a rank on another host, if a fence or a fetch has brought it.
func (s *Store) Cached(proc jobinfo.Proc) (jobinfo.ProcInfo, bool) {
	card, ok := s.cards[proc]
	for i := 0; !ok && i < len(s.collected) && !s.IsLocal(proc); i++ {
		card, ok = s.collected[i].card(proc)
	}
	return card, ok
}

// Fetch finds the present card of any rank, or nil if there is no such rank.
// With wait it first lets the rank commit.
func (s *Store) Fetch(proc jobinfo.Proc, wait bool, done func(*jobinfo.ProcInfo)) {
	if r := s.ranks[proc]; r != nil {
		r.when(wait, func() { done(new(s.ProcInfo(proc))) })
		return
	}
	s.send(&msg.Fetch{Proc: proc, Wait: wait, Request: s.call(func(reply *msg.Reply) {
		if reply.Info != nil {
			s.cards[proc] = *reply.Info
		}
		done(reply.Info)
	})})
}

func (r *rank) when(wait bool, do func()) {
	if wait && !r.settled {
		r.waiters = append(r.waiters, do)
		return
	}
	do()
}

// Put sets a PMI-1 key. Other hosts see it after the next Barrier.
func (s *Store) Put(world int, key, value string) {
	w := s.worlds[world]
	w.pairs[key] = value
	w.unshared = appendRecord(w.unshared, []byte(key), []byte(value))
}

// Get returns a PMI-1 key.
func (s *Store) Get(world int, key string) (string, bool) {
	w := s.worlds[world]
	if value, ok := w.pairs[key]; ok {
		return value, true
	}
	for _, pairs := range slices.Backward(w.shared) {
		if value, ok := pairs.find([]byte(key)); ok {
			return string(value), true
		}
	}
	return "", false
}

func (s *Store) call(done func(*msg.Reply)) msg.RequestID {
	s.lastID++
	s.calls[s.lastID] = done
	return msg.RequestID{Host: s.host, ID: s.lastID}
}

// Publish sends request to the job, and its reply to done.
func (s *Store) Publish(request *msg.Publish, done func(*msg.Reply)) {
	request.Request = s.call(done)
	s.send(request)
}

// Lookup sends request to the job, and its reply to done.
func (s *Store) Lookup(request *msg.Lookup, done func(*msg.Reply)) {
	request.Request = s.call(done)
	s.send(request)
}

// Unpublish sends request to the job, and its reply to done.
func (s *Store) Unpublish(request *msg.Unpublish, done func(*msg.Reply)) {
	request.Request = s.call(done)
	s.send(request)
}

// Spawn sends request to the job, and its reply to done.
func (s *Store) Spawn(request *msg.Spawn, done func(*msg.Reply)) {
	request.Request = s.call(done)
	s.send(request)
}

// Handle takes a message from the job. It passes over those that are not wire-up.
func (s *Store) Handle(m msg.Message) {
	switch m := m.(type) {
	case *msg.FenceOut:
		s.release(m)
	case *msg.Fetch:
		if r := s.ranks[m.Proc]; r != nil {
			r.when(m.Wait, func() { s.send(&msg.Reply{Request: m.Request, Info: new(s.farCard(m.Proc))}) })
		}
	case *msg.Forget:
		s.Forget(m.World)
	case *msg.Reply:
		if done := s.calls[m.Request.ID]; done != nil {
			delete(s.calls, m.Request.ID)
			done(m)
		}
	}
}
