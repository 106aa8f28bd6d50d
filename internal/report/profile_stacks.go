package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file writes a profile's stacks for other tools: folded, as flame graph tools read them, and in pprof's format.

func sampledName(f evidence.Frame) string {
	if f.Function == "" && f.Module != "" {
		return "[" + f.Module + "]"
	}
	return cmp.Or(f.Function, "[unknown]")
}

// ProfileFolded returns a line for each stack of all ranks together: its functions, and its time in milliseconds.
func ProfileFolded(p *profile.Profile) string {
	separators := strings.NewReplacer(";", ",", "\n", " ")
	seconds := map[string]float64{}
	for _, s := range p.Stacks {
		var names []string
		for _, f := range s.Frames {
			names = append(names, separators.Replace(sampledName(p.Frames[f])))
		}
		seconds[cmp.Or(strings.Join(names, ";"), sampledName(evidence.Frame{}))] += s.Seconds
	}
	var text strings.Builder
	for _, stack := range slices.Sorted(maps.Keys(seconds)) {
		fmt.Fprintf(&text, "%s %.0f\n", words.Printable(stack), math.Round(1000*seconds[stack]))
	}
	return text.String()
}

// A protobuf is a message in the wire format of Protocol Buffers. It is written here because the libraries for that do
// work when a program starts, which every launch would pay for.
type protobuf []byte

func (m protobuf) number(field int, value int64) protobuf {
	return binary.AppendUvarint(binary.AppendUvarint(m, uint64(field<<3)), uint64(value))
}

func (m protobuf) bytes(field int, value []byte) protobuf {
	const lengthDelimited = 2
	m = binary.AppendUvarint(m, uint64(field<<3|lengthDelimited))
	return append(binary.AppendUvarint(m, uint64(len(value))), value...)
}

// The numbers of the fields in pprof's profile.proto.
const (
	pprofSampleType, pprofSample, pprofMapping, pprofLocation, pprofFunction = 1, 2, 3, 4, 5
	pprofString, pprofTime, pprofDuration                                    = 6, 9, 10

	pprofID                                           = 1 // of a mapping, a location or a function
	valueType, valueUnit                              = 1, 2
	sampleLocation, sampleValue, sampleLabel          = 1, 2, 3
	labelKey, labelText                               = 1, 2
	mappingFile, mappingHasFunctions, mappingHasLines = 5, 7, 9
	locationMapping, locationLine                     = 2, 4
	lineFunction, lineNumber                          = 1, 2
	functionName, functionFile                        = 2, 4
)

// ProfilePprof returns what go tool pprof opens. Each sample has the labels rank and host.
func ProfilePprof(p *profile.Profile) string {
	const nanoseconds, theMapping = 1e9, 1
	var table protobuf
	indexes := map[string]int64{}
	text := func(s string) int64 {
		if _, isKnown := indexes[s]; !isKnown {
			indexes[s], table = int64(len(indexes)), table.bytes(pprofString, []byte(strings.ToValidUTF8(s, "?")))
		}
		return indexes[s]
	}
	text("")
	m := protobuf{}.bytes(pprofSampleType, protobuf{}.number(valueType, text("wall")).number(valueUnit,
		text("nanoseconds")))
	m = m.number(pprofTime, p.Time.UnixNano()-int64(p.Seconds*nanoseconds)).number(pprofDuration,
		int64(p.Seconds*nanoseconds))
	m = m.bytes(pprofMapping, protobuf{}.number(pprofID, theMapping).number(mappingFile, text(p.Program)).
		number(mappingHasFunctions, 1).number(mappingHasLines, 1))

	functions := map[[2]string]int64{}
	for i, f := range p.Frames {
		key := [2]string{sampledName(f), f.File}
		if functions[key] == 0 {
			functions[key] = int64(len(functions) + 1)
			m = m.bytes(pprofFunction, protobuf{}.number(pprofID, functions[key]).number(functionName, text(key[0])).
				number(functionFile, text(f.File)))
		}
		line := protobuf{}.number(lineFunction, functions[key]).number(lineNumber, int64(f.Line))
		m = m.bytes(pprofLocation,
			protobuf{}.number(pprofID, int64(i+1)).number(locationMapping, theMapping).bytes(locationLine, line))
	}

	hostOf := map[int]string{}
	for _, r := range p.Ranks {
		hostOf[r.Rank] = r.Host
	}
	label := func(key, value string) protobuf {
		return protobuf{}.number(labelKey, text(key)).number(labelText, text(value))
	}
	for _, s := range p.Stacks {
		var sample protobuf
		for _, f := range slices.Backward(s.Frames) {
			sample = sample.number(sampleLocation, int64(f+1))
		}
		m = m.bytes(pprofSample, sample.number(sampleValue, int64(s.Seconds*nanoseconds)).
			bytes(sampleLabel, label("rank", fmt.Sprint(s.Rank))).bytes(sampleLabel, label("host", hostOf[s.Rank])))
	}

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(append(m, table...)) // A bytes.Buffer takes all that it is given.
	_ = packer.Close()
	return packed.String()
}
