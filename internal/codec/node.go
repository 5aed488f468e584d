package codec

import (
	"fmt"
	"reflect"
)

// Limits on one tuple. They stop a cyclic value, or one that shares its parts
// so heavily that a copy would never end.
const (
	// MaxSize is the largest size that [Plan.Copy] accepts.
	MaxSize = 64 << 20
	// MaxDepth is how deeply pointers, slices and maps may nest.
	MaxDepth = 1000
)

var (
	errTooLarge = fmt.Errorf("the value takes more than %d MiB, counting shared parts each time they occur: split it, or send a reference to the data", MaxSize>>20)
	errTooDeep  = fmt.Errorf("the value is cyclic or nests more than %d levels deep: flatten it, or tag the field that points back `storm:\"-\"`", MaxDepth)
)

// A node handles the values of one type. It takes a column of them at a time,
// so that a batch pays for one dynamic call per field, not per tuple.
type node interface {
	hasher
	// encode appends the values to dst.
	encode(dst []byte, c column) []byte
	// decode reads what encode wrote into values that are zero.
	decode(r *reader, c column) error
	// detach turns shallow copies, depth levels into their tuple, into what
	// decode would give. It returns size plus the memory they refer to.
	detach(c column, size, depth int) (int, error)
}

// A hasher computes the key hash of the value at an address.
type hasher interface {
	hash(p address) uint64
}

// A shape is a type's node, and what its containers need to know about it.
type shape struct {
	node
	typ     reflect.Type
	flat    bool
	strings []uintptr // the offsets of a flat value's strings
	least   int       // a value encodes to at least this many bytes of its own
}

// stride is the distance between neighbours in a slice or array.
func (s *shape) stride() uintptr { return s.typ.Size() }

// weight is what one element adds to the size of its tuple. Even an empty one
// takes time to visit.
func (s *shape) weight() int { return max(1, int(s.typ.Size())) }

// admit adds n elements of the given weight, one level below depth, to size.
// It is called before they are allocated.
func admit(n, weight, size, depth int) (int, error) {
	switch {
	case depth >= MaxDepth:
		return 0, errTooDeep
	case size > MaxSize || n > (MaxSize-size)/weight:
		return 0, errTooLarge
	}
	return size + n*weight, nil
}

// selfContained is embedded by nodes whose values refer to nothing.
type selfContained struct{}

func (selfContained) detach(_ column, size, _ int) (int, error) { return size, nil }
