// Package core is package mpi without its types: it moves bytes between ranks.
//
// An Engine is one rank. A mutex guards all of it, and whichever goroutine
// holds that moves every message on. Between two ranks, each direction is one
// ordered stream of frames, through shared memory or over TCP.
package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Launcher lets the ranks of a job find each other. It must be safe for concurrent use.
type Launcher interface {
	Put(key, value string) error
	Barrier() error // after which all that was Put can be got
	Get(key string) (string, error)
}

// A Config is what a rank knows when it starts.
type Config struct {
	Rank      int
	Hosts     []int32 // by rank: a number for its host
	Launcher  Launcher
	OnlyTCP   bool
	Addresses []netip.Addr // that other hosts may call; none if there is no other
	Verbose   io.Writer    // told of each collective's algorithm; may be nil
	InProcess bool         // the ranks are goroutines
	Page      *Page        // may be nil
}

// An Engine is one rank's end of all its traffic.
type Engine struct {
	Config
	mu     sync.Mutex
	closed bool
	ended  error // of calls once it is closed

	peers   []*peer // by rank; nil until used
	known   []*peer
	blocked []*peer // that have frames to send, and a link with no room
	posted  queue   // receives and probes that have no message yet
	spare   queue
	spares  int
	arrived uint64 // messages that were not expected
	window  int    // the bytes of those that one peer may send
	groups  map[uint64]*group
	notices []notice

	inbox    *inbox
	rings    []*inRing
	listener net.Listener
	sockets  []*socket
	mapped   []*inbox // of other ranks
	secret   [16]byte
	staging  []byte // for all sockets
	sleeper
	diary
}

// A peer is another rank, or this one.
type peer struct {
	rank    int
	link    link // nil until it is connected
	calling bool
	blocked bool
	dead    bool
	told    int // of the notices

	outgoing queue
	offered  queue // sends that wait for a receive
	lastID   uint32
	credit   int
	last     header // of the latest message sent

	ring       *inRing  // that it sends by, if it is on this host
	into       *Request // takes the bytes that are arriving
	left       int
	cleared    queue // receives that wait for the bytes of an offer
	unexpected queue
	owed       int
}

// A link carries frames to one peer.
type link interface {
	// write sends as much of a frame as there is room for, and reports whether that was the rest.
	write(r *Request) bool
}

// A card is how a rank is reached.
type card struct {
	Pid, Inbox, Bell int // the last two are descriptors
	Key              uint64
	Secret           []byte
	Port             uint16
	Addresses        []netip.Addr
}

