package storm_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// everywhere runs a test with every edge local, with some, and with none.
func everywhere(t *testing.T, test func(*testing.T, storm.RunOption)) {
	for _, workers := range []int{1, 2, 100} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) { test(t, stormtest.Workers(workers)) })
	}
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func sorted[T cmp.Ordered](values []T) []T { return slices.Sorted(slices.Values(values)) }

func distinct[T cmp.Ordered](values []T) []T { return slices.Compact(sorted(values)) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func same[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %d values, %.200s; want %d, %.200s", what, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func mentions(t *testing.T, errs []string, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(errs, "\n"), want) {
		t.Errorf("the errors %q do not mention %q", errs, want)
	}
}

func pass[T any](v T, out *storm.Out[T]) error {
	out.Emit(v)
	return nil
}

// script is a bolt made of functions.
type script[I, O any] struct {
	task         *storm.Task
	process      func(*storm.Task, I, *storm.Out[O]) error
	tick, finish func(*storm.Out[O]) error
}

func (s script[I, O]) open(t *storm.Task) (*script[I, O], error) {
	s.task = t
	return &s, nil
}

func (s *script[I, O]) Process(v I, out *storm.Out[O]) error { return s.process(s.task, v, out) }
func (s *script[I, O]) Tick(out *storm.Out[O]) error         { return callIfSet(s.tick, out) }
func (s *script[I, O]) Finish(out *storm.Out[O]) error       { return callIfSet(s.finish, out) }

func callIfSet[O any](hook func(*storm.Out[O]) error, out *storm.Out[O]) error {
	if hook == nil {
		return nil
	}
	return hook(out)
}

// withTask is AddFunc for a function that needs its task.
func withTask[I, O any](in storm.Input[I], name string, process func(*storm.Task, I, *storm.Out[O]) error, opts ...storm.BoltOption) storm.Stream[O] {
	return storm.AddBolt(in, name, script[I, O]{process: process}.open, opts...)
}

// spoutFunc is a spout made of a function.
type spoutFunc[T any] func(*storm.SpoutOut[T]) error

func (f spoutFunc[T]) Next(out *storm.SpoutOut[T]) error { return f(out) }

func addSpout[T any](t *storm.Topology, name string, next func(*storm.SpoutOut[T]) error, opts ...storm.SpoutOption) storm.Stream[T] {
	return storm.AddSpout(t, name, func(*storm.Task) (spoutFunc[T], error) { return next, nil }, opts...)
}

// endless adds a spout that counts from 0.
func endless(t *storm.Topology, name string) storm.Stream[int] {
	n := 0
	return addSpout(t, name, func(out *storm.SpoutOut[int]) error {
		out.Emit(n)
		n++
		return nil
	})
}
