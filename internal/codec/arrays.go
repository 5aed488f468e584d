package codec

import (
	"reflect"

	"github.com/zeebo/xxh3"
)

// arrays is the node of an array type.
type arrays struct {
	elem   *shape
	length int
}

// split covers a column of arrays with as few columns of elements as it can:
// one per array, or one per index. They start at the values of starts.
func (a arrays) split(c column) (starts column, stride uintptr, n int) {
	if a.length > c.n {
		return c, a.elem.stride(), a.length
	}
	return column{c.base, a.elem.stride(), a.length}, c.stride, c.n
}

func (a arrays) hash(p address) uint64 {
	elems := column{p, a.elem.stride(), a.length}
	if a.elem.typ.Kind() == reflect.Uint8 {
		return xxh3.Hash(elems.bytes())
	}
	return hashList(a.elem, elems)
}

func (a arrays) detach(c column, size, depth int) (_ int, err error) {
	starts, stride, n := a.split(c)
	for i := 0; i < starts.n && err == nil; i++ {
		size, err = a.elem.detach(column{starts.at(i), stride, n}, size, depth)
	}
	return size, err
}

func (a arrays) encode(dst []byte, c column) []byte {
	starts, stride, n := a.split(c)
	for i := range starts.n {
		dst = a.elem.encode(dst, column{starts.at(i), stride, n})
	}
	return dst
}

func (a arrays) decode(r *reader, c column) (err error) {
	starts, stride, n := a.split(c)
	for i := 0; i < starts.n && err == nil; i++ {
		err = a.elem.decode(r, column{starts.at(i), stride, n})
	}
	return err
}
