package codec

import "reflect"

// pointers is the node of a pointer type, encoded like a slice that is nil or
// has one element.
type pointers struct{ elem *shape }

func (n pointers) hash(p address) uint64 { return indirect{n.elem}.hash(p) }

func (n pointers) detach(c column, size, depth int) (_ int, err error) {
	for i := range c.n {
		target := cell[address](c, i)
		if *target == nil {
			continue
		}
		if size, err = admit(1, n.elem.weight(), size, depth); err != nil {
			return 0, err
		}
		fresh := reflect.New(n.elem.typ)
		fresh.Elem().Set(valueAt(n.elem.typ, *target))
		*target = fresh.UnsafePointer()
		if size, err = n.elem.detach(single(*target), size, depth+1); err != nil {
			return 0, err
		}
	}
	return size, nil
}

func (n pointers) encode(dst []byte, c column) []byte {
	for i := range c.n {
		target := *cell[address](c, i)
		dst = appendLength(dst, 1, target == nil)
		if target != nil {
			dst = n.elem.encode(dst, single(target))
		}
	}
	return dst
}

func (n pointers) decode(r *reader, c column) error {
	for i := range c.n {
		err := r.nested(n.elem.least, func(length int) error {
			if length != 1 {
				return errInvalid
			}
			target := reflect.New(n.elem.typ).UnsafePointer()
			*cell[address](c, i) = target
			return n.elem.decode(r, single(target))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
