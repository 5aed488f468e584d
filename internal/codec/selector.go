package codec

import (
	"reflect"
	"slices"
)

// A selector hashes a value by one of its fields.
type selector struct {
	name    string
	offset  uintptr
	hasher  hasher // of what lies at offset
	borrows bool   // the hasher only reads through its address; see borrow
}

func (s selector) hash(p address) uint64 { return s.hasher.hash(advance(p, s.offset)) }

// indirect hashes a pointer by its target.
type indirect struct{ target hasher }

func (n indirect) hash(p address) uint64 {
	if target := *(*address)(p); target != nil {
		return n.target.hash(target)
	}
	return 0
}

// selectors returns the fields that Go code could select from s and that are sent.
func selectors(s *shape) (all []selector) {
	t := s.typ
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(t) {
		if sel, ok := follow(s, f.Index); ok && f.IsExported() {
			sel.name = f.Name
			all = append(all, sel)
		}
	}
	return all
}

// follow returns the selector for a path of field indexes, unless the path
// enters a skipped field or a type that is not sent field by field.
func follow(s *shape, path []int) (selector, bool) {
	if len(path) == 0 {
		return selector{hasher: s.node, borrows: s.flat}, true
	}
	switch n := s.node.(type) {
	case pointers:
		sel, ok := follow(n.elem, path)
		return selector{hasher: indirect{sel}, borrows: sel.borrows}, ok
	case structs:
		name := s.typ.Field(path[0]).Name
		if i := slices.IndexFunc(n.fields, func(f field) bool { return f.name == name }); i >= 0 {
			sel, ok := follow(n.fields[i].shape, path[1:])
			sel.offset += n.fields[i].offset
			return sel, ok
		}
	}
	return selector{}, false
}
