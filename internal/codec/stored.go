package codec

import (
	"reflect"
	"slices"
)

// A Decoder reads values of type T that were encoded with an earlier layout.
// It is safe for concurrent use.
type Decoder[T any] struct{ root *shape }

// Decoder returns the decoder for a stored layout, or the error of [Layout.Reads].
func (p *Plan[T]) Decoder(stored Layout, root string) (*Decoder[T], error) {
	wanted, err := p.Layout()
	if err != nil {
		return nil, err
	}
	if err := wanted.Reads(stored, root); err != nil {
		return nil, err
	}
	return &Decoder[T]{adapter{stored, map[adaptation]*shape{}}.shape(0, p.root)}, nil
}

// Decode returns the n values that src encodes, in buf if there is room. It
// keeps no reference to src.
func (d *Decoder[T]) Decode(buf []T, n int, src []byte) ([]T, error) {
	if least := d.root.least; least > 0 && n > len(src)/least {
		return nil, errShort
	}
	items := slices.Grow(buf[:0], n)[:n]
	clear(items)
	return items, decodeAll(d.root, items, src)
}

// An adapter makes shapes that are good only for decoding: they follow the
// stored layout through the bytes, and the wanted type through memory.
type adapter struct {
	stored Layout
	shapes map[adaptation]*shape // unfinished ones too
}

type adaptation struct {
	form int
	typ  reflect.Type
}

func (a adapter) shape(i int, wanted *shape) *shape {
	if s, ok := a.shapes[adaptation{i, wanted.typ}]; ok {
		return s
	}
	f := &a.stored.forms[i]
	s := &shape{node: wanted.plain(), typ: wanted.typ, least: f.least}
	a.shapes[adaptation{i, wanted.typ}] = s

	switch n := s.node.(type) {
	case structs:
		s.node = a.fields(f, n)
	case arrays:
		s.node = arrays{a.shape(f.Elem, n.elem), n.length}
	case lists:
		s.node = lists{n.typ, a.element(f.Elem, n.elem)}
		if _, ok := wanted.node.(byteSlices); ok {
			s.node = wanted.node
		}
	case pointers:
		s.node = pointers{a.element(f.Elem, n.elem)}
	case tables:
		s.node = tables{n.typ, a.element(f.Key, n.key), a.element(f.Elem, n.value)}
	default:
		if f.Kind != kindOf(wanted) {
			s.node = widened{n, scalar(narrow[f.Kind]), wanted.typ}
		}
	}
	return s
}

func (a adapter) element(i int, wanted *shape) *shape { return pad(a.shape(i, wanted)) }

func (a adapter) fields(f *form, wanted structs) (s structs) {
	for _, m := range f.Fields {
		if a.stored.forms[m.Form].least == 0 {
			continue
		}
		next := field{shape: &shape{node: dropped{layout: a.stored, form: m.Form}}}
		if i := slices.IndexFunc(wanted.fields, func(w field) bool { return w.name == m.Name }); i >= 0 {
			next = wanted.fields[i]
			next.shape = a.shape(m.Form, next.shape)
		}
		s.fields = append(s.fields, next)
	}
	return s
}

// widened decodes integers that were stored as a narrower kind.
type widened struct {
	node
	from *shape
	to   reflect.Type
}

func (w widened) decode(r *reader, c column) error {
	stored := reflect.MakeSlice(reflect.SliceOf(w.from.typ), c.n, c.n)
	if err := w.from.decode(r, column{stored.UnsafePointer(), w.from.stride(), c.n}); err != nil {
		return err
	}
	for i := range c.n {
		valueAt(w.to, c.at(i)).Set(stored.Index(i).Convert(w.to))
	}
	return nil
}
