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

// This file reads the Open MPI parameters that package mpi honours.

// Addresses returns this host's addresses that other hosts may connect to, IPv4 first. They are chosen by Open MPI's
// btl_tcp_if_include and btl_tcp_if_exclude. Without the former, they are the global unicast ones.
func Addresses(getenv func(string) string) (addresses []netip.Addr, err error) {
	const maxAddresses = 8 // They go into a PMI value, whose length is limited.
	include := getenv("OMPI_MCA_btl_tcp_if_include")
	exclude := getenv("OMPI_MCA_btl_tcp_if_exclude")
	interfaces, err := net.Interfaces()
	for _, iface := range interfaces {
		if iface.Flags&net.FlagRunning == 0 {
			continue
		}
		prefixes, _ := iface.Addrs() // An interface that cannot be read counts as having no address.
		for _, text := range prefixes {
			prefix, _ := netip.ParsePrefix(text.String())
			address := prefix.Addr()
			isWanted := address.IsGlobalUnicast()
			if include != "" {
				isWanted = isListed(include, iface.Name, address) && !address.IsLinkLocalUnicast()
			}
			if isWanted && !isListed(exclude, iface.Name, address) {
				addresses = append(addresses, address)
			}
		}
	}
	if len(addresses) == 0 {
		return nil, cmp.Or(err, errors.New("this host has no address that others could call; "+
			"check -iface, btl_tcp_if_include and btl_tcp_if_exclude"))
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses[:min(len(addresses), maxAddresses)], nil
}

// isListed reports whether a comma-separated list holds an interface's name, or a subnet that contains its address.
func isListed(list, name string, address netip.Addr) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
		subnet, _ := netip.ParsePrefix(item) // An item that is no subnet contains nothing.
		return item == name || subnet.Contains(address)
	})
}

// OnlyTCP reports whether Open MPI's btl parameter leaves out shared memory.
func OnlyTCP(getenv func(string) string) bool {
	list, isExclusion := strings.CutPrefix(getenv("OMPI_MCA_btl"), "^")
	names := strings.Split(list, ",")
	namesSharedMemory := slices.Contains(names, "sm") || slices.Contains(names, "vader")
	return list != "" && isExclusion == namesSharedMemory
}

// IsVerbose reports whether Open MPI's coll_base_verbose asks for the collectives' algorithms.
func IsVerbose(getenv func(string) string) bool {
	level, _ := strconv.Atoi(getenv("OMPI_MCA_coll_base_verbose")) // Anything but a number counts as 0.
	return level >= 10
}
