package codec

import "reflect"

// structs is the node of a struct type: one column per field.
type structs struct {
	fields  []field
	skipped []reflect.StructField
}

type field struct {
	*shape
	name   string
	offset uintptr
}

func (s structs) hash(p address) (h uint64) {
	for i, f := range s.fields {
		h = extend(h, i, f.hash(advance(p, f.offset)))
	}
	return h
}

func (s structs) detach(c column, size, depth int) (_ int, err error) {
	for _, f := range s.fields {
		if size, err = f.detach(c.shift(f.offset), size, depth); err != nil {
			return 0, inField(f.name, err)
		}
	}
	for _, f := range s.skipped {
		for i := range c.n {
			valueAt(f.Type, advance(c.at(i), f.Offset)).SetZero()
		}
	}
	return size, nil
}

func (s structs) encode(dst []byte, c column) []byte {
	for _, f := range s.fields {
		dst = f.encode(dst, c.shift(f.offset))
	}
	return dst
}

func (s structs) decode(r *reader, c column) error {
	for _, f := range s.fields {
		if err := f.decode(r, c.shift(f.offset)); err != nil {
			return err
		}
	}
	return nil
}
