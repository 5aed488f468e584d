package runtime

import (
	"github.com/stormcell-io/stormcell/internal/acker"
	"github.com/stormcell-io/stormcell/internal/frame"
)

// input is one task's handler for one stream.
type input interface {
	decode(tuples int, src []byte) (batch, error)
	// run handles tuples from the cursor on, until the batch ends, one fails or the executor is interrupted.
	run(b *bolt) error
}

type typedInput[T any] struct {
	stream *Stream[T]
	handle func(T) error
}

// Handle gives a bolt's task the handler of its next input.
func Handle[T any](t *Task, s *Stream[T], handle func(T) error) {
	in := &typedInput[T]{s, handle}
	if t.executor.settings.Debug {
		in.handle = func(v T) error {
			t.Log.Info("execute", "stream", s.Name, "tuple", v)
			err := handle(v)
			t.Log.Info("executed", "stream", s.Name, "error", err)
			return err
		}
	}
	t.inputs = append(t.inputs, in)
}

func (in *typedInput[T]) decode(tuples int, src []byte) (batch, error) {
	return in.stream.decode(tuples, src)
}

// cursor is a bolt's position in a batch.
type cursor struct {
	delivery
	task *Task
	runs []frame.Run
	// runs[run:nextRun] cover the tuple that is running, if they have been entered.
	run, nextRun int
	// The tuple to start next.
	tuple int
}

func (in *typedInput[T]) run(b *bolt) (err error) {
	defer catch(&err)
	c, o, handle := &b.cursor, &b.out, in.handle
	items := c.batch.(*typedBatch[T]).items
	for c.tuple < len(items) {
		for _, v := range items[c.tuple:c.enter(o)] {
			c.tuple++
			if err := handle(v); err != nil || o.interrupt.Load() {
				return err
			}
		}
		if o.holding {
			o.settle()
		} else {
			o.settleLocked()
		}
		c.run = c.nextRun
	}
	return nil
}

func (o *outbox) settleLocked() {
	o.lock()
	defer o.unlock()
	o.arm()
	o.settle()
}

// enter makes the trees of the next run the outbox's, and returns where the run ends.
func (c *cursor) enter(o *outbox) int {
	first := &c.runs[c.run]
	o.begin(first.Share)
	for c.nextRun = c.run + 1; c.nextRun < len(c.runs); c.nextRun++ {
		next := &c.runs[c.nextRun]
		if next.Start != first.Start {
			return next.Start
		}
		o.others = append(o.others, next.Share)
	}
	return c.Tuples
}

// leave ends a stretch of work, which may have stopped inside a run. If failed is set, the run's trees have been
// failed, and its other tuples go on outside any tree.
func (c *cursor) leave(o *outbox, failed bool) {
	if entered := c.runs[c.run:c.nextRun]; len(entered) > 0 {
		if failed {
			o.begin(acker.Share{})
			for i := range entered {
				entered[i].Share = acker.Share{}
			}
		}
		if c.tuple == c.Tuples || c.nextRun < len(c.runs) && c.tuple == c.runs[c.nextRun].Start {
			o.settle()
			c.run = c.nextRun
		} else {
			entered[0].Share = o.share
			for i, s := range o.others {
				entered[i+1].Share = s
			}
			c.nextRun = c.run
		}
	}
	o.begin(acker.Share{})
}
