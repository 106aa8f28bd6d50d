package fleettest

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file sets the fields of a struct from the Name=value words of a script. A bad word is a panic.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Fill returns a struct with some fields set. A field without a value is set to true, and A.B names a nested one.
func Fill[T any](value T, fields []string) T {
	for _, field := range fields {
		setField(reflect.ValueOf(&value).Elem(), field)
	}
	return value
}

func setField(target reflect.Value, field string) {
	path, text, _ := strings.Cut(field, "=")
	for name := range strings.SplitSeq(path, ".") {
		if target.Kind() == reflect.Pointer && target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		target = reflect.Indirect(target).FieldByName(name)
		if !target.IsValid() {
			panic("there is no field " + path)
		}
	}
	target.Set(parse(strings.Trim(text, `"`), target.Type()).Convert(target.Type()))
}

func parse(text string, typ reflect.Type) reflect.Value {
	switch typ {
	case reflect.TypeFor[bool]():
		return reflect.ValueOf(true)
	case reflect.TypeFor[time.Duration]():
		return reflect.ValueOf(must(time.ParseDuration(text)))
	case reflect.TypeFor[syscall.Signal]():
		return reflect.ValueOf(unix.SignalNum("SIG" + text))
	case reflect.TypeFor[syscall.WaitStatus](): // an exit status, or the name of a signal
		if status, err := strconv.Atoi(text); err == nil {
			return reflect.ValueOf(status << 8)
		}
		return reflect.ValueOf(unix.SignalNum("SIG" + text))
	case reflect.TypeFor[jobinfo.Proc](): // a rank of the first world, or WORLD.RANK
		world, rank, hasWorld := strings.Cut(text, ".")
		if !hasWorld {
			world, rank = "1", world
		}
		return reflect.ValueOf(jobinfo.Proc{World: must(strconv.Atoi(world)), Rank: must(strconv.Atoi(rank))})
	case reflect.TypeFor[jobinfo.Stage]():
		return reflect.ValueOf(slices.Index([]string{"BeforeInit", "InMPI", "Finalized"}, text))
	case reflect.TypeFor[idset.Set]():
		return reflect.ValueOf(must(idset.Parse(text)))
	case reflect.TypeFor[[]string]():
		return reflect.ValueOf(strings.Split(text, ","))
	case reflect.TypeFor[error]():
		return reflect.ValueOf(errors.New(text))
	case reflect.TypeFor[*exit.Error]():
		return reflect.ValueOf(&exit.Error{Status: exit.Failure, Text: text})
	}
	if typ.Kind() == reflect.Int || typ.Kind() == reflect.Int64 {
		return reflect.ValueOf(must(strconv.Atoi(text)))
	}
	return reflect.ValueOf(text)
}
