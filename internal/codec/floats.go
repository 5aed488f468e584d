package codec

import "encoding/binary"

// floats is the node of floating-point numbers, which travel bit for bit.
type floats[F float32 | float64] struct{ selfContained }

func (floats[F]) hash(p address) uint64 { return hashFloat(float64(*(*F)(p))) }

func (floats[F]) encode(dst []byte, c column) []byte {
	for i := range c.n {
		if sizeOf[F]() == 4 {
			dst = binary.LittleEndian.AppendUint32(dst, *cell[uint32](c, i))
		} else {
			dst = binary.LittleEndian.AppendUint64(dst, *cell[uint64](c, i))
		}
	}
	return dst
}

func (floats[F]) decode(r *reader, c column) error {
	src, err := r.take(uint64(c.n * sizeOf[F]()))
	if err != nil {
		return err
	}
	for i := range c.n {
		if sizeOf[F]() == 4 {
			*cell[uint32](c, i) = binary.LittleEndian.Uint32(src[4*i:])
		} else {
			*cell[uint64](c, i) = binary.LittleEndian.Uint64(src[8*i:])
		}
	}
	return nil
}

// complexes is the node of complex numbers: the real parts, then the imaginary.
type complexes[F float32 | float64] struct{ floats[F] }

func (complexes[F]) hash(p address) uint64 {
	parts := (*[2]F)(p)
	h := hashFloat(float64(parts[0]))
	if parts[1] == 0 {
		return h
	}
	return extend(h, 1, hashFloat(float64(parts[1])))
}

func (n complexes[F]) encode(dst []byte, c column) []byte {
	return n.floats.encode(n.floats.encode(dst, c), c.shift(uintptr(sizeOf[F]())))
}

func (n complexes[F]) decode(r *reader, c column) error {
	if err := n.floats.decode(r, c); err != nil {
		return err
	}
	return n.floats.decode(r, c.shift(uintptr(sizeOf[F]())))
}
