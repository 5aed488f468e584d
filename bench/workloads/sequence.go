package main

import (
	"strconv"

	"github.com/stormcell-io/stormcell/storm"
)

// sequence emits a value for each number from 0, and keeps its position.
type sequence[T any] struct {
	meter *meter
	value func(n uint64) T
	tally func(emitted uint64) tally
	next  uint64
}

func newSequence[T any](value func(n uint64) T, tally func(emitted uint64) tally) func(*storm.Task) (*sequence[T], error) {
	return func(t *storm.Task) (*sequence[T], error) {
		m, err := newMeter(t)
		return &sequence[T]{meter: m, value: value, tally: tally}, err
	}
}

func (s *sequence[T]) Next(out *storm.SpoutOut[T]) error {
	out.Emit(s.value(s.next))
	s.next++
	return nil
}

func (s *sequence[T]) Prepare(storm.Epoch) ([]byte, error) {
	return strconv.AppendUint(nil, s.next, 10), nil
}

func (s *sequence[T]) Restore(from storm.Restored) (err error) {
	if len(from.Saved) > 0 {
		s.next, err = strconv.ParseUint(string(from.Saved[s.meter.task.Index]), 10, 64)
	}
	return err
}

func (s *sequence[T]) Close() error { return s.meter.close("sent", s.tally(s.next)) }
