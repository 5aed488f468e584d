package codec

import (
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	// chunkSize bounds the allocation that neighbouring decoded strings share,
	// and so the memory that a bolt pins by keeping one of them.
	chunkSize = 1024
	// long stands in for a length that does not fit its byte.
	long = 255
)

// texts is the node of strings. A column is one length byte per string, then
// the strings end to end, so that decoding copies many of them at once. A long
// string is preceded by its real length and is allocated alone.
type texts struct{}

func (texts) hash(p address) uint64 { return xxh3.HashString(*(*string)(p)) }

func (texts) detach(c column, size, _ int) (int, error) {
	for i := range c.n {
		size += len(*cell[string](c, i))
	}
	return size, nil
}

func (texts) encode(dst []byte, c column) []byte {
	lengths := len(dst)
	dst = slices.Grow(dst, c.n)[:lengths+c.n]
	for i := range c.n {
		s := *cell[string](c, i)
		dst[lengths+i] = byte(min(len(s), long))
		if len(s) >= long {
			dst = appendVarint(dst, uint64(len(s)))
		}
		dst = append(dst, s...)
	}
	return dst
}

func (texts) decode(r *reader, c column) error {
	lengths, err := r.take(uint64(c.n))
	if err != nil {
		return err
	}
	for i := 0; i < len(lengths); {
		if lengths[i] == long {
			b, err := r.counted()
			if err != nil {
				return err
			}
			*cell[string](c, i) = string(b)
			i++
			continue
		}
		run, size := nextChunk(lengths[i:])
		b, err := r.take(size)
		if err != nil {
			return err
		}
		chunk, start := string(b), 0
		for _, length := range run {
			end := start + int(length)
			*cell[string](c, i) = chunk[start:end]
			start = end
			i++
		}
	}
	return nil
}

// nextChunk returns the leading lengths that share a chunk, and their sum.
func nextChunk(lengths []byte) (run []byte, size uint64) {
	for i, length := range lengths {
		if length == long || size+uint64(length) > chunkSize {
			return lengths[:i], size
		}
		size += uint64(length)
	}
	return lengths, size
}
