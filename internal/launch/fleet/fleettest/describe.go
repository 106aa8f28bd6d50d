package fleettest

import (
	"fmt"
	"reflect"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file writes effects as the lines of a script.

// hostNames has the name of each host, by its number.
type hostNames []string

func (n hostNames) list(hosts []int) string {
	var names []string
	for _, host := range hosts {
		names = append(names, n[host])
	}
	return strings.Join(names, ",")
}

func (n hostNames) describe(effect step.Effect) string {
	switch e := effect.(type) {
	case step.Print:
		return "print " + strings.TrimSpace(e.Text)
	case step.Send:
		return "send " + n.list(e.Hosts) + " " + n.describeMessage(e.Message)
	case step.Broadcast:
		return "send all " + n.describeMessage(e.Message)
	case fleetstate.OrderStarter:
		return "order the launcher's starter: " + n.describeMessage(e.Order)
	case fleetstate.BypassConsole:
		return "print past the console: " + strings.TrimSpace(e.Text)
	case fleetstate.FlushOutput:
		return "FlushOutput"
	case fleetstate.Answered:
		text := "Answered"
		for _, answer := range e.Answers {
			text += " " + describeAnswer(answer)
		}
		return text
	}
	return n.describeStruct(reflect.ValueOf(effect))
}

func describeAnswer(answer fleetstate.Answer) string {
	switch {
	case answer.TimedOut:
		return "timed-out"
	case answer.Message == nil:
		return "nothing"
	}
	return reflect.TypeOf(answer.Message).Elem().Name()
}

func (n hostNames) describeMessage(message msg.Message) string {
	switch m := message.(type) {
	case *msg.Start:
		return "Start " + strings.Join(msg.NamesOf(m.Targets), ",")
	case *msg.Welcome: // most of its fields only repeat the options
		return n.describeStruct(reflect.ValueOf(msg.Welcome{Idle: m.Idle}))
	case *msg.Assignments:
		var ranks idset.Builder
		for _, a := range m.Ranks {
			ranks.Add(a.Rank)
		}
		return fmt.Sprintf("Assignments World=%d Ranks=%v", m.World, ranks.Set())
	}
	return n.describeStruct(reflect.ValueOf(message).Elem())
}

// describeStruct returns a struct's name, and those of its simple fields that are not zero.
func (n hostNames) describeStruct(value reflect.Value) string {
	text := value.Type().Name()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if !field.IsExported() {
			continue
		}
		v := value.FieldByIndex(field.Index)
		switch kind := v.Kind(); {
		case field.Name == "Host" && kind == reflect.Int:
			text += " Host=" + n[v.Int()]
		case v.IsZero() && field.Name != "Status":
		case kind == reflect.Bool:
			text += " " + field.Name
		case v.Type() == reflect.TypeFor[syscall.Signal]():
			text += " Signal=" + unix.SignalName(syscall.Signal(v.Int()))
		case kind == reflect.String || v.Type() == reflect.TypeFor[[]byte]():
			text += fmt.Sprintf(" %s=%q", field.Name, v)
		case v.CanInt() || v.Type() == reflect.TypeFor[idset.Set]():
			text += fmt.Sprintf(" %s=%v", field.Name, v)
		}
	}
	return text
}
