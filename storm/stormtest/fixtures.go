package stormtest

import (
	"slices"
	"sync"

	"github.com/stormcell-io/stormcell/storm"
)

// Feed adds a spout that emits some values and ends.
func Feed[T any](t *storm.Topology, name string, values ...T) storm.Stream[T] {
	q := new(Queue[T])
	q.Send(values...)
	q.End()
	return storm.AddSpout(t, name, q.Open)
}

// Queue is a spout that emits what a test sends to it, within 10 virtual milliseconds. Its zero value is ready for use:
//
//	var clicks stormtest.Queue[Click]
//	storm.AddSpout(t, "clicks", clicks.Open)
type Queue[T any] struct {
	mu     sync.Mutex
	values []T
	ended  bool
}

// Send queues values.
func (q *Queue[T]) Send(values ...T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.values = append(q.values, values...)
}

// End says that nothing more will be sent.
func (q *Queue[T]) End() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ended = true
}

// Open opens a task. Several tasks share the values among them, and one that is restarted starts after those that it
// has emitted.
func (q *Queue[T]) Open(*storm.Task) (*Queue[T], error) { return q, nil }

// Next implements [storm.Spout].
func (q *Queue[T]) Next(out *storm.SpoutOut[T]) error {
	v, ok, ended := q.take()
	if ok {
		out.Emit(v)
	} else if ended {
		return storm.ErrEndOfInput
	}
	return nil
}

func (q *Queue[T]) take() (v T, ok, ended bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if ok = len(q.values) > 0; ok {
		v, q.values = q.values[0], q.values[1:]
	}
	return v, ok, q.ended
}

// Collected holds what a sink from [Collect] has received. It may be read while the topology runs.
type Collected[T any] struct {
	mu     sync.Mutex
	values []T
	tasks  []int
	count  int
}

// Collect adds a sink that keeps its tuples.
func Collect[T any](in storm.Input[T], name string, opts ...storm.BoltOption) *Collected[T] {
	c := new(Collected[T])
	storm.AddSink(in, name, func(t *storm.Task) (collector[T], error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.count = t.Count
		return collector[T]{c, t.Index}, nil
	}, opts...)
	return c
}

// Values returns the tuples in order of arrival.
func (c *Collected[T]) Values() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.values)
}

// ByTask returns the tuples by the index of the task that received them.
func (c *Collected[T]) ByTask() [][]T {
	c.mu.Lock()
	defer c.mu.Unlock()
	byTask := make([][]T, c.count)
	for i, task := range c.tasks {
		byTask[task] = append(byTask[task], c.values[i])
	}
	return byTask
}

type collector[T any] struct {
	into *Collected[T]
	task int
}

func (c collector[T]) Process(v T) error {
	c.into.mu.Lock()
	defer c.into.mu.Unlock()
	c.into.values, c.into.tasks = append(c.into.values, v), append(c.into.tasks, c.task)
	return nil
}
