package codec

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// byteSlices is the node of []byte, which needs none of the reflection that
// other slices do.
type byteSlices struct{}

func (byteSlices) hash(p address) uint64 { return xxh3.Hash(*(*[]byte)(p)) }

func (byteSlices) detach(c column, size, depth int) (_ int, err error) {
	for i := range c.n {
		b := cell[[]byte](c, i)
		if *b == nil {
			continue
		}
		if size, err = admit(len(*b), 1, size, depth); err != nil {
			return 0, err
		}
		*b = bytes.Clone(*b)
	}
	return size, nil
}

func (byteSlices) encode(dst []byte, c column) []byte {
	for i := range c.n {
		b := *cell[[]byte](c, i)
		dst = append(appendLength(dst, len(b), b == nil), b...)
	}
	return dst
}

func (byteSlices) decode(r *reader, c column) error {
	for i := range c.n {
		err := r.nested(1, func(n int) error {
			b, err := r.take(uint64(n))
			*cell[[]byte](c, i) = append([]byte{}, b...)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
