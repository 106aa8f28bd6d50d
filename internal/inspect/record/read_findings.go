package record

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unsafe"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file reads what is wanted of a page at the rank's end: its findings, its digests, and its places in Python.

// Findings returns what the checks of --strict have found, and whether there was no room for more. The Offset of each
// side's Location is a place in the process of that side's rank.
func (p *Page) Findings() (findings []evidence.Finding, isFull bool) {
	h := p.header()
	if h.format != pageFormat {
		return nil, false
	}
	reasons := [...]evidence.Reason{
		differentCalls: evidence.DifferentCalls, differentRoots: evidence.DifferentRoots,
		differentSizes: evidence.DifferentSizes, differentOperators: evidence.DifferentOperators,
		differentTypes: evidence.DifferentTypes, differentPairSizes: evidence.DifferentPairSizes,
		differentPairTypes: evidence.DifferentPairTypes, collectiveNotMade: evidence.CollectiveNotMade,
		messageType: evidence.MessageType, neverReceived: evidence.NeverReceived,
		neverCompleted: evidence.NeverCompleted, overwritten: evidence.Overwritten,
		bufferChanged: evidence.BufferChanged, receivesOverlap: evidence.ReceivesOverlap,
		neverFreed: evidence.NeverFreed,
	}
	for _, raw := range load[finding](p, unsafe.Offsetof(pageLayout{}.findings), min(h.findingCount, maxFindings)) {
		if raw.reason == 0 || int(raw.reason) >= len(reasons) {
			continue
		}
		f := evidence.Finding{Reason: reasons[raw.reason], Count: raw.count, IsFatal: raw.isFatal != 0}
		for _, side := range []party{raw.first, raw.second} {
			if side.call[0] != 0 && side.rank >= 0 && int64(side.rank) < int64(h.size) {
				f.Sides = append(f.Sides, side.asEvidence())
			}
		}
		if f.Sides != nil {
			findings = append(findings, f)
		}
	}
	return findings, h.findingCount > maxFindings
}

func (p *party) asEvidence() evidence.Side {
	operatorName, _ := describeOperands(uint16(p.operator) &^ (floating | integers))
	return evidence.Side{
		Ranks: idset.Of(int(p.rank)), Call: "MPI_" + textOf(p.call[:]), Location: evidence.Frame{Offset: p.place},
		Peer: int(p.peer), Tag: int(p.tag), Bytes: p.bytes, Type: textOf(p.datatype[:]), Operator: operatorName,
	}
}

// textOf returns the C string in an array.
func textOf(array []byte) string {
	text, _, _ := bytes.Cut(array, []byte{0})
	return strings.ToValidUTF8(string(text), "")
}

// Digests returns those of the communicators that have other members, and whose collectives are all counted.
func (p *Page) Digests() (digests []evidence.Digest) {
	h := p.header()
	if h.format != pageFormat || h.stopped != stopNone || h.stage != stageFinalized {
		return nil
	}
	for _, c := range p.comms(h) {
		if c.id != 0 && c.size > 1 && c.miscounted == 0 {
			hash := c.operandHash ^ uint64(c.hash)
			digests = append(digests, evidence.Digest{Comm: evidence.CommID(c.id), Count: c.count, Hash: hash})
		}
	}
	return digests
}

// PythonPlaces returns the frames of the sites that the recorder has noted.
func (p *Page) PythonPlaces() map[uint64]evidence.Frame {
	decode := func(letters []uint16) string {
		if end := slices.Index(letters, 0); end >= 0 {
			letters = letters[:end]
		}
		return string(utf16.Decode(letters))
	}
	frames := map[uint64]evidence.Frame{}
	for _, place := range load[pythonPlace](p, unsafe.Offsetof(pageLayout{}.pythonPlaces), maxPythonPlaces) {
		if place.site != 0 && place.line > 0 {
			frames[place.site] = evidence.Frame{
				Function: decode(place.function[:]), File: decode(place.file[:]), Line: int(place.line),
			}
		}
	}
	return frames
}
