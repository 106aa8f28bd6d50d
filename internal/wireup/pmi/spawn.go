package pmi

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file reads the request of MPI_Comm_spawn and MPI_Comm_spawn_multiple, and asks the launcher for the new world.
//
// The request has a block of lines for each program, and gets one reply, after the last block. Each line within a
// block is one "key=value", whose value may hold spaces.

// These lines enclose a block.
const (
	spawnStart = "mcmd=spawn"
	spawnEnd   = "endcmd"
)

// maxSpawn is the size limit of all blocks together. It is above what Linux allows a program's arguments by default.
const maxSpawn = 4 << 20

// A spawnRequest is a request whose last block has not ended.
type spawnRequest struct {
	msg.Spawn         // from the blocks that have ended
	block     request // nil between blocks
	size      int
}

// readSpawn takes one line of a spawn request.
func (s *Session) readSpawn(line string) error {
	if s.spawning == nil {
		s.spawning = &spawnRequest{Spawn: msg.Spawn{Parent: s.Proc, IgnoresSlots: true}}
	}
	r := s.spawning
	isComplete, err := r.read(line)
	if err != nil {
		return fmt.Errorf("its MPI_Comm_spawn %w", err)
	}
	if isComplete {
		s.spawning = nil
		s.Store.Spawn(&r.Spawn, s.answerSpawn)
	}
	return nil
}

// answerSpawn needs to give no reason for a refusal, since the launcher has printed it.
func (s *Session) answerSpawn(reply *msg.Reply) {
	if reply.Result == msg.OK {
		s.reply("spawn_result rc=0")
	} else {
		s.reply("spawn_result rc=-1 msg=refused")
	}
}

// read takes a line, and reports whether it was the request's last.
func (r *spawnRequest) read(line string) (isComplete bool, err error) {
	r.size += len(line) + 1
	key, value, isField := strings.Cut(line, "=")
	_, isRepeated := r.block[key]
	switch {
	case r.size > maxSpawn:
		return false, fmt.Errorf("is longer than %d bytes", maxSpawn)
	case r.block == nil && line == spawnStart:
		r.block = request{}
	case r.block == nil:
		return false, fmt.Errorf("has %.60q where its next program belongs", line)
	case line == spawnEnd:
		return r.endBlock()
	case !isField || isRepeated || !isSpawnKey(key):
		return false, fmt.Errorf("has the stray line %.60q; PMI-1 cannot carry a line break in an argument", line)
	default:
		r.block[key] = value
	}
	return false, nil
}

// isSpawnKey reports whether a key has the form of the protocol's own. Libraries may add keys, which are ignored.
func isSpawnKey(key string) bool {
	return key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// endBlock adds the program of the block that has been read, and reports whether that was the last one.
func (r *spawnRequest) endBlock() (isLast bool, err error) {
	b := blockReader{fields: r.block}
	r.block = nil
	app := jobinfo.SpawnApp{Argv: []string{b.text("execname")}, Count: b.number("nprocs")}
	for i := range b.length("argcnt") {
		app.Argv = append(app.Argv, b.text("arg"+strconv.Itoa(i+1)))
	}
	for _, setting := range b.pairs("info") {
		applySetting(&app, setting)
	}
	// Some clients repeat the presets in every block.
	if presets := b.pairs("preput"); len(r.Apps) == 0 {
		r.Presets = presets
	}
	r.Apps = append(r.Apps, app)
	number, total := b.number("spawnssofar"), b.number("totspawns")
	switch {
	case b.err != nil:
		return false, b.err
	case number != len(r.Apps) || number > total:
		return false, fmt.Errorf("calls its program number %d the number %d of %d", len(r.Apps), number, total)
	}
	return number == total, nil
}

// applySetting acts on one key of the MPI_Info that the user gave for a program.
func applySetting(app *jobinfo.SpawnApp, setting jobinfo.Pair) {
	switch setting.Key {
	case "wdir":
		app.Dir = setting.Value
	case "path":
		app.Path = filepath.SplitList(setting.Value)
	case "host", "hosts":
		app.Hosts = setting.Value
	case "hostfile":
		app.Hostfile = setting.Value
	case "soft":
		// It allows fewer ranks than were asked for, and all are started. mpi4py's pools always set it.
	default:
		app.Ignored = append(app.Ignored, setting.Key)
	}
}

// A blockReader reads the fields of a block, and keeps its first error.
type blockReader struct {
	fields request
	err    error
}

func (b *blockReader) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}

func (b *blockReader) text(key string) string {
	value, ok := b.fields[key]
	if !ok {
		b.fail("lacks %s", key)
	}
	return value
}

func (b *blockReader) number(key string) int {
	n, err := strconv.Atoi(b.text(key))
	if err != nil || n < 0 {
		b.fail("gives %s as %.40q, which is no count", key, b.fields[key])
		return 0
	}
	return n
}

// length reads how many numbered fields there are. A client may leave it out if there are none.
func (b *blockReader) length(key string) int {
	if _, ok := b.fields[key]; !ok {
		return 0
	}
	n := b.number(key)
	if n > len(b.fields) {
		b.fail("gives %s as %d, but has fewer lines", key, n)
		return 0
	}
	return n
}

// pairs reads the list whose fields are NAME_num, NAME_key_0, NAME_val_0 and so on.
func (b *blockReader) pairs(name string) (pairs []jobinfo.Pair) {
	for i := range b.length(name + "_num") {
		key, value := fmt.Sprint(name, "_key_", i), fmt.Sprint(name, "_val_", i)
		pairs = append(pairs, jobinfo.Pair{Key: b.text(key), Value: b.text(value)})
	}
	return pairs
}
