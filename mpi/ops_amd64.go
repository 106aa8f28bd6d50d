//go:build !purego

package mpi

import (
	"reflect"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// vectors does as many of the first elements as it can with AVX2, and returns their number.
func vectors[T any](op operation, dst, a, b []T) int {
	const stride = 128
	whole := len(bytesOf(dst)) / stride * stride
	if whole == 0 || !cpu.X86.HasAVX2 {
		return 0
	}
	t := reflect.TypeFor[T]()
	kernel := kernelFor(op, t.Kind())
	if kernel == nil {
		return 0
	}
	kernel(unsafe.Pointer(&dst[0]), unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), whole)
	return whole / int(t.Size())
}

type kernel func(dst, a, b unsafe.Pointer, bytes int)

func kernelFor(op operation, kind reflect.Kind) kernel {
	switch kind {
	case reflect.Float64:
		return [...]kernel{addFloat64, multiplyFloat64, leastFloat64, greatestFloat64}[op]
	case reflect.Float32:
		return [...]kernel{addFloat32, multiplyFloat32, leastFloat32, greatestFloat32}[op]
	case reflect.Complex128:
		return [...]kernel{add: addFloat64, greatest: nil}[op]
	case reflect.Complex64:
		return [...]kernel{add: addFloat32, greatest: nil}[op]
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64:
		return [...]kernel{add: addInt64, greatest: nil}[op]
	case reflect.Int32, reflect.Uint32:
		return [...]kernel{add: addInt32, greatest: nil}[op]
	}
	return nil
}

func addFloat64(dst, a, b unsafe.Pointer, bytes int)
func multiplyFloat64(dst, a, b unsafe.Pointer, bytes int)
func leastFloat64(dst, a, b unsafe.Pointer, bytes int)
func greatestFloat64(dst, a, b unsafe.Pointer, bytes int)
func addFloat32(dst, a, b unsafe.Pointer, bytes int)
func multiplyFloat32(dst, a, b unsafe.Pointer, bytes int)
func leastFloat32(dst, a, b unsafe.Pointer, bytes int)
func greatestFloat32(dst, a, b unsafe.Pointer, bytes int)
func addInt64(dst, a, b unsafe.Pointer, bytes int)
func addInt32(dst, a, b unsafe.Pointer, bytes int)
