package launcher

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Addresses returns those of this host that others may call, as Open MPI's btl_tcp_if_include and btl_tcp_if_exclude choose them.
func Addresses(getenv func(string) string) (addresses []netip.Addr, err error) {
	const most = 8 // a launcher takes only so long a value
	include, exclude := getenv("OMPI_MCA_btl_tcp_if_include"), getenv("OMPI_MCA_btl_tcp_if_exclude")
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		own, _ := i.Addrs() // then it has none
		for _, text := range own {
			prefix, _ := netip.ParsePrefix(text.String())
			isIn := func(list string) bool {
				return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
					subnet, _ := netip.ParsePrefix(item)
					return item == i.Name || subnet.Contains(prefix.Addr())
				})
			}
			if i.Flags&net.FlagRunning != 0 && !isIn(exclude) && (include == "" && prefix.Addr().IsGlobalUnicast() || isIn(include) && !prefix.Addr().IsLinkLocalUnicast()) {
				addresses = append(addresses, prefix.Addr())
			}
		}
	}
	if len(addresses) == 0 {
		return nil, cmp.Or(err, errors.New("this host has no address that others could call; check -iface, btl_tcp_if_include and btl_tcp_if_exclude"))
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses[:min(len(addresses), most)], nil
}

// OnlyTCP reports whether Open MPI's btl parameter leaves out shared memory.
func OnlyTCP(getenv func(string) string) bool {
	list, excludes := strings.CutPrefix(getenv("OMPI_MCA_btl"), "^")
	names := strings.Split(list, ",")
	return list != "" && excludes == (slices.Contains(names, "sm") || slices.Contains(names, "vader"))
}

// IsVerbose reports whether Open MPI's coll_base_verbose asks for the collectives' algorithms.
func IsVerbose(getenv func(string) string) bool {
	level, _ := strconv.Atoi(getenv("OMPI_MCA_coll_base_verbose")) // then it is 0
	return level >= 10
}
