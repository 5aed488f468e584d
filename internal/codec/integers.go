package codec

// signed is the node of the wider signed integers: zigzag varints.
type signed[I int | int16 | int32 | int64] struct{ selfContained }

func (signed[I]) hash(p address) uint64 { return mix(uint64(*(*I)(p))) }

func (signed[I]) encode(dst []byte, c column) []byte {
	for i := range c.n {
		dst = appendVarint(dst, zigzag(int64(*cell[I](c, i))))
	}
	return dst
}

func (signed[I]) decode(r *reader, c column) error {
	src := r.src
	for i := range c.n {
		u, n := varint(src)
		x := unzigzag(u)
		if n == 0 {
			return errShort
		}
		if int64(I(x)) != x {
			return errInvalid
		}
		*cell[I](c, i), src = I(x), src[n:]
	}
	r.src = src
	return nil
}

// unsigned is the node of the wider unsigned integers: varints.
type unsigned[U uint | uint16 | uint32 | uint64] struct{ selfContained }

func (unsigned[U]) hash(p address) uint64 { return mix(uint64(*(*U)(p))) }

func (unsigned[U]) encode(dst []byte, c column) []byte {
	for i := range c.n {
		dst = appendVarint(dst, uint64(*cell[U](c, i)))
	}
	return dst
}

func (unsigned[U]) decode(r *reader, c column) error {
	src := r.src
	for i := range c.n {
		x, n := varint(src)
		if n == 0 {
			return errShort
		}
		if uint64(U(x)) != x {
			return errInvalid
		}
		*cell[U](c, i), src = U(x), src[n:]
	}
	r.src = src
	return nil
}

// octets is the node of one-byte integers, which travel as they are.
type octets[B int8 | uint8] struct{ selfContained }

func (octets[B]) hash(p address) uint64 { return mix(uint64(*(*B)(p))) }

func (octets[B]) encode(dst []byte, c column) []byte {
	if c.stride == 1 {
		return append(dst, c.bytes()...)
	}
	for i := range c.n {
		dst = append(dst, *cell[byte](c, i))
	}
	return dst
}

func (octets[B]) decode(r *reader, c column) error {
	src, err := r.take(uint64(c.n))
	if c.stride == 1 {
		copy(c.bytes(), src)
		return err
	}
	for i, b := range src {
		*cell[byte](c, i) = b
	}
	return err
}

// booleans encode and hash as the bytes 0 and 1.
type booleans struct{ octets[uint8] }

func (booleans) decode(r *reader, c column) error {
	src, err := r.take(uint64(c.n))
	for i, b := range src {
		if b > 1 {
			return errInvalid
		}
		*cell[bool](c, i) = b == 1
	}
	return err
}
