package record

import (
	"bytes"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// This file reads how a Python script has ended. c/script_end.h has the interpreter write that.

// A ScriptEnd is what Python has said at its exit. It is zero if it has said nothing.
type ScriptEnd struct {
	Time      time.Time
	Traceback string // empty if the script has left no exception uncaught
}

// ScriptEnd reads the page's.
func (p *Page) ScriptEnd() ScriptEnd {
	if p.header().format != pageFormat {
		return ScriptEnd{}
	}
	text, _, _ := bytes.Cut(load[byte](p, unsafe.Offsetof(pageLayout{}.scriptEnd), scriptEndBytes), []byte{0})
	first, traceback, _ := strings.Cut(string(text), "\n")
	nanoseconds, err := strconv.ParseInt(first, 10, 64)
	if err != nil {
		return ScriptEnd{}
	}
	return ScriptEnd{Time: time.Unix(0, nanoseconds), Traceback: traceback}
}
