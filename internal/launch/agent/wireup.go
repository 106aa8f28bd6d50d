package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/outbox"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/wireup/pmi"
)

// wrapperLag is how long a wrapper may outlive a program that did not finalize, before that is reported.
const wrapperLag = 2 * time.Second

// servePMI answers a rank on the socket that it inherited.
func (a *agent) servePMI(rank jobinfo.Proc, pid int, socket *os.File) *reader {
	// The name shows in /dev/shm, so it must not give the family away.
	space := sha256.Sum256([]byte(a.welcome.NamespacePrefix + "pmi"))
	session := pmi.NewSession(pmi.Config{
		Store: a.store, Proc: rank, Space: fmt.Sprintf("kvs_%x_%d", space[:8], rank.World), Send: outbox.New(socket).Post, Topology: a.topology.path,
		Notify: func(text string) { a.notice("%v on %s %s", rank, a.hostname, text) },
	})
	r := newReader(socket)
	go func() {
		defer r.close()
		client := pid
		err := r.feed(a.requests, func(data []byte, sender int) error {
			a.mu.Lock()
			defer a.mu.Unlock()
			if sender != client && sender != pid && sender != 0 {
				client = sender
				go a.watchClient(rank, sender)
			}
			return session.Feed(data)
		})
		if err != nil {
			a.notice("closed the PMI connection of %v on %s: %v", rank, a.hostname, err)
		}
	}()
	return r
}

// watchClient follows an MPI program behind a wrapper. The wrapper holds the
// PMI socket too, so that stays open when the program dies.
func (a *agent) watchClient(rank jobinfo.Proc, pid int) {
	for proc.Alive(pid) {
		time.Sleep(time.Second)
	}
	time.Sleep(wrapperLag)
	a.checkVanished(rank)
}

// A port is a listening socket on the loopback address.
type port struct {
	socket *os.File
	number int
}

func (p port) callersEnd(from *syscall.SockaddrInet4) proc.Connection {
	return proc.Connection{
		Near: netip.AddrPortFrom(netip.AddrFrom4(from.Addr), uint16(from.Port)),
		Far:  netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(p.number)),
	}
}

func listenPMIx() (port, error) {
	const backlog = 1 << 16 // the kernel cuts it down to its own limit
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return port{}, err
	}
	err = errors.Join(
		syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1), // connections inherit it
		syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}),
		syscall.Listen(fd, backlog),
	)
	address, errName := syscall.Getsockname(fd)
	if err = errors.Join(err, errName); err != nil {
		return port{}, err
	}
	return port{proc.Pollable(fd), address.(*syscall.SockaddrInet4).Port}, nil
}

// acceptPMIx serves the connections of this user, and closes all others unread.
func (a *agent) acceptPMIx(p port) {
	warned := false
	newReader(p.socket).each(func(listener int) (int, error) {
		fd, address, err := syscall.Accept4(listener, syscall.SOCK_CLOEXEC)
		switch {
		case errors.Is(err, syscall.EAGAIN):
			return 0, err
		case errors.Is(err, syscall.ECONNABORTED):
		case err != nil:
			if !warned {
				a.notice("ranks on %s cannot call in: %v", a.hostname, explainShortage(err))
			}
			warned = true
			time.Sleep(100 * time.Millisecond)
		case p.callersEnd(address.(*syscall.SockaddrInet4)).OwnedBy(os.Geteuid()):
			go a.servePMIx(proc.Pollable(fd))
		default:
			_ = syscall.Close(fd)
		}
		return 1, nil
	})
}

func (a *agent) servePMIx(socket *os.File) {
	r := newReader(socket)
	defer r.close()
	a.tempDir() // the session asks for it under the mutex
	session := a.pmix.NewSession(outbox.New(socket).Post)
	err := r.feed(a.requests, func(data []byte, _ int) error {
		acknowledge(socket)
		a.output.awaitLogRoom()
		a.mu.Lock()
		defer a.mu.Unlock()
		err := session.Feed(data)
		if rank, known := session.Proc(); known && a.ranks[rank] != nil && a.pmix.Connected(rank) {
			a.ranks[rank].pmix = r
		}
		return err
	})

	a.mu.Lock()
	defer a.mu.Unlock()
	rank, known := session.Proc()
	switch {
	case err != nil && known:
		a.notice("closed the PMIx connection of %v on %s: %v", rank, a.hostname, err)
	case err != nil:
		a.notice("closed a PMIx connection on %s: %v", a.hostname, err)
	}
	if session.Close() {
		time.AfterFunc(wrapperLag, func() { a.checkVanished(rank) })
	}
}

// acknowledge does so at once. After a request that has no reply, as in MPI_Finalize, the client's
// kernel holds back the next until then, and ours would wait 40 ms for a reply to send it with.
func acknowledge(socket *os.File) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }) // it only saves time
	}
}

func (a *agent) checkVanished(rank jobinfo.Proc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ranks[rank] != nil && !a.pmix.Connected(rank) && a.store.Stage(rank) == jobinfo.InMPI {
		a.send(&msg.Vanished{Proc: rank})
	}
}
