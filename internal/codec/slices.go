package codec

import "reflect"

// lists is the node of a slice type: each length, then its elements as a column.
type lists struct {
	typ  reflect.Type
	elem *shape
}

func (l lists) elems(p address) column { return sliceAt(p, l.elem.stride()) }

func (l lists) hash(p address) uint64 { return hashList(l.elem, l.elems(p)) }

func (l lists) detach(c column, size, depth int) (_ int, err error) {
	for i := range c.n {
		slice := valueAt(l.typ, c.at(i))
		if slice.IsNil() {
			continue
		}
		n := slice.Len()
		if size, err = admit(n, l.elem.weight(), size, depth); err != nil {
			return 0, err
		}
		fresh := reflect.MakeSlice(l.typ, n, n)
		reflect.Copy(fresh, slice)
		slice.Set(fresh)
		if n == 0 {
			continue
		}
		if size, err = l.elem.detach(l.elems(c.at(i)), size, depth+1); err != nil {
			return 0, err
		}
	}
	return size, nil
}

func (l lists) encode(dst []byte, c column) []byte {
	for i := range c.n {
		elems := l.elems(c.at(i))
		dst = appendLength(dst, elems.n, elems.base == nil)
		if elems.n > 0 {
			dst = l.elem.encode(dst, elems)
		}
	}
	return dst
}

func (l lists) decode(r *reader, c column) error {
	for i := range c.n {
		err := r.nested(l.elem.least, func(n int) error {
			valueAt(l.typ, c.at(i)).Set(reflect.MakeSlice(l.typ, n, n))
			if n == 0 {
				return nil
			}
			return l.elem.decode(r, l.elems(c.at(i)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// padded gives a byte each to elements that would encode to nothing, such as
// struct{}, so that a short input cannot demand any number of them.
type padded struct{ node }

func (padded) encode(dst []byte, c column) []byte { return append(dst, make([]byte, c.n)...) }

func (padded) decode(r *reader, c column) error {
	_, err := r.take(uint64(c.n))
	return err
}
