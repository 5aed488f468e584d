package codec

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"

	"github.com/zeebo/xxh3"
)

type binaryPair interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

type textPair interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// marshalers is the node of a type that encodes itself.
type marshalers struct {
	typ    reflect.Type
	binary bool // through binaryPair, else textPair
}

// marshalersOf returns the node for t, if t has either pair of methods.
func marshalersOf(t reflect.Type) (marshalers, bool) {
	binary := declares(t, reflect.TypeFor[binaryPair]())
	return marshalers{t, binary}, binary || declares(t, reflect.TypeFor[textPair]())
}

// declares reports whether t has methods that are surely its own. Ones promoted
// from an embedded field would silently leave out the other fields.
func declares(t, methods reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(methods) || reflect.PointerTo(f.Type).Implements(methods)) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(methods)
}

func (m marshalers) marshal(p address) (data []byte, err error) {
	defer catch(&err)
	v := reflect.NewAt(m.typ, p).Interface()
	if m.binary {
		return v.(binaryPair).MarshalBinary()
	}
	return v.(textPair).MarshalText()
}

func (m marshalers) unmarshal(p address, data []byte) (err error) {
	defer catch(&err)
	data = bytes.Clone(data) // not every unmarshaler takes the copy it should
	v := reflect.NewAt(m.typ, p).Interface()
	if m.binary {
		return v.(binaryPair).UnmarshalBinary(data)
	}
	return v.(textPair).UnmarshalText(data)
}

// catch turns a panic in the user's method into an error.
func catch(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("panic: %v", r)
	}
}

func (m marshalers) hash(p address) uint64 {
	data, _ := m.marshal(p) // detach saw it succeed
	return xxh3.Hash(data)
}

func (m marshalers) detach(c column, size, _ int) (int, error) {
	for i := range c.n {
		p := c.at(i)
		data, err := m.marshal(p)
		if err != nil {
			return 0, badValue("a %s that fails to marshal: %w", m.typ, err)
		}
		valueAt(m.typ, p).SetZero()
		if err := m.unmarshal(p, data); err != nil {
			return 0, badValue("a %s that fails to unmarshal what it marshaled: %w", m.typ, err)
		}
		// It is the copy that encode will marshal, when it is too late to fail.
		if data, err = m.marshal(p); err != nil {
			return 0, badValue("a %s that fails to marshal what it unmarshaled: %w", m.typ, err)
		}
		if size += 1 + len(data); size > MaxSize {
			return 0, errTooLarge
		}
	}
	return size, nil
}

// encode writes nil for a value whose method has begun to fail since detach,
// so that the receiver gets an error and not a wrong value.
func (m marshalers) encode(dst []byte, c column) []byte {
	for i := range c.n {
		data, err := m.marshal(c.at(i))
		if dst = appendLength(dst, len(data), err != nil); err == nil {
			dst = append(dst, data...)
		}
	}
	return dst
}

func (m marshalers) decode(r *reader, c column) error {
	for i := range c.n {
		length, err := r.varint()
		if err != nil {
			return err
		}
		if length == 0 {
			return fmt.Errorf("the sender failed to marshal a %s", m.typ)
		}
		data, err := r.take(length - 1)
		if err != nil {
			return err
		}
		if err := m.unmarshal(c.at(i), data); err != nil {
			return fmt.Errorf("unmarshaling a %s: %w", m.typ, err)
		}
	}
	return nil
}