// Start returns MPI_COMM_WORLD, once all ranks have called it.
func Start(config Config) (*Comm, error) {
	const budget, least, most = 16 << 20, 8 << 10, 512 << 10
	size := len(config.Hosts)
	e := &Engine{Config: config, peers: make([]*peer, size), window: min(max(budget/size, least), most), groups: map[uint64]*group{}}
	_, _ = rand.Read(e.secret[:]) // it never fails
	if err := e.open(); err != nil {
		e.release()
		return nil, err
	}
	members := make([]int32, size)
	for rank := range members {
		members[rank] = int32(rank)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.startTicking()
	return &Comm{e.newGroup(worldID, "MPI_COMM_WORLD", members), context.Background()}, nil
}

func (e *Engine) open() (err error) {
	if err := e.openSleeper(); err != nil {
		return err
	}
	if e.inbox, err = newInbox(e.neighbours()); err != nil {
		return fmt.Errorf("cannot make shared memory: %w", err)
	}
	e.peer(e.Rank).link = e.inbox.attach(e.Rank, e.bell[1])
	if len(e.Hosts) == 1 {
		return nil
	}
	own := card{Pid: os.Getpid(), Inbox: e.inbox.fd, Bell: e.bell[0], Key: e.inbox.head.key, Secret: e.secret[:], Addresses: e.Addresses}
	if own.Port, err = e.listen(); err != nil {
		return fmt.Errorf("cannot listen for other ranks: %w", err)
	}
	text, _ := json.Marshal(own) // it holds nothing that JSON lacks
	return cmp.Or(e.Launcher.Put(cardKey(e.Rank), base64.RawURLEncoding.EncodeToString(text)), e.Launcher.Barrier())
}

func cardKey(rank int) string { return "go-rank-" + strconv.Itoa(rank) }

// neighbours counts the ranks of this host.
func (e *Engine) neighbours() (n int) {
	for _, host := range e.Hosts {
		if host == e.Hosts[e.Rank] {
			n++
		}
	}
	return n
}

func (e *Engine) peer(rank int) *peer {
	if e.peers[rank] == nil {
		e.peers[rank] = &peer{rank: rank, credit: e.window}
		e.known = append(e.known, e.peers[rank])
	}
	return e.peers[rank]
}

// connect gives a peer a link, in the background. A link also tells of its peer's end.
func (e *Engine) connect(p *peer) {
	if p.link != nil || p.calling || p.dead {
		return
	}
	p.calling = true
	go func() {
		if e.isCalledFirst(p) {
			return
		}
		adopt, err := e.reach(p.rank)
		e.mu.Lock()
		defer e.mu.Unlock()
		if err == nil {
			adopt(p)
		} else if !e.closed && p.link == nil { // or else its own call has come through
			e.bury(p, "cannot be reached: "+err.Error())
		}
		e.wake()
	}()
}

// isCalledFirst gives a lower rank on another host a moment to call. If both did, each
// might send on a connection of its own, where no answer carries TCP's acknowledgements.
func (e *Engine) isCalledFirst(p *peer) bool {
	const moment = 10 * time.Millisecond
	if p.rank > e.Rank || e.Hosts[p.rank] == e.Hosts[e.Rank] {
		return false
	}
	time.Sleep(moment)
	e.mu.Lock()
	defer e.mu.Unlock()
	return p.link != nil
}

// reach runs without the mutex, and its result with it. A neighbour whose memory is out of reach, as in another container, gets TCP.
func (e *Engine) reach(rank int) (adopt func(*peer), err error) {
	var theirs card
	text, err := e.Launcher.Get(cardKey(rank))
	data, _ := base64.RawURLEncoding.DecodeString(text) // then it is no JSON
	if err = cmp.Or(err, json.Unmarshal(data, &theirs)); err != nil {
		return nil, fmt.Errorf("it has left no address, so it may not be a Go program: %w", err)
	}
	if e.Hosts[rank] == e.Hosts[e.Rank] {
		if !e.OnlyTCP {
			if in, bell, err := openInbox(theirs); err == nil {
				return func(p *peer) { e.adoptInbox(p, in, bell) }, nil
			}
		}
		theirs.Addresses = nil
	}
	fd, err := e.dial(theirs)
	return func(p *peer) { e.adoptSocket(p, fd) }, err
}

// linked starts to use a peer's link.
func (e *Engine) linked(p *peer, l link) {
	if p.link == nil && !e.closed {
		p.link = l
		e.passNotices(p)
		e.flush(p)
	}
}

// Finalize waits for all ranks to call it, and frees what the rank holds.
func (c *Comm) Finalize() error {
	e := c.Engine
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return e.ended
	}
	e.finalizing = true
	e.steps++
	last := &Comm{e.newGroup(finalID, "", c.members), c.ctx}
	e.mu.Unlock()
	// After these two barriers, nobody can take this rank's exit for a crash.
	err := last.Barrier()
	if err != nil && c.ctx.Err() != nil { // to close would make others fail before this rank has said why
		return err
	}
	if err == nil && len(e.Hosts) > 1 {
		stray := e.leftOver()
		e.Stop(ErrFinalized)
		err = cmp.Or(e.Launcher.Barrier(), stray)
	}
	e.Close()
	return err
}

// Stop fails all calls with err, and keeps the rank's links.
func (e *Engine) Stop(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.closed, e.ended = true, cmp.Or(e.ended, err); e.asleep; e.woken.Wait() {
		e.wake()
	}
}

// Close stops the rank, and its peers take it for dead.
func (e *Engine) Close() {
	e.Stop(ErrFinalized)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.release()
}

func (e *Engine) release() {
	if e.listener != nil {
		_ = e.listener.Close()
	}
	for fd := range e.watched {
		_ = unix.Close(fd)
	}
	for _, in := range append(e.mapped, e.inbox) {
		in.close()
	}
	e.Page.setStage(stageFinalized, e.steps+1)
	e.listener, e.watched, e.mapped, e.inbox, e.rings, e.sockets, e.blocked = nil, nil, nil, nil, nil, nil, nil
}
