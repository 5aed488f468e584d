package codec

import (
	"reflect"
	"unsafe"
)

// This is the only file that uses package unsafe. Reflection on every field of
// every tuple would cost more than the rest of the pipeline, so a plan records
// offsets once and then reads memory directly. That is sound because:
//
//   - offsets, strides and the types to read them as all come from reflect;
//   - an address is computed only for a value that exists, never one past it;
//   - memory is allocated with its real type and pointers are stored as
//     pointers, so the collector sees every one.

// An address is where a value lives. The node that receives it knows the type.
type address = unsafe.Pointer

// A column is n values of one type, stride bytes apart: the elements of a
// slice, say, or one field of each of them. It is never empty.
type column struct {
	base   address
	stride uintptr
	n      int
}

func columnOf[T any](items []T) column {
	return column{address(&items[0]), unsafe.Sizeof(items[0]), len(items)}
}

func columnOfOne[T any](v *T) column { return single(address(v)) }

func single(p address) column { return column{base: p, n: 1} }

// at returns the address of value i.
func (c column) at(i int) address { return unsafe.Add(c.base, uintptr(i)*c.stride) }

// shift returns the column that lies offset bytes into each of c's values.
func (c column) shift(offset uintptr) column {
	return column{unsafe.Add(c.base, offset), c.stride, c.n}
}

// bytes returns a column of adjacent bytes as a slice.
func (c column) bytes() []byte { return unsafe.Slice((*byte)(c.base), c.n) }

// cell returns value i of a column of V.
func cell[V any](c column, i int) *V { return (*V)(c.at(i)) }

// fieldOf returns the V that lies offset bytes into *v.
func fieldOf[V, T any](v *T, offset uintptr) *V { return (*V)(unsafe.Add(address(v), offset)) }

func advance(p address, offset uintptr) address { return unsafe.Add(p, offset) }

func sizeOf[T any]() int { return int(unsafe.Sizeof(*(*T)(nil))) }

// valueAt returns the t at p as a settable value.
func valueAt(t reflect.Type, p address) reflect.Value { return reflect.NewAt(t, p).Elem() }

// sliceAt returns the elements of the slice at p, as a column that may be
// empty; its base is nil if the slice is. All slices share one header layout.
func sliceAt(p address, stride uintptr) column {
	header := *(*[]byte)(p)
	return column{address(unsafe.SliceData(header)), stride, len(header)}
}

// borrow hides p from escape analysis, which would otherwise move its target
// to the heap on seeing it passed to an interface method. The callee must only
// read through the result, and never store it or hand it to reflect.
func borrow(p address) address {
	hidden := uintptr(p)
	return *(*address)(address(&hidden))
}
