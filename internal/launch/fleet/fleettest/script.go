package fleettest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file runs scripts of events and expected effects.
//
// A line that starts with ">" is a command, and the indented lines after it are the effects that it must have. Timers
// are not shown: "wait" runs them. A line that starts with "#" is a comment. The commands are:
//
//	> hosts here:2 n1:2        begins a case, with a host list; "here" is the launcher's host
//	> set Timeout=10s          sets fields of the options
//	> batch                    the job is a scheduler's, but starts its hosts by ssh
//	> start [KIND]             makes the state machine, and delivers Start
//	> ready [KIND]             the same, with a Hello from each host; the effects are not shown
//	> n1 Exited Proc=2         a message from a host, or from "launcher", with some of its fields
//	> Signal Signal=INT        an event, with some of its fields
//	> hang FlushOutput         effects of that type no longer complete
//	> wait 5s

// A Subject is the kind of state machine that some scripts test.
type Subject struct {
	// New makes a state machine. kind is what follows "start", and options are what "set" has changed.
	New func(kind string, options *fleetstate.HostOptions) step.StateMachine
	// Options is a struct that has further fields for "set". It may be left out.
	Options reflect.Value
	// Events make the subject's own events from their fields. They are found by the first word of a command.
	Events map[string]func(fields []string) step.Event
}

// RunScripts runs each file in testdata as a subtest. With update, it rewrites the effects in them instead.
func RunScripts(t *testing.T, update bool, newSubject func() Subject) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := runScript(string(want), newSubject)
			if update {
				err = os.WriteFile(path, []byte(got), 0o644)
			} else if got != string(want) {
				err = fmt.Errorf("the effects differ; run with -update, and review the change. They were:\n%s", got)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

// A scriptRun is one case of a script.
type scriptRun struct {
	subject    Subject
	options    fleetstate.HostOptions
	names      hostNames
	simulation *Simulation
	shown      int // of the simulation's effects
}

// runScript returns the script with the effects that its commands have had.
func runScript(script string, newSubject func() Subject) string {
	var out strings.Builder
	var run *scriptRun
	word := regexp.MustCompile(`(?:[^\s"]|"[^"]*")+`)
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, " ") {
			out.WriteString(line)
		}
		command, isCommand := strings.CutPrefix(line, "> ")
		if !isCommand {
			continue
		}
		words := word.FindAllString(command, -1)
		if words[0] == "hosts" {
			run = newScriptRun(newSubject(), words[1:])
			continue
		}
		run.do(words[0], words[1:])
		out.WriteString(run.newEffects(words[0] == "wait"))
	}
	return out.String()
}

func newScriptRun(subject Subject, hosts []string) *scriptRun {
	r := &scriptRun{subject: subject, options: OptionsFor(strings.Join(hosts, ","))}
	for _, entry := range r.options.Lists()[0].Entries {
		r.names = append(r.names, entry.Name)
	}
	return r
}

func (r *scriptRun) do(command string, args []string) {
	switch command {
	case "set":
		r.set(args)
	case "batch":
		r.options.Batch = &alloc.Scheduler{Name: "Test"}
	case "start", "ready":
		r.simulation = NewSimulation(r.subject.New(strings.Join(args, " "), &r.options))
		r.simulation.Deliver(fleetstate.Start{})
		if command == "ready" {
			r.helloFromAll()
		}
	case "hang":
		r.simulation.Hanging[args[0]] = true
	case "wait":
		r.simulation.Wait(must(time.ParseDuration(args[0])))
	default:
		r.simulation.Deliver(r.event(command, args))
	}
}

func (r *scriptRun) set(fields []string) {
	for _, field := range fields {
		options := reflect.ValueOf(&r.options).Elem()
		if name, _, _ := strings.Cut(field, "="); !options.FieldByName(name).IsValid() {
			options = r.subject.Options
		}
		setField(options, field)
	}
}

func (r *scriptRun) helloFromAll() {
	for number, name := range r.names {
		if name != LocalName {
			r.simulation.Deliver(fleetstate.FromHost{Host: number, Message: Hello(name)})
		}
	}
	r.shown = len(r.simulation.Effects)
}

func (r *scriptRun) event(first string, rest []string) step.Event {
	if newEvent := r.subject.Events[first]; newEvent != nil {
		return newEvent(rest)
	}
	host := slices.Index(r.names, first)
	switch {
	case first == "Signal":
		return Fill(fleetstate.Signal{}, rest)
	case first == "OutputFailed":
		return Fill(fleetstate.OutputFailed{}, rest)
	case first == "launcher":
		host = msg.Root
	case host < 0:
		panic(first + " is no command, event or host")
	}
	return fleetstate.FromHost{Host: host, Message: newMessage(first, rest[0], r.withNumbers(rest[1:]))}
}

// withNumbers turns a field such as Host=n1 into one with that host's number.
func (r *scriptRun) withNumbers(fields []string) []string {
	for i, field := range fields {
		if name, isHost := strings.CutPrefix(field, "Host="); isHost {
			fields[i] = fmt.Sprint("Host=", slices.Index(r.names, name))
		}
	}
	return fields
}

// newMessage makes a message of the type with a name. The codec knows all types.
func newMessage(sender, name string, fields []string) msg.Message {
	var m msg.Message = Hello(sender)
	codec := msg.NewCodec()
	for kind := byte(0); reflect.TypeOf(m).Elem().Name() != name; kind++ {
		example := codec.Kind([]byte{kind})
		if example == nil {
			panic(name + " is no message")
		}
		m = reflect.New(reflect.TypeOf(example).Elem()).Interface().(msg.Message)
	}
	for _, field := range fields {
		setField(reflect.ValueOf(m).Elem(), field)
	}
	return m
}

// newEffects returns the lines for the effects that have not been shown.
func (r *scriptRun) newEffects(withTimes bool) string {
	if r.simulation == nil {
		return ""
	}
	var out strings.Builder
	for _, e := range r.simulation.Effects[r.shown:] {
		text := r.names.describe(e.Effect)
		if withTimes {
			text = fmt.Sprintf("at %v: %s", e.At, text)
		}
		out.WriteString("  " + strings.ReplaceAll(text, "\n", "\n    ") + "\n")
	}
	r.shown = len(r.simulation.Effects)
	return out.String()
}
