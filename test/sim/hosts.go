package sim

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/launch/guard"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
	"github.com/rankrun/rankrun/internal/wireup/pmi"
)

// A cluster is all hosts but the first.
type cluster struct {
	machine *topo.Machine
	toRank  atomic.Int64              // the most bytes that one has been sent
	askedAt atomic.Pointer[time.Time] // for a profile
}

// boot runs a host's guard until its parent closes the link.
func (c *cluster) boot(host int, parent tree.Conn) {
	relay := guard.NewRelay(host, peerOf(parent), func(hub *tree.Hub) tree.Starter { return starter{c, hub} })
	relay.Report(&msg.Hello{MachineID: hostname(host), Hostname: hostname(host), Topology: c.machine})
	relay.Serve()
}

func hostname(host int) string { return fmt.Sprintf("n%d.invalid", host) }

// A starter starts goroutines where a real one starts processes.
type starter struct {
	*cluster
	hub *tree.Hub
}

func (s starter) StartAgent(host int) error {
	near, far := newWires()
	s.hub.Attach(host, tree.Peer{Conn: near, Explain: error.Error, IsReachable: func() bool { return true }})
	go (&agent{cluster: s.cluster, host: host, wire: far, codec: msg.NewCodec()}).serve()
	return nil
}

func (s starter) Handle(order msg.Message) {
	if start, ok := order.(*msg.Start); ok {
		for _, target := range start.Targets {
			near, far := newWires()
			s.hub.Attach(target.Host, peerOf(near))
			go s.boot(target.Host, far)
		}
	}
}

func (s starter) Release(time.Duration) { s.hub.Close() }

// An agent has the real store and PMI-1 sessions, and ranks that are a script.
type agent struct {
	*cluster
	host  int
	wire  wire
	codec *msg.Codec
	ranks []*rank
}

func (a *agent) send(m msg.Message) {
	a.wire.Post(tree.Frame{Host: a.host, Body: a.codec.Append(nil, m)})
}

func (a *agent) serve() {
	defer a.wire.Close()
	store := kvs.NewStore(a.host, hostname(a.host), a.send)
	var assignments []jobinfo.Assignment
	var hasSamples bool
	for {
		f, err := a.wire.Next()
		if err != nil {
			return
		}
		m, _ := f.Decode(a.codec)
		switch m := m.(type) {
		case *msg.Assignments:
			assignments = m.Ranks
		case *msg.Launch:
			m.Ranks, m.HostID, hasSamples = assignments, a.host, m.Profile
			store.Add(m)
			for _, own := range assignments {
				proc := jobinfo.Proc{World: m.World.ID, Rank: own.Rank}
				a.ranks = append(a.ranks, startRank(store, proc, m.World.Size))
			}
		case *msg.FenceOut:
			store.Handle(m)
			a.finishRanks(store)
		case *msg.Profile:
			a.askedAt.CompareAndSwap(nil, new(time.Now()))
			answer := &msg.Profiled{AnswerHeader: msg.AnswerHeader{ID: m.ID}}
			if hasSamples {
				answer.Samples = samplesOf(a.host, assignments, m.Request)
				answer.Samples.Clock = time.Now().UnixNano()
			}
			a.send(answer)
		case *msg.Stop:
			a.send(&msg.Done{})
			return
		case *msg.Heartbeat:
			a.send(m)
		}
	}
}

func (a *agent) finishRanks(store *kvs.Store) {
	for _, r := range a.ranks {
		status := syscall.WaitStatus(1 << 8)
		if r.finish() {
			status = 0
		}
		for most := a.toRank.Load(); int64(r.received) > most && !a.toRank.CompareAndSwap(most, int64(r.received)); {
			most = a.toRank.Load()
		}
		a.send(&msg.Exited{
			Proc: r.Proc, Status: status, Stage: store.Stage(r.Proc), InitCount: store.InitCount(r.Proc),
		})
	}
}

// A rank publishes an address, enters a barrier, and reads the addresses of two others.
type rank struct {
	*pmi.Session
	size, received int
	reply          string
}

func address(rank int) string { return fmt.Sprintf("%0*x", AddressSize, rank) }

func startRank(store *kvs.Store, proc jobinfo.Proc, size int) *rank {
	r := &rank{size: size}
	receive := func(data []byte) {
		r.reply = string(data)
		r.received += len(data)
	}
	r.Session = pmi.NewSession(pmi.Config{
		Store: store, Proc: proc, Space: "kvs", Notify: func(string) {}, Send: receive,
	})
	r.ask("cmd=init pmi_version=1 pmi_subversion=1")
	r.ask("cmd=get_maxes")
	r.ask("cmd=get kvsname=kvs key=PMI_process_mapping")
	r.ask(fmt.Sprintf("cmd=put kvsname=kvs key=bc-%d value=%s", proc.Rank, address(proc.Rank)))
	r.ask("cmd=barrier_in")
	return r
}

func (r *rank) ask(request string) string {
	r.reply = ""
	if r.Feed([]byte(request+"\n")) != nil {
		return ""
	}
	return r.reply
}

// finish reports whether the barrier has ended and brought the right addresses.
func (r *rank) finish() bool {
	right := strings.Contains(r.reply, "barrier_out")
	for _, step := range []int{1, r.size / 2} {
		peer := (r.Proc.Rank + step) % r.size
		reply := r.ask(fmt.Sprintf("cmd=get kvsname=kvs key=bc-%d", peer))
		right = right && strings.Contains(reply, "value="+address(peer))
	}
	r.ask("cmd=finalize")
	return right
}
