package mpi

// This file holds the built-in operators of reductions. Each first cuts a and b to the length of dst, which lets the
// compiler drop the bounds checks in its loop.

// An Op is the operator of a reduction: it sets dst[i] to a[i] combined with b[i]. The slices have one length, and
// dst may be a or b. It must be associative, but need not commute: a comes from lower ranks than b. It is
// given the elements in pieces, on any goroutine, and must neither keep them nor call this package.
// All ranks must give the same one, which is not checked.
type Op[T any] func(dst, a, b []T)

// An Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// A Real is any integer or floating-point type.
type Real interface{ Integer | ~float32 | ~float64 }

// A Number is any Real or complex type.
type Number interface {
	Real | ~complex64 | ~complex128
}

// A vectorOp is an operator that may have vector instructions.
type vectorOp int

const (
	vectorSum vectorOp = iota
	vectorProd
	vectorMin
	vectorMax
)

// Sum is the Op that adds.
func Sum[T Number](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := applyVectorized(vectorSum, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] + b[i]
	}
}

// Prod is the Op that multiplies.
func Prod[T Number](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := applyVectorized(vectorProd, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] * b[i]
	}
}

// Min is the Op that takes the least. If either element is a NaN, the result is one.
func Min[T Real](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := applyVectorized(vectorMin, dst, a, b); i < len(dst); i++ {
		dst[i] = min(a[i], b[i])
	}
}

// Max is the Op that takes the greatest. If either element is a NaN, the result is one.
func Max[T Real](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := applyVectorized(vectorMax, dst, a, b); i < len(dst); i++ {
		dst[i] = max(a[i], b[i])
	}
}

// BitAnd is the Op that keeps the bits that both have.
func BitAnd[T Integer](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := 0; i < len(dst); i++ {
		dst[i] = a[i] & b[i]
	}
}

// BitOr is the Op that keeps the bits that either has.
func BitOr[T Integer](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := 0; i < len(dst); i++ {
		dst[i] = a[i] | b[i]
	}
}

// BitXor is the Op that keeps the bits that just one has.
func BitXor[T Integer](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := 0; i < len(dst); i++ {
		dst[i] = a[i] ^ b[i]
	}
}

// And is the Op that is true where both are.
func And[T ~bool](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := 0; i < len(dst); i++ {
		dst[i] = a[i] && b[i]
	}
}

// Or is the Op that is true where either is.
func Or[T ~bool](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := 0; i < len(dst); i++ {
		dst[i] = a[i] || b[i]
	}
}
