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

// This file turns element types into the ids that ranks compare, and slices into bytes.

// layouts caches the core.Type of each struct and array, by reflect.Type, so that a call need not hash it again.
var layouts sync.Map

// typeOf identifies a number or a bool by its reflect.Kind. Those are the kinds up to Complex128.
func typeOf[T any]() (core.Type, error) {
	t := reflect.TypeFor[T]()
	if kind := t.Kind(); kind <= reflect.Complex128 {
		return core.Type{ID: uint32(kind), Size: int(t.Size())}, nil
	}
	return compositeType(t)
}

// compositeType identifies a struct or an array by a hash of its layout. The top bit keeps that apart from any Kind.
func compositeType(t reflect.Type) (core.Type, error) {
	if known, ok := layouts.Load(t); ok {
		return known.(core.Type), nil
	}
	digest := fnv.New32a()
	if !writeLayout(digest, t) || t.Size() == 0 {
		return core.Type{}, fmt.Errorf("elements of type %v cannot be sent: "+
			"only numbers can, and arrays and structs of them", t)
	}
	element := core.Type{ID: digest.Sum32() | 1<<31, Size: int(t.Size())}
	layouts.Store(t, element)
	return element, nil
}

// writeLayout writes a type's layout. It reports false if that holds a pointer.
func writeLayout(w io.Writer, t reflect.Type) bool {
	_, _ = fmt.Fprintln(w, t.Kind(), t.Size()) // Writing to a hash never fails.
	switch t.Kind() {
	case reflect.Array:
		return writeLayout(w, t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !writeLayout(w, t.Field(i).Type) {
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
