package topo

import (
	"errors"
	"fmt"
	"strings"
)

// This file tells the formats of a description apart, and holds the names that they share.

// MaxText is the size limit of a description. That of a machine with 1,000 CPUs has about 2 MiB.
const MaxText = 16 << 20

// maxNesting bounds the depth of objects within objects. A real machine nests about 15.
const maxNesting = 64

// Parse reads a machine from hwloc's XML, lstopo's text or a synthetic description.
func Parse(text string) (*Machine, error) {
	text = strings.TrimSpace(text)
	switch {
	case len(text) > MaxText:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right file",
			MaxText>>20)
	case strings.HasPrefix(text, "<"):
		return parseXML(text)
	case strings.Contains(text, "L#") || strings.Contains(text, "P#"):
		return parseLstopo(text)
	case strings.Contains(text, ":"):
		return parseSynthetic(text)
	}
	return nil, errors.New("it describes no machine; give hwloc's XML (lstopo machine.xml), " +
		"lstopo's text, or a line such as: package:2 core:8 pu:2")
}

// ignored is the level of objects that a Machine leaves out, such as dies and instruction caches.
const ignored = Levels

// levelOf returns the level of one of hwloc's object types. It reports false if no
// type that holds CPUs has that name.
func levelOf(name string) (Level, bool) {
	name = strings.ToLower(name)
	switch strings.TrimSuffix(name, "cache") {
	case "numanode", "numa", "node":
		return NUMA, true
	case "package", "pack", "socket":
		return Socket, true
	case "l3", "l3u", "l3d":
		return L3, true
	case "l2", "l2u", "l2d":
		return L2, true
	case "l1", "l1u", "l1d":
		return L1, true
	case "core":
		return Core, true
	case "pu", "thread", "hwthread":
		return Thread, true
	case "machine", "die", "l1i", "l2i", "l3i", "l4", "l5":
		return ignored, true
	}
	return ignored, strings.TrimRight(name, "0123456789") == "group" || strings.HasPrefix(name, "group0(")
}

// cacheLevel returns the Level of a cache whose depth is 1, 2 or 3.
func cacheLevel(depth int) (Level, bool) { return L1 + 1 - Level(depth), depth >= 1 && depth <= 3 }
