package agentstate

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file reads and writes the notation of the scripts: a type's name, and then Field=value for each field that is
// not zero. A field of a field is Outer.Inner. Values are written as in Go, except for these:
//
//	a rank           3 in the first world, or 2.3 in world 2
//	a signal         TERM
//	a wait status    an exit code, or the signal that has killed
//	assignments      their ranks, as 0-3
//	processes        tee:7,sleep:9:escaped, where the last has left the session
//	a message        its type's name

// newValue returns a pointer to a new event or message.
func newValue(t *testing.T, name string) reflect.Value {
	for _, example := range []any{
		LinkLost{}, Signalled{}, ToLauncher{}, Prepared{}, Swept{}, CoresClaimed{}, TopologyFound{}, LaunchEnded{},
		RankStarted{}, RankStopped{}, RankExited{}, ExitInspected{}, ClientExited{}, CanaryKilled{}, PMIxConnected{},
		Requested{}, Disconnected{}, LibraryFound{}, ActivitySampled{}, Answered{}, HungPathsFound{},
		ChildrenAwaited{}, ProcessesListed{}, Killed{}, Detached{}, ScratchRemoved{}, ClaimsListed{},
		OutputFinished{}, LinkFlushed{},

		msg.Welcome{}, msg.Assignments{}, msg.Launch{}, msg.Forget{}, msg.Fetch{}, msg.Credit{}, msg.Input{},
		msg.Signal{}, msg.Suspend{}, msg.Stop{}, msg.Heartbeat{}, msg.Hello{}, msg.NotStarted{},
		msg.Survey{}, msg.Surveyed{}, msg.Examine{}, msg.Examined{},
	} {
		if kind := reflect.TypeOf(example); kind.Name() == name {
			return reflect.New(kind)
		}
	}
	t.Fatalf("scripts know no %q", name)
	return reflect.Value{}
}

func setFields(t *testing.T, pointer any, text string) {
	assignment := regexp.MustCompile(`([\w.]+)=("(?:[^"\\]|\\.)*"|\S+)`)
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		field := reflect.ValueOf(pointer).Elem()
		for name := range strings.SplitSeq(match[1], ".") {
			field = field.FieldByName(name)
			if !field.IsValid() {
				t.Fatalf("%T has no field %s", pointer, match[1])
			}
		}
		value, err := parseValue(t, field, match[2])
		if err != nil {
			t.Fatalf("%s: %v", match[0], err)
		}
		field.Set(reflect.ValueOf(value).Convert(field.Type()))
	}
}

func parseValue(t *testing.T, field reflect.Value, text string) (any, error) {
	if field.Kind() == reflect.Interface {
		return newValue(t, text).Interface(), nil
	}
	switch field.Interface().(type) {
	case bool:
		return strconv.ParseBool(text)
	case string, []byte:
		return strconv.Unquote(text)
	case time.Duration:
		return time.ParseDuration(text)
	case idset.Set:
		return idset.Parse(text)
	case syscall.Signal:
		return unix.SignalNum("SIG" + text), nil
	case syscall.WaitStatus:
		if code, err := strconv.Atoi(text); err == nil {
			return code << 8, nil
		}
		return unix.SignalNum("SIG" + text), nil
	case jobinfo.Proc:
		if !strings.Contains(text, ".") {
			text = fmt.Sprint(jobinfo.FirstWorld, ".", text)
		}
		var proc jobinfo.Proc
		_, err := fmt.Sscanf(text, "%d.%d", &proc.World, &proc.Rank)
		return proc, err
	case []jobinfo.Assignment:
		return parseAssignments(text)
	case []Process:
		return parseProcesses(text)
	}
	return strconv.Atoi(text)
}

func parseAssignments(text string) (assignments []jobinfo.Assignment, err error) {
	ranks, err := idset.Parse(text)
	for rank := range ranks.All() {
		assignments = append(assignments, jobinfo.Assignment{Rank: rank, LocalRank: len(assignments)})
	}
	return assignments, err
}

func parseProcesses(text string) (processes []Process, err error) {
	for item := range strings.SplitSeq(text, ",") {
		item, escaped := strings.CutSuffix(item, ":escaped")
		name, number, _ := strings.Cut(item, ":")
		pid, err := strconv.Atoi(number)
		if err != nil {
			return nil, err
		}
		processes = append(processes, Process{Pid: pid, Name: name, InSession: !escaped})
	}
	return processes, nil
}

// format writes an effect. It leaves out what the effect merely passes on.
func format(e Effect) string {
	switch e := e.(type) {
	case Send:
		return "Send " + formatStruct(reflect.ValueOf(e.Message).Elem())
	case Prepare:
		return "Prepare"
	case ClaimCores:
		return fmt.Sprintf("ClaimCores World=%d", e.Launch.World.ID)
	case StartRanks:
		return fmt.Sprintf("StartRanks World=%d Ranks=%s", e.Launch.World.ID, formatValue(e.Launch.Ranks))
	}
	return formatStruct(reflect.ValueOf(e))
}

func formatStruct(v reflect.Value) string {
	return strings.Join(append([]string{v.Type().Name()}, formatFields("", v)...), " ")
}

func formatFields(prefix string, v reflect.Value) (parts []string) {
	for field, value := range v.Fields() {
		switch {
		case !field.IsExported() || value.IsZero() || value.Kind() == reflect.Map && value.Len() == 0:
		case value.Kind() == reflect.Struct && field.Type != reflect.TypeFor[jobinfo.Proc]():
			parts = append(parts, formatFields(prefix+field.Name+".", value)...)
		default:
			parts = append(parts, prefix+field.Name+"="+formatValue(value.Interface()))
		}
	}
	return parts
}

func formatValue(value any) string {
	switch value := value.(type) {
	case string, []byte:
		return fmt.Sprintf("%q", value)
	case syscall.Signal:
		return strings.TrimPrefix(unix.SignalName(value), "SIG")
	case syscall.WaitStatus:
		if value.Signaled() {
			return formatValue(value.Signal())
		}
		return strconv.Itoa(value.ExitStatus())
	case jobinfo.Proc:
		return strings.TrimPrefix(fmt.Sprint(value.World, ".", value.Rank), fmt.Sprint(jobinfo.FirstWorld, "."))
	case jobinfo.Stage:
		return []string{"BeforeInit", "InMPI", "Finalized"}[value]
	case []jobinfo.Assignment:
		var ranks []int
		for _, assignment := range value {
			ranks = append(ranks, assignment.Rank)
		}
		return idset.Of(ranks...).String()
	case Stages:
		return fmt.Sprintf("(%d ranks)", len(value))
	case msg.Message, *jobinfo.ProcInfo:
		return reflect.TypeOf(value).Elem().Name()
	}
	return fmt.Sprint(value)
}
