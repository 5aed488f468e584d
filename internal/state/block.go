package state

import (
	"encoding/binary"
	"errors"

	"github.com/stormcell-io/stormcell/internal/codec"
)

// The parts of a chunk, as the package comment lays them out.
const (
	magic      = "SCST"
	opPut      = 'P'
	opDelete   = 'D'
	opEnd      = 'E'
	maxRecords = 4096
)

// A block is some entries to put or to delete, held by columns.
type block[K comparable, V any] struct {
	format    *format[K, V]
	op        byte
	groups    []uint16
	keys      []K
	deadlines []int64 // empty if all are 0
	values    []V
}

// An encoder is a block of any type.
type encoder interface{ appendTo(dst []byte) []byte }

var int64s, _ = codec.For[int64]() // cannot fail

func appendHeader(dst []byte, schema string) []byte {
	dst = append(append(dst, magic...), version)
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(schema))), schema...)
}

func (b *block[K, V]) appendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, b.op), uint32(2*len(b.groups)))
	for _, group := range b.groups {
		dst = binary.LittleEndian.AppendUint16(dst, group)
	}
	dst = appendColumn(dst, b.format.keys, b.keys)
	if b.op == opPut {
		dst = appendColumn(dst, int64s, b.deadlines)
		dst = appendColumn(dst, b.format.values, b.values)
	}
	return dst
}

func appendColumn[T any](dst []byte, plan *codec.Plan[T], items []T) []byte {
	start := len(dst)
	dst = plan.Append(append(dst, 0, 0, 0, 0), items)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// A cursor consumes a chunk. Once that has run short, it returns only zeros.
type cursor struct {
	rest  []byte
	short bool
}

var errShort = errors.New("a chunk ends too soon")

func (c *cursor) take(n uint32) []byte {
	if c.short = c.short || uint64(n) > uint64(len(c.rest)); c.short {
		return nil
	}
	b := c.rest[:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) byte() byte {
	if b := c.take(1); !c.short {
		return b[0]
	}
	return 0
}

func (c *cursor) sized() []byte {
	if b := c.take(4); !c.short {
		return c.take(binary.LittleEndian.Uint32(b))
	}
	return nil
}

// header reads the start of a segment and returns its schema.
func (c *cursor) header() ([]byte, error) {
	start, v, schema := c.take(uint32(len(magic))), c.byte(), c.sized()
	switch {
	case string(start) == magic && v > version:
		return nil, laterFormat(int(v))
	case string(start) != magic || v != version:
		return nil, corrupt(errors.New("a chunk has no header"))
	case c.short:
		return nil, corrupt(errShort)
	}
	return schema, nil
}

// decoders read the columns of one stored schema.
type decoders[K comparable, V any] struct {
	keys   *codec.Decoder[K]
	values *codec.Decoder[V]
}

// read replaces b with the next block, or sets b.op to opEnd.
func (b *block[K, V]) read(c *cursor, d decoders[K, V]) (err error) {
	if b.op = c.byte(); b.op == opEnd {
		return nil
	}
	groups, keys := c.sized(), c.sized()
	var deadlines, values []byte
	if b.op == opPut {
		deadlines, values = c.sized(), c.sized()
	}
	n := len(groups) / 2
	if c.short {
		return errShort
	}
	if b.op != opPut && b.op != opDelete || n == 0 || n > maxRecords || len(groups) != 2*n {
		return errors.New("a block is malformed")
	}
	b.groups, b.deadlines = b.groups[:0], b.deadlines[:0]
	for i := range n {
		b.groups = append(b.groups, binary.LittleEndian.Uint16(groups[2*i:]))
	}
	if b.keys, err = d.keys.Decode(b.keys, n, keys); err != nil || b.op == opDelete {
		return err
	}
	if b.values, err = d.values.Decode(b.values, n, values); err != nil || len(deadlines) == 0 {
		return err
	}
	b.deadlines = append(b.deadlines, make([]int64, n)...)
	return int64s.Decode(b.deadlines, deadlines)
}
