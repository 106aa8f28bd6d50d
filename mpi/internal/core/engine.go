package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"
)

// This file holds the state of a rank, and its start and end.

// A Launcher lets the ranks of a job find each other. It must be safe for concurrent use.
type Launcher interface {
	Put(key, value string) error
	// Barrier waits for all ranks. After it, Get can return whatever any of them has Put.
	Barrier() error
	Get(key string) (string, error)
}

// A Config is what a rank knows when it starts.
type Config struct {
	Rank      int
	Hosts     []int32 // for each rank, a number that identifies its host
	Launcher  Launcher
	OnlyTCP   bool
	Addresses []netip.Addr // where other hosts may connect; empty if the job has one host
	Verbose   io.Writer    // if not nil, gets the name of each collective's algorithm
	InProcess bool         // the ranks are goroutines of one process
	Page      *Page        // may be nil
}

// An Engine is one rank's end of all its traffic.
type Engine struct {
	Config
	mu       sync.Mutex
	closed   bool
	closeErr error // what calls return once the engine is closed

	peers       []*peer // indexed by rank; an element is nil until that peer is used
	usedPeers   []*peer // the elements of peers that are not nil
	blocked     []*peer // peers that have frames to send, and a link with no room
	posted      queue   // receives and probes that have no message yet
	freeList    queue   // requests that can be reused
	freeCount   int
	arrivals    uint64 // counts the messages that have arrived before their receive
	creditLimit int    // the bytes of such messages that one peer may have here
	comms       map[uint64]*communicator
	notices     []notice

	inbox       *inbox
	rings       []*inRing // the rings of inbox that have a sender
	listener    net.Listener
	sockets     []*socket
	peerInboxes []*inbox
	secret      [16]byte // a peer must show that it knows this in order to connect over TCP
	readBuffer  []byte   // shared by all sockets
	poller
	callLog
	pageState
	waitState
}

// A peer is the state of the traffic with one rank. A rank is also its own peer.
type peer struct {
	rank        int
	link        link // nil until the peer is connected
	connecting  bool
	blocked     bool // the peer is in Engine.blocked
	dead        bool
	noticesSent int // how many of Engine.notices it has been sent

	// The sending side.
	outgoing         queue // frames that wait for room in the link
	awaitingCTS      queue // rendezvous sends that wait for a matching receive
	lastRendezvousID uint32
	credit           int    // the bytes that may still be sent eagerly
	lastSent         header // the latest message that went through a request

	// The receiving side.
	ring         *inRing  // the ring that the peer writes to, if it uses shared memory
	incoming     *Request // takes the payload that is arriving; nil between frames
	remaining    int      // the bytes of that payload that are still to come
	awaitingData queue    // rendezvous receives that have sent their CTS
	unexpected   queue    // messages that no receive has matched yet
	creditOwed   int      // credit that has been freed here, and not yet given back
}

// A link carries frames to one peer.
type link interface {
	// write sends as much of a frame as there is room for, and reports whether the frame is now complete.
	write(r *Request) bool
}

// Start returns MPI_COMM_WORLD, once all ranks have called it.
func Start(config Config) (*Comm, error) {
	const totalCredit, minCredit, maxCredit = 16 << 20, 8 << 10, 512 << 10
	size := len(config.Hosts)
	e := &Engine{
		Config:      config,
		peers:       make([]*peer, size),
		creditLimit: min(max(totalCredit/size, minCredit), maxCredit),
		comms:       map[uint64]*communicator{},
		waitState:   newWaitState(config.Page),
	}
	_, _ = rand.Read(e.secret[:]) // rand.Read never fails.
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
	return &Comm{e.newCommunicator(worldID, "MPI_COMM_WORLD", members), context.Background()}, nil
}

// open makes the rank reachable. Start calls it without the mutex.
func (e *Engine) open() (err error) {
	if err := e.openPoller(); err != nil {
		return err
	}
	if e.inbox, err = newInbox(e.localRankCount()); err != nil {
		return fmt.Errorf("cannot make shared memory: %w", err)
	}
	e.peer(e.Rank).link = e.inbox.attach(e.Rank, e.wakeWriteFD)
	if len(e.Hosts) == 1 {
		return nil
	}
	return e.publishEndpoint()
}

// localRankCount returns the number of ranks on this host, this one included.
func (e *Engine) localRankCount() (n int) {
	for _, host := range e.Hosts {
		if host == e.Hosts[e.Rank] {
			n++
		}
	}
	return n
}

// peer returns the state for a rank, and creates it on first use.
func (e *Engine) peer(rank int) *peer {
	if e.peers[rank] == nil {
		e.peers[rank] = &peer{rank: rank, credit: e.creditLimit}
		e.usedPeers = append(e.usedPeers, e.peers[rank])
	}
	return e.peers[rank]
}

// Finalize waits for all ranks to call it, and frees what the rank holds.
//
// It has two barriers. The first, over the links, shows that every rank has made its last call. The second, through
// the launcher, shows that every rank has stopped polling, so that none takes this rank's exit for a crash.
func (c *Comm) Finalize() error {
	e := c.Engine
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return e.closeErr
	}
	e.finalizing = true
	e.completions++
	e.updatePage()
	final := &Comm{e.newCommunicator(finalizeID, "", c.members), c.ctx}
	e.mu.Unlock()

	err := final.Barrier()
	if err != nil && c.ctx.Err() != nil {
		// The links stay open. Closing them would make other ranks fail before this one has printed its own error.
		return err
	}
	if err == nil && len(e.Hosts) > 1 {
		errMismatch := e.checkUnreceived()
		e.Stop(ErrFinalized)
		err = cmp.Or(e.Launcher.Barrier(), errMismatch)
	}
	e.Close()
	return err
}

// Stop makes all current and later calls fail with err. The links stay open, so peers notice nothing.
func (e *Engine) Stop(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.closeErr = cmp.Or(e.closeErr, err)
	for e.asleep {
		e.wake()
		e.woken.Wait()
	}
}

// Close stops the rank and closes its links. A peer that still polls takes it for dead.
func (e *Engine) Close() {
	e.Stop(ErrFinalized)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.release()
}

// release frees the engine's descriptors and shared memory. It may be called twice, and after a partial open.
func (e *Engine) release() {
	if e.listener != nil {
		_ = e.listener.Close()
		e.listener = nil
	}
	for fd := range e.handlers {
		_ = unix.Close(fd)
	}
	e.handlers = nil
	e.sockets = nil

	for _, in := range append(e.peerInboxes, e.inbox) {
		in.close()
	}
	e.peerInboxes = nil
	e.inbox = nil
	e.rings = nil
	e.blocked = nil
	e.Page.setStage(stageFinalized, e.completions+1)
}
