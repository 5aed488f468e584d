package runtime

import (
	"slices"

	"github.com/stormcell-io/stormcell/internal/frame"
)

// batchBytes is the size at which a batch is sealed, however few tuples it has.
const batchBytes = 128 << 10

// batch is a [typedBatch] of any type.
type batch interface {
	head() *batchHead
	encode(dst []byte) []byte
	recycle()
}

type batchHead struct {
	runs   []frame.Run
	tuples int
	bytes  int
}

// weight is the credit that the batch takes, so that a few huge tuples count as many batches.
func (h *batchHead) weight() int { return 1 + h.bytes/(2*batchBytes) }

func (h *batchHead) head() *batchHead { return h }

type typedBatch[T any] struct {
	batchHead
	items  []T
	stream *Stream[T]
}

func (s *Stream[T]) newBatch() *typedBatch[T] {
	if b, ok := s.batches.Get().(*typedBatch[T]); ok {
		// Clearing it here, not on recycling, brings its memory into this core's cache in one sweep.
		clear(b.items)
		clear(b.runs)
		b.items, b.batchHead = b.items[:0], batchHead{runs: b.runs[:0]}
		return b
	}
	return &typedBatch[T]{stream: s}
}

func (b *typedBatch[T]) encode(dst []byte) []byte { return b.stream.Plan.Append(dst, b.items) }

func (b *typedBatch[T]) recycle() { b.stream.batches.Put(b) }

// decode makes a batch from what follows the head of a data frame.
func (s *Stream[T]) decode(tuples int, src []byte) (b *typedBatch[T], err error) {
	b = s.newBatch()
	if b.runs, src, err = frame.ParseRuns(b.runs, src, tuples); err != nil {
		return nil, err
	}
	b.tuples, b.items = tuples, slices.Grow(b.items, tuples)[:tuples]
	return b, s.Plan.Decode(b.items, src)
}
