package codec

import (
	"cmp"
	"reflect"
	"strings"
)

// Own gives a flat value its own copies of its strings, so that keeping it
// does not keep whatever they were cut from.
func (p *Plan[T]) Own(v *T) {
	for _, offset := range p.strings {
		s := fieldOf[string](v, offset)
		*s = strings.Clone(*s)
	}
}

// Touch pulls the start of each of a flat value's strings into the processor's
// cache. The result means nothing, but the reads happen only if it is used.
func (p *Plan[T]) Touch(v *T) (sum byte) {
	for _, offset := range p.strings {
		if s := *fieldOf[string](v, offset); s != "" {
			sum += s[0]
		}
	}
	return sum
}

// Same is == for flat values, except that any NaN equals any other, as it does
// in the key hash. It is slow.
func (p *Plan[T]) Same(a, b T) bool { return same(reflect.ValueOf(a), reflect.ValueOf(b)) }

func same(a, b reflect.Value) bool {
	var parts int
	part := reflect.Value.Index
	switch {
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float()) == 0
	case a.CanComplex():
		x, y := a.Complex(), b.Complex()
		return cmp.Compare(real(x), real(y)) == 0 && cmp.Compare(imag(x), imag(y)) == 0
	case a.Kind() == reflect.Struct:
		part, parts = reflect.Value.Field, a.NumField()
	case a.Kind() == reflect.Array:
		parts = a.Len()
	default:
		return a.Equal(b)
	}
	for i := range parts {
		if !same(part(a, i), part(b, i)) {
			return false
		}
	}
	return true
}
