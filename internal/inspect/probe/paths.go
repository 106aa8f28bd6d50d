package probe

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file tests network paths, as the client of other hosts' echo servers.

// A Target is a Path to try, and the port of the echo server at its end.
type Target struct {
	facts.Path
	Port int
}

// TryAll tests each target, and returns the paths with their results. It tests them concurrently, unless they are to be
// timed, since they would then slow each other.
func TryAll(token string, targets []Target, timed bool) []facts.Path {
	const maxConcurrent = 64
	paths := make([]facts.Path, len(targets))
	slots := make(chan struct{}, maxConcurrent)
	var trying sync.WaitGroup
	for i, t := range targets {
		slots <- struct{}{}
		trying.Go(func() {
			paths[i] = t.try(token, timed)
			<-slots
		})
		if timed {
			trying.Wait()
		}
	}
	trying.Wait()
	return paths
}

func (t Target) try(token string, timed bool) facts.Path {
	const severalPackets, pings, transfers = 32 << 10, 8, 3
	p := t.Path
	p.Trouble = ""
	p.OnlyLarge = false
	conn, err := t.connect(token)
	if err != nil {
		p.Trouble = explain(err)
		return p
	}
	defer conn.Close()
	if !timed {
		// Both sizes are needed to find a wrong MTU. With offloading, several packets may travel as one, past a limit
		// that stops a single full one.
		for _, size := range []int{fullPacketSize(conn), severalPackets} {
			if _, err := fastestRoundTrip(conn, size, 1); err != nil {
				p.Trouble = explain(err)
				p.OnlyLarge = true
				break
			}
		}
		return p
	}
	// Errors are ignored here, so a path that is too slow to finish is reported with the timeout as its time.
	trip, _ := fastestRoundTrip(conn, minRequest, pings)
	bulk, _ := fastestRoundTrip(conn, maxRequest, transfers)
	p.Latency = trip / 2
	p.Bandwidth = 2 * maxRequest / bulk.Seconds()
	return p
}

// fullPacketSize returns the size of a request that just fills one packet, or minRequest if that is not known.
func fullPacketSize(conn net.Conn) int {
	segment := 0
	if raw, err := conn.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			segment, _ = syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG)
		})
	}
	return max(minRequest, segment-lengthSize)
}

var errWrongHost = errors.New("another machine answers at that address")

// connect opens a connection, and makes sure that the expected host of this check is at its other end.
func (t Target) connect(token string) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(t.Address, uint16(t.Port)).String(), echoTimeout)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(echoTimeout)) // If this fails, so does the read.
	_, _ = io.WriteString(conn, token)
	var host uint32
	err = binary.Read(conn, binary.BigEndian, &host)
	if errors.Is(err, io.EOF) || err == nil && int(host) != t.To {
		err = errWrongHost
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// fastestRoundTrip returns the shortest of some round trips. It makes no further one once they have taken long.
func fastestRoundTrip(conn net.Conn, size, trips int) (time.Duration, error) {
	const enough = 200 * time.Millisecond
	request := append(binary.BigEndian.AppendUint32(nil, uint32(size)), make([]byte, size)...)
	best := echoTimeout
	first := time.Now()
	_ = conn.SetDeadline(first.Add(echoTimeout)) // If this fails, so does the write.
	for ; trips > 0 && time.Since(first) < enough; trips-- {
		began := time.Now()
		_, errWrite := conn.Write(request)
		if _, err := io.ReadFull(conn, request[lengthSize:]); err != nil {
			return best, cmp.Or(errWrite, err)
		}
		best = min(best, time.Since(began))
	}
	return best, nil
}

func explain(err error) string {
	if code, ok := errors.AsType[syscall.Errno](err); ok {
		return code.Error()
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return "no answer in " + words.Duration(echoTimeout)
	}
	return err.Error()
}
