//go:build !cgo && (amd64 || arm64)

package main

// This file and its assembly let rankrun run under ulimit -v, which schedulers set to a job's memory.
//
// Before any Go code runs, the runtime reserves address space for two tables of 512 MiB, of which it will map a few
// pages. That counts against the limit. Where both just fit, from about 1.15 GB, nothing is left for the heap, and
// the program crashes. Where only one fits, the runtime does not notice, and takes the other to be at address 0.
//
// The runtime sends each mmap through the variable _cgo_mmap, if that is set. The assembly sets it to limitedMmap.
// Under a limit, that answers the two reservations with addresses from 2 GiB to 3 GiB, and reserves nothing. The
// runtime later maps the pages that it needs there with MAP_FIXED. Nothing else comes to lie in that range: the
// program is far below it, the kernel picks addresses far above it, and limitedMmap refuses a heap that is asked for
// below its end, so that the runtime tries its next address. Every other call goes to the kernel as it is.
//
// A build with cgo has its own _cgo_mmap, and does without this.

// limitedMmap has the arguments and the calling convention of C's mmap, and returns an address or an errno.
func limitedMmap() //nolint:unused // the runtime calls it
