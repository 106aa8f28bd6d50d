package probe

import (
	"cmp"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// An Echo sends back what the hosts of one check send it. A caller starts with the check's
// token, and is told the host's number. Then each request is a length and so many bytes.
type Echo struct {
	listener net.Listener
	token    string
	host     int
}

const (
	smallest, largest = 8, 256 << 10
	// patience outlasts two lost SYNs.
	patience = 3500 * time.Millisecond
)

// Listen takes any free port, as MPI libraries do. It serves for as long as life.
func Listen(token string, host int, life time.Duration) (port int, err error) {
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		return 0, err
	}
	time.AfterFunc(life, func() { _ = listener.Close() })
	go (&Echo{listener, token, host}).accept()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (e *Echo) accept() {
	const atOnce = 128
	turns := make(chan struct{}, atOnce)
	for {
		turns <- struct{}{}
		conn, err := e.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		go func() {
			if err != nil { // descriptors may be short for a moment
				time.Sleep(time.Second)
			} else {
				e.serve(conn)
			}
			<-turns
		}()
	}
}

func (e *Echo) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(4 * patience)) // the read meets the same error
	token := make([]byte, len(e.token))
	if _, err := io.ReadFull(conn, token); err != nil || subtle.ConstantTimeCompare(token, []byte(e.token)) != 1 {
		return
	}
	var buffer []byte
	var size uint32
	for err := binary.Write(conn, binary.BigEndian, uint32(e.host)); err == nil; {
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > largest {
			return
		}
		buffer = slices.Grow(buffer[:0], int(size))[:size]
		if _, err = io.ReadFull(conn, buffer); err == nil {
			_, err = conn.Write(buffer)
		}
	}
}

// A Target is a Path to try, and the port of the Echo at its end.
type Target struct {
	facts.Path
	Port int
}

// TryAll tries paths side by side, or if they are to be timed, in turn.
func TryAll(token string, targets []Target, timed bool) []facts.Path {
	const atOnce = 64
	paths, turns := make([]facts.Path, len(targets)), make(chan struct{}, atOnce)
	var trying sync.WaitGroup
	for i, t := range targets {
		turns <- struct{}{}
		trying.Go(func() { paths[i] = t.try(token, timed); <-turns })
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
	p.Trouble, p.OnlyLarge = "", false
	conn, err := t.greet(token)
	if err != nil {
		p.Trouble = explain(err)
		return p
	}
	defer conn.Close()
	if !timed {
		// Several packets may travel as one, past a limit that stops a single full one.
		for _, size := range []int{fullPacket(conn), severalPackets} {
			if _, err := fastest(conn, size, 1); err != nil {
				p.Trouble, p.OnlyLarge = explain(err), true
				break
			}
		}
		return p
	}
	// A path that is too slow to finish has its time all the same.
	trip, _ := fastest(conn, smallest, pings)
	bulk, _ := fastest(conn, largest, transfers)
	p.Latency, p.Bandwidth = trip/2, 2*largest/bulk.Seconds()
	return p
}

// fullPacket returns the size of a request that just fills one packet.
func fullPacket(conn net.Conn) int {
	const header = 4
	segment := 0
	if raw, err := conn.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { segment, _ = syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG) }) // then it is a small one
	}
	return max(smallest, segment-header)
}

var errStranger = errors.New("another machine answers at that address")

func (t Target) greet(token string) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(t.Address, uint16(t.Port)).String(), patience)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // the read meets the same error
	_, _ = io.WriteString(conn, token)
	var host uint32
	if err = binary.Read(conn, binary.BigEndian, &host); errors.Is(err, io.EOF) || err == nil && int(host) != t.To {
		err = errStranger
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// fastest returns the shortest of some round trips. It makes no further one once they have taken long.
func fastest(conn net.Conn, size, trips int) (time.Duration, error) {
	const enough = 200 * time.Millisecond
	request := append(binary.BigEndian.AppendUint32(nil, uint32(size)), make([]byte, size)...)
	best, first := patience, time.Now()
	_ = conn.SetDeadline(first.Add(patience)) // the write meets the same error
	for ; trips > 0 && time.Since(first) < enough; trips-- {
		began := time.Now()
		_, errWrite := conn.Write(request)
		if _, err := io.ReadFull(conn, request[4:]); err != nil {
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
		return "no answer in " + words.Duration(patience)
	}
	return err.Error()
}
