// Package topo describes the CPUs, GPUs and network adapters of a machine.
//
// A Machine comes from one of two functions. Discover reads sysfs and the cgroups
// of a running host. Parse reads hwloc's XML, lstopo's text or a synthetic
// description. Every source fills in a builder with CPUs and sets of CPUs, and the
// builder makes the Machine, so all sources give the same form.
//
// That form is not a tree. The hardware threads are listed in hwloc's logical
// order, and each socket, cache or core is a range of that list. Levels therefore
// nest by what they really contain: a socket may hold NUMA nodes on one machine,
// and lie inside a NUMA node on another.
//
// Three kinds of number are used, and must not be confused:
//
//   - A CPU is the kernel's number for a hardware thread. An idset.Set holds these.
//   - A CPU index is a position in Machine.CPUs. An Object is a range of these.
//   - An object's number is its position in Machine.Objects[level], which hwloc
//     calls its logical index.
//
// Discover leaves the devices out, and DiscoverDevices finds them. Of the formats, only the XML has them.
//
// The package opens no file by itself: it reads only through the fs.FS that it is
// given. Memory sizes and distances are not described.
package topo
