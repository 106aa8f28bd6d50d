package mpi

import (
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"sync"
	"unsafe"

	"github.com/rankrun/rankrun/mpi/internal/core"
)

// layouts holds the core.Type of each struct and array that has been sent.
var layouts sync.Map

func typeOf[T any]() (core.Type, error) {
	t := reflect.TypeFor[T]()
	if kind := t.Kind(); kind <= reflect.Complex128 {
		return core.Type{ID: uint32(kind), Size: int(t.Size())}, nil
	}
	return compositeType(t)
}

func compositeType(t reflect.Type) (core.Type, error) {
	if known, ok := layouts.Load(t); ok {
		return known.(core.Type), nil
	}
	digest := fnv.New32a()
	if !describe(digest, t) || t.Size() == 0 {
		return core.Type{}, fmt.Errorf("elements of type %v cannot be sent: only numbers can, and arrays and structs of them", t)
	}
	own := core.Type{ID: digest.Sum32() | 1<<31, Size: int(t.Size())}
	layouts.Store(t, own)
	return own, nil
}

// describe writes a type's layout. It reports false if that holds a pointer.
func describe(w io.Writer, t reflect.Type) bool {
	_, _ = fmt.Fprintln(w, t.Kind(), t.Size()) // a digest takes all
	switch t.Kind() {
	case reflect.Array:
		return describe(w, t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !describe(w, t.Field(i).Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

func bytesOf[T any](elements []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(one)))
}
