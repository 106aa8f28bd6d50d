package agentstate

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file runs the scripts in testdata.
//
// A script is blocks with blank lines between them. A block is commands, a line "----", and the effects that the
// commands must have. A change of phase is shown in brackets. Timers are not shown until they have an effect.
//
//	# ...                      a comment
//	Name Field=value ...       an event, or a message from the launcher; see notation_test.go
//	setup Ranks=2 Batch=true   a prepared host whose ranks run; rank r has pid 100+r and PMI connection 1+r
//	handshake Conn=7 Rank=0    a PMIx client's first request
//	advance 2s                 time passes
//	proceed                    the last command's effects, and all that follow from them, have their plainResult

var update = flag.Bool("update", false, "rewrite the expected effects in testdata")

func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { runScript(t, path) })
	}
}

func runScript(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	s := &script{t: t, machine: New(testConfig())}
	var blocks []string
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		commands, want, hasCommands := strings.Cut(block+"\n", "----\n")
		if !hasCommands {
			blocks = append(blocks, block+"\n")
			continue
		}
		got := s.runBlock(commands)
		if got != want && !*update {
			t.Fatalf("after\n%s\ngot\n%s\nwant\n%s", commands, got, want)
		}
		blocks = append(blocks, commands+"----\n"+got)
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

type script struct {
	t       *testing.T
	machine *StateMachine
	clock   timeline
	latest  []Effect // of the last command
	shown   []string
}

func (s *script) runBlock(commands string) string {
	s.shown = nil
	for line := range strings.Lines(commands) {
		if !strings.HasPrefix(line, "#") {
			s.runCommand(strings.TrimSpace(line))
		}
	}
	if s.shown == nil {
		return "(nothing)\n"
	}
	return strings.Join(s.shown, "\n") + "\n"
}

func (s *script) runCommand(line string) {
	name, arguments, _ := strings.Cut(line, " ")
	if name == "proceed" {
		s.proceed()
		return
	}
	s.latest = nil
	switch name {
	case "setup":
		s.setup(arguments)
	case "handshake":
		s.handshake(arguments)
	case "advance":
		s.advance(arguments)
	default:
		value := newValue(s.t, name)
		setFields(s.t, value.Interface(), arguments)
		if message, ok := value.Interface().(msg.Message); ok {
			s.step(Received{Message: message})
		} else {
			s.step(value.Elem().Interface().(Event))
		}
	}
}

func (s *script) step(e Event) {
	before := s.machine.life.phase
	for _, effect := range s.machine.Step(s.clock.now(), e) {
		if timer, ok := effect.(After); ok {
			s.clock.schedule(timer.Delay, timer.Event)
			continue
		}
		s.latest = append(s.latest, effect)
		s.shown = append(s.shown, format(effect))
	}
	if after := s.machine.life.phase; after != before {
		s.shown = append(s.shown, "["+string(after)+"]")
	}
}

func (s *script) proceed() {
	for len(s.latest) > 0 {
		result := plainResult(s.latest[0])
		s.latest = s.latest[1:]
		if result != nil {
			s.step(result)
		}
	}
}

func (s *script) advance(text string) {
	duration, err := time.ParseDuration(text)
	if err != nil {
		s.t.Fatal(err)
	}
	start := s.clock.elapsed
	for e := s.clock.next(start + duration); e != nil; e = s.clock.next(start + duration) {
		first := len(s.shown)
		s.step(e)
		for i := first; i < len(s.shown); i++ {
			s.shown[i] = fmt.Sprintf("+%v %s", (s.clock.elapsed - start).Round(time.Millisecond), s.shown[i])
		}
	}
}

func (s *script) setup(arguments string) {
	options := struct {
		Ranks, Hosts int
		Batch        bool
		Grace        time.Duration
	}{Hosts: 1, Grace: testGrace}
	setFields(s.t, &options, arguments)
	world := jobinfo.World{ID: jobinfo.FirstWorld, Size: options.Ranks * options.Hosts, Hosts: options.Hosts}
	assignments, launch := worldMessages(world, options.Ranks)
	s.step(Received{Message: &msg.Welcome{NamespacePrefix: "secret", Grace: options.Grace, Batch: options.Batch}})
	s.step(Received{Message: assignments})
	s.step(Received{Message: launch})
	s.proceed()
	s.step(Swept{})
	for rank := range options.Ranks {
		s.step(RankStarted{Proc: rankOf(rank), Pid: 100 + rank, PMI: ConnID(1 + rank)})
	}
	s.step(LaunchEnded{World: world.ID})
	s.shown = []string{"[" + string(s.machine.life.phase) + "]"}
}

func (s *script) handshake(arguments string) {
	var client struct{ Conn, Rank int }
	setFields(s.t, &client, arguments)
	body := []byte("native\x00" + "\x00\x00\x00\x00" + "\x00" + "secret@1\x00") // no credential, and a plain client
	body = binary.BigEndian.AppendUint32(body, uint32(client.Rank))
	body = append(body, "4.2.2\x00v41\x00\x01"...)
	header := make([]byte, 16)
	binary.NativeEndian.PutUint32(header[8:], uint32(len(body)))
	s.step(Requested{Conn: ConnID(client.Conn), Data: append(header, body...)})
}
