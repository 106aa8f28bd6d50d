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

// This file gathers the facts that are cheap enough for every job: limits, free space, fabric ports and interfaces.

// RaiseLockedMemory raises the soft limit on locked memory to the hard one, for this process and its ranks. RDMA needs
// that, and it harms nothing else.
func RaiseLockedMemory() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && limit.Cur < limit.Max {
		limit.Cur = limit.Max
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) // If it fails, the checks report the low limit.
	}
}

// Basics returns the cheap facts. The interfaces are optional, because a job on one host has no use for them.
func Basics(withInterfaces bool) facts.Basics {
	b := facts.Basics{Ports: Ports(proc.KernelFiles{}), Limits: ownLimits(), Shm: RoomIn("/dev/shm")}
	if withInterfaces {
		b.Interfaces = interfaces()
	}
	return b
}

// ownLimits returns this process's limits. The one on descriptors may be higher than a rank's, because Go raises it for
// itself.
func ownLimits() facts.Limits {
	return parseLimits(string(proc.Read(os.Getpid(), "limits")))
}

// parseLimits reads /proc/PID/limits, and leaves out what is unlimited. It takes the soft limits, except for locked
// memory, where agents raise the soft limit to the hard one.
func parseLimits(table string) facts.Limits {
	limits := facts.Limits{}
	for label, limit := range map[string]facts.Limit{
		"locked memory": facts.LockedMemory, "open files": facts.Descriptors, "stack size": facts.Stack,
		"address space": facts.AddressSpace, "data size": facts.Data,
		"processes": facts.Processes, "file size": facts.FileSize,
	} {
		var soft, hard string
		_, row, _ := strings.Cut(table, "Max "+label)
		_, _ = fmt.Sscan(row, &soft, &hard) // A missing value stays empty, and fails to parse below.
		if limit == facts.LockedMemory {
			soft = hard
		}
		if value, err := strconv.ParseInt(soft, 10, 64); err == nil {
			limits[limit] = value
		}
	}
	return limits
}

// RoomIn returns the free and total space of a directory's file system, or why the directory cannot be written.
func RoomIn(directory string) facts.Room {
	var stat unix.Statfs_t
	if err := cmp.Or(unix.Statfs(directory, &stat), unix.Access(directory, unix.W_OK|unix.X_OK)); err != nil {
		return facts.Room{Path: directory, Trouble: err.Error()}
	}
	if stat.Files > 0 && stat.Ffree == 0 { // With no inode left, free blocks are of no use.
		stat.Bavail = 0
	}
	return facts.Room{Path: directory, Free: int64(stat.Bavail) * stat.Bsize, Size: int64(stat.Blocks) * stat.Bsize}
}

// Ports returns the ports of the RDMA devices that sysfs lists under root.
func Ports(root fs.FS) (ports []facts.Port) {
	directories, _ := fs.Glob(root, "sys/class/infiniband/*/ports/*") // It fails only for an invalid pattern.
	for _, directory := range directories {
		read := func(name string) string {
			text, _ := fs.ReadFile(root, path.Join(directory, name)) // A port that is down may have no rate.
			return strings.TrimSpace(string(text))
		}
		_, state, _ := strings.Cut(read("state"), ": ")
		device := path.Base(path.Dir(path.Dir(directory)))
		_, driver, _ := strings.Cut(read("../../device/uevent"), "DRIVER=")
		driver, _, _ = strings.Cut(driver, "\n")
		ports = append(ports, facts.Port{
			Name: device + ":" + path.Base(directory), State: state, Rate: read("rate"),
			LinkLayer: read("link_layer"), Driver: driver,
		})
	}
	return ports
}

// interfaces returns the network interfaces that have an address which another host could use.
func interfaces() (found []facts.Interface) {
	all, _ := net.Interfaces() // After an error, none is reported.
	for _, i := range all {
		if i.Flags&net.FlagLoopback != 0 {
			continue
		}
		own := facts.Interface{Name: i.Name, MTU: i.MTU}
		own.Up = i.Flags&net.FlagUp != 0
		own.Carrier = i.Flags&net.FlagRunning != 0
		addresses, _ := i.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err == nil && (prefix.Addr().Is4() || prefix.Addr().IsGlobalUnicast()) {
				own.Addresses = append(own.Addresses, prefix)
			}
		}
		if own.Addresses != nil {
			found = append(found, own)
		}
	}
	return found
}
