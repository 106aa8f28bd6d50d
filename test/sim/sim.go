// Package sim runs a job on thousands of hosts that are goroutines. The job,
// the relays, the stores and the PMI-1 engine are the real ones, over links in memory.
//
// The first host alone is a process of its own, with sockets to its children,
// so that its memory can be measured.
package sim

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

const (
	// AddressSize is the bytes that each rank brings to the fence.
	AddressSize = 64
	// Fanout is rankrun's default for a large job.
	Fanout = 16
)

// Figures are what a job has cost the first host, and one rank.
type Figures struct {
	Links                                      int
	BytesIn, BytesOut, MessagesIn, MessagesOut int64
	Memory                                     int64 // at its peak, resident
	ToRank                                     int64 // the most bytes that any rank was sent
	Time                                       time.Duration
	ProfileTime                                time.Duration // from the question for the profile to the end
}

// Run starts, fences and finishes a job with each ranks on each host. It fails if any rank reads a wrong address.
// It saves the job's profile in any files that are given.
func Run(hosts, each int, profileFiles ...string) (f Figures, err error) {
	c := &cluster{}
	if c.machine, err = topo.Parse(fmt.Sprintf("package:1 core:%d pu:1", each)); err != nil {
		return f, err
	}
	dir, err := os.MkdirTemp("", "rankrun-sim-")
	if err != nil {
		return f, err
	}
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", dir+"/socket")
	if err != nil {
		return f, err
	}
	defer listener.Close()
	go c.accept(listener)

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	first := exec.CommandContext(ctx, proc.Self)
	text, _ := json.Marshal(setup{listener.Addr().String(), hosts, each, profileFiles}) // cannot fail
	first.Env, first.Stderr = []string{role + "=" + string(text), "PATH=/usr/bin:/bin"}, os.Stderr
	began := time.Now()
	output, err := first.Output()
	if err != nil {
		return f, fmt.Errorf("the simulated job: %w", err)
	}
	err = json.Unmarshal(output, &f)
	f.Time, f.ToRank = time.Since(began), c.toRank.Load()
	if asked := c.askedAt.Load(); asked != nil {
		f.ProfileTime = time.Since(*asked)
	}
	return f, err
}

func (c *cluster) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			var host int32
			if binary.Read(conn, binary.BigEndian, &host) == nil {
				c.boot(int(host), tree.NewLink(conn, conn))
			}
		}()
	}
}
