package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// A Key hashes tuples by some of their fields, as the package comment defines.
// It is safe for concurrent use.
type Key[T any] struct {
	route  route
	offset uintptr
	hasher hasher
}

// A route is a way to reach a key's hash, from the quickest to the most general.
type route uint8

const (
	oneString route = iota
	oneInt64
	borrowed // the hasher only reads, so the tuple may stay on the stack
	onHeap   // the hasher may hand the address to reflect or to user code
)

// Key returns the key made of the named fields, or with none, of the whole tuple.
func (p *Plan[T]) Key(fields ...string) (*Key[T], error) {
	if len(fields) == 0 {
		return newKey[T](selector{hasher: p.root.node, borrows: p.root.flat || p.root.typ == rowType}), nil
	}
	var parts compound
	borrows := true
	for _, name := range fields {
		i := slices.IndexFunc(p.fields, func(s selector) bool { return s.name == name })
		if i < 0 {
			return nil, unknownField(p.spelling, name, p.Fields())
		}
		parts = append(parts, p.fields[i])
		borrows = borrows && p.fields[i].borrows
	}
	if len(parts) == 1 {
		return newKey[T](parts[0]), nil
	}
	return newKey[T](selector{hasher: parts, borrows: borrows}), nil
}

func newKey[T any](s selector) *Key[T] {
	k := &Key[T]{route: onHeap, offset: s.offset, hasher: s.hasher}
	if s.borrows {
		k.route = borrowed
	}
	switch s.hasher.(type) {
	case texts:
		k.route = oneString
	case signed[int64], unsigned[uint64]:
		k.route = oneInt64
	case signed[int], unsigned[uint]:
		if sizeOf[int]() == sizeOf[int64]() {
			k.route = oneInt64
		}
	}
	return k
}

// Hash returns the hash of v's key. Unless the plan is flat, v must have come
// from [Plan.Copy] or [Plan.Decode]. Hash does not make v escape.
func (k *Key[T]) Hash(v *T) uint64 {
	switch k.route {
	case oneString:
		return xxh3.HashString(*fieldOf[string](v, k.offset))
	case oneInt64:
		return mix(*fieldOf[uint64](v, k.offset))
	case borrowed:
		return k.hasher.hash(advance(borrow(address(v)), k.offset))
	}
	held := new(*v)
	return k.hasher.hash(advance(address(held), k.offset))
}

// A compound hashes several fields as a list.
type compound []selector

func (c compound) hash(p address) (h uint64) {
	for i, s := range c {
		h = extend(h, i, s.hash(p))
	}
	return h
}

func unknownField(owner, name string, fields []string) error {
	if len(fields) == 0 {
		return fmt.Errorf("%s has no field %q: it has no named fields, so use the whole value", owner, name)
	}
	hint := ""
	if i := slices.IndexFunc(fields, func(f string) bool { return strings.EqualFold(f, name) }); i >= 0 {
		hint = fmt.Sprintf("; did you mean %q?", fields[i])
	}
	return fmt.Errorf("%s has no field %q: its fields are %s%s", owner, name, strings.Join(fields, ", "), hint)
}
