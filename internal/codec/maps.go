package codec

import "reflect"

// tables is the node of a map type: each length, then a column of keys and a
// column of values.
type tables struct {
	typ        reflect.Type
	key, value *shape
}

// entries are the contents of a map, laid out as two slices.
type entries struct{ keys, values reflect.Value }

func (t tables) makeEntries(n int) entries {
	return entries{
		reflect.MakeSlice(reflect.SliceOf(t.key.typ), n, n),
		reflect.MakeSlice(reflect.SliceOf(t.value.typ), n, n),
	}
}

func (t tables) columns(e entries) (keys, values column) {
	return column{e.keys.UnsafePointer(), t.key.stride(), e.keys.Len()},
		column{e.values.UnsafePointer(), t.value.stride(), e.values.Len()}
}

// gather returns shallow copies of m's entries.
func (t tables) gather(m reflect.Value) entries {
	e := t.makeEntries(m.Len())
	for i, it := 0, m.MapRange(); it.Next(); i++ {
		e.keys.Index(i).SetIterKey(it)
		e.values.Index(i).SetIterValue(it)
	}
	return e
}

// scatter sets m to a new map of e, and reports whether the keys were distinct.
func (t tables) scatter(m reflect.Value, e entries) bool {
	n := e.keys.Len()
	m.Set(reflect.MakeMapWithSize(t.typ, n))
	for i := range n {
		m.SetMapIndex(e.keys.Index(i), e.values.Index(i))
	}
	return m.Len() == n
}

func (t tables) hash(p address) (h uint64) {
	keys, values := t.columns(t.gather(valueAt(t.typ, p)))
	for i := range keys.n {
		h += extend(t.key.hash(keys.at(i)), 1, t.value.hash(values.at(i)))
	}
	return h
}

func (t tables) detach(c column, size, depth int) (_ int, err error) {
	for i := range c.n {
		m := valueAt(t.typ, c.at(i))
		if m.IsNil() {
			continue
		}
		if size, err = admit(m.Len(), t.key.weight()+t.value.weight(), size+mapOverhead, depth); err != nil {
			return 0, err
		}
		e := t.gather(m)
		if keys, values := t.columns(e); keys.n > 0 {
			if size, err = t.key.detach(keys, size, depth+1); err != nil {
				return 0, err
			}
			if size, err = t.value.detach(values, size, depth+1); err != nil {
				return 0, err
			}
		}
		if size > MaxSize { // before storing the keys, which takes time in their length
			return 0, errTooLarge
		}
		if !t.scatter(m, e) {
			return 0, badValue("a %s with keys that differ only in what is not sent: make them distinct, or use a slice of pairs", t.typ)
		}
	}
	return size, nil
}

// mapOverhead is roughly the memory of an empty map.
const mapOverhead = 48

func (t tables) encode(dst []byte, c column) []byte {
	for i := range c.n {
		m := valueAt(t.typ, c.at(i))
		dst = appendLength(dst, m.Len(), m.IsNil())
		if m.Len() > 0 {
			keys, values := t.columns(t.gather(m))
			dst = t.value.encode(t.key.encode(dst, keys), values)
		}
	}
	return dst
}

func (t tables) decode(r *reader, c column) error {
	for i := range c.n {
		err := r.nested(t.key.least+t.value.least, func(n int) error {
			e := t.makeEntries(n)
			if keys, values := t.columns(e); n > 0 {
				if err := t.key.decode(r, keys); err != nil {
					return err
				}
				if err := t.value.decode(r, values); err != nil {
					return err
				}
			}
			t.scatter(valueAt(t.typ, c.at(i)), e)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
