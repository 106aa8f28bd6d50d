//go:build !purego

package mpi

import (
	"reflect"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// This file chooses among the AVX2 loops of ops_amd64.s.

// applyVectorized combines as many of the first elements as it can with AVX2, and returns their number.
func applyVectorized[T any](op vectorOp, dst, a, b []T) int {
	const stride = 128 // A kernel takes so many bytes in each turn of its loop.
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

// A kernel combines a positive whole number of strides.
type kernel func(dst, a, b unsafe.Pointer, bytes int)

// kernelFor returns nil if there is no kernel. Floats have one for each operator, and other types only for the sum.
func kernelFor(op vectorOp, kind reflect.Kind) kernel {
	type byOp [vectorMax + 1]kernel
	switch kind {
	case reflect.Float64:
		return byOp{addFloat64, multiplyFloat64, minFloat64, maxFloat64}[op]
	case reflect.Float32:
		return byOp{addFloat32, multiplyFloat32, minFloat32, maxFloat32}[op]
	case reflect.Complex128:
		return byOp{vectorSum: addFloat64}[op]
	case reflect.Complex64:
		return byOp{vectorSum: addFloat32}[op]
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint64:
		return byOp{vectorSum: addInt64}[op]
	case reflect.Int32, reflect.Uint32:
		return byOp{vectorSum: addInt32}[op]
	}
	return nil
}

func addFloat64(dst, a, b unsafe.Pointer, bytes int)
func multiplyFloat64(dst, a, b unsafe.Pointer, bytes int)
func minFloat64(dst, a, b unsafe.Pointer, bytes int)
func maxFloat64(dst, a, b unsafe.Pointer, bytes int)
func addFloat32(dst, a, b unsafe.Pointer, bytes int)
func multiplyFloat32(dst, a, b unsafe.Pointer, bytes int)
func minFloat32(dst, a, b unsafe.Pointer, bytes int)
func maxFloat32(dst, a, b unsafe.Pointer, bytes int)
func addInt64(dst, a, b unsafe.Pointer, bytes int)
func addInt32(dst, a, b unsafe.Pointer, bytes int)
