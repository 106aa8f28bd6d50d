// Package probe gathers the facts about this host, and tries the network to others.
package probe

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// RaiseLockedMemory lifts the soft limit to the hard one, for this process and its ranks. RDMA needs that, and it harms nothing.
func RaiseLockedMemory() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && limit.Cur < limit.Max {
		limit.Cur = limit.Max
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) // then the checks tell of it
	}
}

// Basics returns the cheap facts. A job on one host has no use for its interfaces.
func Basics(withInterfaces bool) facts.Basics {
	b := facts.Basics{Ports: Ports(proc.KernelFiles{}), Limits: ownLimits(), Shm: RoomIn("/dev/shm")}
	if withInterfaces {
		b.Interfaces = interfaces()
	}
	return b
}

// ownLimits has the limit on descriptors that Go has raised for itself, and not that of ranks.
func ownLimits() facts.Limits {
	return parseLimits(string(proc.Read(os.Getpid(), "limits")))
}

// parseLimits takes the hard limit on locked memory, to which agents raise the soft one.
func parseLimits(table string) facts.Limits {
	limits := facts.Limits{}
	for label, limit := range map[string]facts.Limit{
		"locked memory": facts.LockedMemory, "open files": facts.Descriptors, "stack size": facts.Stack, "address space": facts.AddressSpace,
		"data size": facts.Data, "processes": facts.Processes, "file size": facts.FileSize,
	} {
		var soft, hard string
		_, row, _ := strings.Cut(table, "Max "+label)
		if _, _ = fmt.Sscan(row, &soft, &hard); limit == facts.LockedMemory { // what is missing is no number
			soft = hard
		}
		if value, err := strconv.ParseInt(soft, 10, 64); err == nil {
			limits[limit] = value
		}
	}
	return limits
}

// RoomIn returns the space in a directory.
func RoomIn(directory string) facts.Room {
	var stat unix.Statfs_t
	if err := cmp.Or(unix.Statfs(directory, &stat), unix.Access(directory, unix.W_OK|unix.X_OK)); err != nil {
		return facts.Room{Path: directory, Trouble: err.Error()}
	}
	if stat.Files > 0 && stat.Ffree == 0 {
		stat.Bavail = 0
	}
	return facts.Room{Path: directory, Free: int64(stat.Bavail) * stat.Bsize, Size: int64(stat.Blocks) * stat.Bsize}
}

// Ports returns those of the RDMA devices under a root directory.
func Ports(root fs.FS) (ports []facts.Port) {
	directories, _ := fs.Glob(root, "sys/class/infiniband/*/ports/*") // the pattern is valid
	for _, directory := range directories {
		read := func(name string) string {
			text, _ := fs.ReadFile(root, directory+"/"+name) // a port that is down may have no rate
			return strings.TrimSpace(string(text))
		}
		_, state, _ := strings.Cut(read("state"), ": ")
		ports = append(ports, facts.Port{Name: path.Base(path.Dir(path.Dir(directory))) + ":" + path.Base(directory), State: state, Rate: read("rate")})
	}
	return ports
}

// interfaces leaves out those with no address that another host could use.
func interfaces() (found []facts.Interface) {
	all, _ := net.Interfaces() // then it has none to offer
	for _, i := range all {
		own := facts.Interface{Name: i.Name, Up: i.Flags&net.FlagUp != 0, Carrier: i.Flags&net.FlagRunning != 0, MTU: i.MTU}
		if i.Flags&net.FlagLoopback != 0 {
			continue
		}
		addresses, _ := i.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && (prefix.Addr().Is4() || prefix.Addr().IsGlobalUnicast()) {
				own.Addresses = append(own.Addresses, prefix)
			}
		}
		if own.Addresses != nil {
			found = append(found, own)
		}
	}
	return found
}
