package stormtest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/stormcell-io/stormcell/storm"
)

// Feed adds a spout that emits some values and ends. Under epochs it keeps its position.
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

// Open opens a task. Several tasks take the values in turn. One that is restarted starts from the first value, or
// under epochs from its position.
func (q *Queue[T]) Open(t *storm.Task) (*QueueReader[T], error) {
	return &QueueReader[T]{queue: q, task: t, next: t.Index}, nil
}

// QueueReader is a task of a [Queue].
type QueueReader[T any] struct {
	queue *Queue[T]
	task  *storm.Task
	next  int
}

// Next implements [storm.Spout].
func (r *QueueReader[T]) Next(out *storm.SpoutOut[T]) error {
	r.queue.mu.Lock()
	values, ended := r.queue.values, r.queue.ended
	r.queue.mu.Unlock()
	if r.next < len(values) {
		out.Emit(values[r.next])
		r.next += r.task.Count
	} else if ended {
		return storm.ErrEndOfInput
	}
	return nil
}

// Prepare saves the position.
func (r *QueueReader[T]) Prepare(storm.Epoch) ([]byte, error) {
	return []byte(strconv.Itoa(r.next)), nil
}

// Restore goes back to it.
func (r *QueueReader[T]) Restore(from storm.Restored) (err error) {
	switch len(from.Saved) {
	case 0:
	case r.task.Count:
		r.next, err = strconv.Atoi(string(from.Saved[r.task.Index]))
	default:
		err = errors.New("a queue's number of tasks cannot change")
	}
	return err
}

// Collected holds what a sink from [Collect] has received. It may be read while the topology runs.
type Collected[T any] struct {
	mu     sync.Mutex
	values []T
	tasks  []int
	count  int
	// Under epochs: what each task has prepared and not yet committed.
	prepared map[int]prepared[T]
}

// Collect adds a sink that keeps its tuples. Under epochs it shows them once they are committed, and exactly once.
func Collect[T any](in storm.Input[T], name string, opts ...storm.BoltOption) *Collected[T] {
	c := &Collected[T]{prepared: map[int]prepared[T]{}}
	storm.AddSink(in, name, func(t *storm.Task) (*collector[T], error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.count = max(c.count, t.Count)
		return &collector[T]{into: c, task: t.Index}, nil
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

func (c *Collected[T]) add(task int, values ...T) {
	c.values = append(c.values, values...)
	c.tasks = append(c.tasks, slices.Repeat([]int{task}, len(values))...)
}

type prepared[T any] struct {
	epoch  storm.Epoch
	values []T
}

// collector is a task of a [Collected]. What it saves in an epoch is the name of what it has prepared.
type collector[T any] struct {
	into    *Collected[T]
	task    int
	epochs  bool
	pending []T
}

func (c *collector[T]) Process(v T) error {
	if c.epochs {
		c.pending = append(c.pending, v)
		return nil
	}
	c.into.mu.Lock()
	defer c.into.mu.Unlock()
	c.into.add(c.task, v)
	return nil
}

func (c *collector[T]) Prepare(epoch storm.Epoch) ([]byte, error) {
	if len(c.pending) == 0 {
		return nil, nil
	}
	c.into.mu.Lock()
	defer c.into.mu.Unlock()
	c.into.prepared[c.task], c.pending = prepared[T]{epoch, c.pending}, nil
	return fmt.Append(nil, epoch), nil
}

func (c *collector[T]) Commit(epoch storm.Epoch) error {
	c.publish(c.task, fmt.Sprint(epoch))
	return nil
}

func (c *collector[T]) Restore(from storm.Restored) error {
	c.epochs = true
	for task, name := range from.Saved {
		c.publish(task, string(name))
	}
	return nil
}

func (c *collector[T]) publish(task int, name string) {
	c.into.mu.Lock()
	defer c.into.mu.Unlock()
	if p, ok := c.into.prepared[task]; ok && fmt.Sprint(p.epoch) == name {
		c.into.add(task, p.values...)
		delete(c.into.prepared, task)
	}
}
