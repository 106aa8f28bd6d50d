package sim

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// role is the variable that makes a process the first host. It holds a setup in JSON.
const role = "RANKRUN_SIMULATION"

type setup struct {
	Socket       string
	Hosts, Each  int
	ProfileFiles []string
}

// ServeAsFirstHost returns at once, unless Run has started this process. A program that calls Run must call it first.
func ServeAsFirstHost() {
	var s setup
	if json.Unmarshal([]byte(os.Getenv(role)), &s) != nil {
		return
	}
	list := &hostlist.List{Source: "the simulation", Style: hostlist.Option}
	for host := range s.Hosts {
		list.Entries = append(list.Entries, hostlist.Entry{Host: hostlist.Host{Name: hostname(host)}, Slots: s.Each})
	}
	m := &meter{socket: s.Socket}
	var spec job.Spec
	spec.Programs = []jobinfo.App{{Argv: []string{"simulated"}}}
	spec.Request = place.Request{Apps: []place.App{{Hosts: list}}}
	spec.Shell = remote.Shell{Commands: [][]string{{"false"}}, Timeout: time.Minute}
	spec.Fanout = Fanout
	spec.ProfileFiles = s.ProfileFiles
	spec.LinkTimeout = time.Minute
	spec.NewStarter = func(hub *tree.Hub) tree.Starter {
		m.hub = hub
		return m
	}
	status := job.Run(&spec)
	_, peak, _ := strings.Cut(string(proc.Read(os.Getpid(), "status")), "VmHWM:")
	kibibytes, _ := strconv.ParseInt(strings.Fields(peak)[0], 10, 64)
	_ = json.NewEncoder(os.Stdout).Encode(Figures{ // the reader notices
		Links: m.links, Memory: kibibytes << 10,
		BytesIn: m.bytesIn.Load(), BytesOut: m.bytesOut.Load(),
		MessagesIn: m.messagesIn.Load(), MessagesOut: m.messagesOut.Load(),
	})
	os.Exit(status)
}

// A meter is the first host's Starter. It counts what its links carry.
type meter struct {
	socket                                     string
	hub                                        *tree.Hub
	links                                      int
	bytesIn, bytesOut, messagesIn, messagesOut atomic.Int64
}

func (m *meter) StartAgent(int) error { return os.ErrInvalid } // it has no ranks

func (m *meter) Release(time.Duration) { m.hub.Close() }

func (m *meter) Handle(order msg.Message) {
	start, ok := order.(*msg.Start)
	if !ok {
		return
	}
	for _, target := range start.Targets {
		conn, err := net.Dial("unix", m.socket)
		if err == nil {
			err = binary.Write(conn, binary.BigEndian, int32(target.Host))
		}
		if err != nil {
			go m.hub.Report(&msg.NotReached{Host: target.Host, Reason: fmt.Sprint(err)})
			continue
		}
		m.links++
		counted := countedConn{conn, m}
		m.hub.Attach(target.Host, peerOf(countedWire{tree.NewLink(counted, counted), m}))
	}
}

type countedConn struct {
	net.Conn
	*meter
}

func (c countedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.bytesIn.Add(int64(n))
	return n, err
}

func (c countedConn) Write(data []byte) (int, error) {
	c.bytesOut.Add(int64(len(data)))
	return c.Conn.Write(data)
}

type countedWire struct {
	tree.Conn
	*meter
}

func (w countedWire) Post(f tree.Frame) {
	w.messagesOut.Add(1)
	w.Conn.Post(f)
}

func (w countedWire) Next() (tree.Frame, error) {
	defer w.messagesIn.Add(1)
	return w.Conn.Next()
}
