package core

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"time"
)

// This file publishes a rank's address, and chooses and sets up the link to a peer.

// An endpoint says how to reach a rank. Ranks exchange it as JSON, through the launcher.
type endpoint struct {
	// For shared memory: two descriptors of a process, and the key that its inbox must hold.
	Pid     int
	InboxFD int `json:"Inbox"`
	WakeFD  int `json:"Bell"`
	Key     uint64

	// For TCP.
	Secret    []byte
	Port      uint16
	Addresses []netip.Addr
}

func endpointKey(rank int) string { return "go-rank-" + strconv.Itoa(rank) }

// publishEndpoint starts the listener, and returns once all ranks have published theirs.
func (e *Engine) publishEndpoint() error {
	port, err := e.listen()
	if err != nil {
		return fmt.Errorf("cannot listen for other ranks: %w", err)
	}
	data, _ := json.Marshal(endpoint{ // Marshal cannot fail on these types.
		Pid:       os.Getpid(),
		InboxFD:   e.inbox.fd,
		WakeFD:    e.wakeReadFD,
		Key:       e.inbox.head.key,
		Secret:    e.secret[:],
		Port:      port,
		Addresses: e.Addresses,
	})
	errPut := e.Launcher.Put(endpointKey(e.Rank), base64.RawURLEncoding.EncodeToString(data))
	return cmp.Or(errPut, e.Launcher.Barrier())
}

// lookUpEndpoint asks the launcher for a rank's endpoint. It runs without the mutex.
func (e *Engine) lookUpEndpoint(rank int) (endpoint, error) {
	var remote endpoint
	text, err := e.Launcher.Get(endpointKey(rank))
	data, _ := base64.RawURLEncoding.DecodeString(text) // Bad base64 shows up as bad JSON.
	if err = cmp.Or(err, json.Unmarshal(data, &remote)); err != nil {
		return remote, fmt.Errorf("it has left no address, so it may not be a Go program: %w", err)
	}
	return remote, nil
}

// connect starts to set up a peer's link in the background, unless that has been done or begun.
// A link is also how a rank learns that the peer has died, so a rank connects to peers that it only receives from.
func (e *Engine) connect(p *peer) {
	if p.link != nil || p.connecting || p.dead {
		return
	}
	p.connecting = true
	go func() {
		if e.peerConnectsFirst(p) {
			return
		}
		adopt, err := e.openLink(p.rank)
		e.mu.Lock()
		defer e.mu.Unlock()
		if err == nil {
			adopt(p)
		} else if !e.closed && p.link == nil { // One direction is enough, if the peer has connected meanwhile.
			e.markDead(p, "cannot be reached: "+err.Error())
		}
		e.wake()
	}()
}

// peerConnectsFirst gives a lower rank on another host a moment to connect, and reports whether it has.
// If both connected, each might send on a connection of its own, with no replies to carry TCP's acknowledgements.
func (e *Engine) peerConnectsFirst(p *peer) bool {
	const headStart = 10 * time.Millisecond
	if p.rank > e.Rank || e.Hosts[p.rank] == e.Hosts[e.Rank] {
		return false
	}
	time.Sleep(headStart)
	e.mu.Lock()
	defer e.mu.Unlock()
	return p.link != nil
}

// openLink does the slow part of connecting, without the mutex. The caller then runs adopt with the mutex.
// Ranks of one host use shared memory. They fall back to TCP if that cannot be opened, as between containers.
func (e *Engine) openLink(rank int) (adopt func(*peer), err error) {
	remote, err := e.lookUpEndpoint(rank)
	if err != nil {
		return nil, err
	}
	if e.Hosts[rank] == e.Hosts[e.Rank] {
		if !e.OnlyTCP {
			if in, wakeFD, err := openInbox(remote); err == nil {
				return func(p *peer) { e.adoptInbox(p, in, wakeFD) }, nil
			}
		}
		remote.Addresses = nil // With no address, dial uses loopback.
	}
	fd, err := e.dial(remote)
	return func(p *peer) { e.adoptSocket(p, fd) }, err
}

// setLink starts to send to a peer over l, unless the peer has a link already.
func (e *Engine) setLink(p *peer, l link) {
	if p.link == nil && !e.closed {
		p.link = l
		e.sendNotices(p)
		e.flush(p)
	}
}
