package agentstate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
	"github.com/rankrun/rankrun/internal/wireup/pmi"
	"github.com/rankrun/rankrun/internal/wireup/pmix"
)

// This file joins the ranks' connections to the PMI and PMIx engines, and turns the engines' callbacks into effects.

// wrapperLag is how long a wrapper may outlive a program that did not finalize, before that is reported.
const wrapperLag = 2 * time.Second

// A connection is a rank's PMI socket, or a connection to the PMIx port. It has one of the two sessions.
type connection struct {
	id   ConnID
	proc jobinfo.Proc // zero until a PMIx client has said who it is

	pmi       *pmi.Session
	rankPid   int // the process that was given the PMI socket
	clientPid int // the latest other process that has written to it

	pmix *pmix.Session
}

// wireup holds the key-value store and the open connections.
type wireup struct {
	out      *queue
	hostname string
	pmiFD    int

	store    *kvs.Store
	server   *pmix.Server // nil until the host is prepared
	secret   string       // the job's namespace prefix
	tempDir  string
	topology TopologyFound

	conns  map[ConnID]*connection
	pmiOf  map[jobinfo.Proc]ConnID
	pmixOf map[jobinfo.Proc]ConnID // the latest, since a wrapper may run one MPI program after another
}

// newWireup returns a wireup that calls onInit when the host's first rank of a world is in MPI_Init.
func newWireup(out *queue, config Config, onInit func(*msg.Initialized)) *wireup {
	send := func(m msg.Message) {
		out.send(m)
		if first, ok := m.(*msg.Initialized); ok {
			onInit(first)
		}
	}
	return &wireup{
		out:      out,
		hostname: config.Hostname,
		pmiFD:    config.PMIFD,
		store:    kvs.NewStore(config.Host, config.Hostname, send),
		conns:    map[ConnID]*connection{},
		pmiOf:    map[jobinfo.Proc]ConnID{},
		pmixOf:   map[jobinfo.Proc]ConnID{},
	}
}

// listen makes the PMIx server, now that its port is known.
func (w *wireup) listen(namespacePrefix string, port int) {
	w.secret = namespacePrefix
	w.server = pmix.NewServer(pmix.Config{
		Store:           w.store,
		NamespacePrefix: namespacePrefix,
		Port:            port,
		TempDir:         func() string { return w.tempDir },
		Topology:        func() string { return w.topology.XML },
		Log:             w.out.log,
		RemoveAtEnd:     func(path string) { w.out.add(RemoveAtEnd{Path: path}) },
	})
}

// env returns, for each rank of a launch, the variables that lead it to PMI and PMIx.
func (w *wireup) env(launch *msg.Launch) [][]string {
	env := make([][]string, len(launch.Ranks))
	for i, assignment := range launch.Ranks {
		proc := jobinfo.Proc{World: launch.World.ID, Rank: assignment.Rank}
		env[i] = slices.Concat(pmi.Env(w.pmiFD, launch.World, assignment, len(launch.Ranks)), w.server.Env(proc))
	}
	return env
}

// writer returns an engine's callback for replies. It copies them, since an engine may reuse its buffer.
func (w *wireup) writer(conn ConnID) func([]byte) {
	return func(data []byte) { w.out.add(Write{Conn: conn, Data: slices.Clone(data)}) }
}

func (w *wireup) openPMI(e RankStarted) {
	// MPICH shows the name of the key-value space in /dev/shm, so that name must not give the secret away.
	hash := sha256.Sum256([]byte(w.secret + "pmi"))
	session := pmi.NewSession(pmi.Config{
		Store:    w.store,
		Proc:     e.Proc,
		Space:    fmt.Sprintf("kvs_%x_%d", hash[:8], e.Proc.World),
		Topology: w.topology.Path,
		Send:     w.writer(e.PMI),
		Notify:   func(text string) { w.out.notice("%v on %s %s", e.Proc, w.hostname, text) },
	})
	w.conns[e.PMI] = &connection{id: e.PMI, proc: e.Proc, pmi: session, rankPid: e.Pid}
	w.pmiOf[e.Proc] = e.PMI
}

func (w *wireup) openPMIx(e PMIxConnected) {
	w.tempDir = e.TempDir
	w.conns[e.Conn] = &connection{id: e.Conn, pmix: w.server.NewSession(w.writer(e.Conn))}
}

// feed passes bytes to their session. If they break the protocol, it closes the connection and returns it.
func (w *wireup) feed(e Requested) (closed *connection) {
	c := w.conns[e.Conn]
	if c == nil {
		return nil
	}
	var accepted bool
	if c.pmi != nil {
		accepted = w.feedPMI(c, e)
	} else {
		accepted = w.feedPMIx(c, e)
	}
	if accepted {
		return nil
	}
	w.out.add(Reject{Conn: c.id})
	return w.close(c.id)
}

func (w *wireup) feedPMI(c *connection, e Requested) (accepted bool) {
	// A wrapper holds the PMI socket too, so the socket stays open when the MPI program behind it dies.
	// That program's process is therefore watched.
	if e.Sender != 0 && e.Sender != c.rankPid && e.Sender != c.clientPid {
		c.clientPid = e.Sender
		w.out.add(AwaitClient{Proc: c.proc, Pid: e.Sender})
	}
	err := c.pmi.Feed(e.Data)
	if err != nil {
		w.out.notice("closed the PMI connection of %v on %s: %v", c.proc, w.hostname, err)
	}
	return err == nil
}

func (w *wireup) feedPMIx(c *connection, e Requested) (accepted bool) {
	err := c.pmix.Feed(e.Data)
	proc, known := c.pmix.Proc()
	if known && c.proc != proc {
		c.proc = proc
		w.pmixOf[proc] = c.id
	}
	switch {
	case err != nil && known:
		w.out.notice("closed the PMIx connection of %v on %s: %v", proc, w.hostname, err)
	case err != nil:
		w.out.notice("closed a PMIx connection on %s: %v", w.hostname, err)
	}
	return err == nil
}

// close ends a connection's session, and returns the connection. It returns nil for one that is closed already.
func (w *wireup) close(conn ConnID) (closed *connection) {
	c := w.conns[conn]
	if c == nil {
		return nil
	}
	delete(w.conns, conn)
	if c.pmi != nil {
		delete(w.pmiOf, c.proc)
		return c
	}
	if w.pmixOf[c.proc] == conn {
		delete(w.pmixOf, c.proc)
	}
	if unfinalized := c.pmix.Close(); unfinalized {
		w.out.after(wrapperLag, vanishCheckDue{Proc: c.proc})
	}
	return c
}

// connectionsOf returns a rank's PMI socket and its latest PMIx connection, as far as they are open.
func (w *wireup) connectionsOf(proc jobinfo.Proc) []ConnID {
	return slices.DeleteFunc([]ConnID{w.pmiOf[proc], w.pmixOf[proc]}, func(conn ConnID) bool { return conn == 0 })
}

// leftUnfinalized reports whether a rank is between MPI_Init and MPI_Finalize, with no PMIx session.
func (w *wireup) leftUnfinalized(proc jobinfo.Proc) bool {
	return !w.server.Connected(proc) && w.store.Stage(proc) == jobinfo.InMPI
}
