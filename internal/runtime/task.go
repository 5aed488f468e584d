package runtime

import (
	"context"
	"errors"
	"log/slog"
)

// Task is one copy of a spout or bolt. Its methods are for its own goroutine, unless they say otherwise.
type Task struct {
	ID    int
	Index int // among its component's
	Log   *slog.Logger

	executor *executor
	hooks    Hooks
	inputs   []input     // of a bolt
	spout    *spoutState // of a spout
}

// Context ends when the worker is stopping.
func (t *Task) Context() context.Context { return t.executor.worker.ctx }

// TasksOf returns the ids of a component's tasks, in order.
func (t *Task) TasksOf(component string) []int { return t.executor.worker.atlas.tasksOf(component) }

// Do has the task's goroutine run fn between two other calls. It may be called from any goroutine.
func (t *Task) Do(fn func() error) {
	t.executor.errands.put(errand{t, fn})
}

type errand struct {
	task *Task
	run  func() error
}

// ReportError records an error and fails nothing. It may be called from any goroutine.
func (t *Task) ReportError(err error) {
	if err == nil || errors.Is(err, errStopping) {
		return
	}
	// A call that the stop itself cut short is no news.
	if errors.Is(err, context.Canceled) && t.Context().Err() != nil {
		return
	}
	t.executor.errors.add(t, err)
}

// call runs user code that is not handling a tuple. fn may be nil.
func (t *Task) call(fn func() error) error {
	if fn == nil {
		return nil
	}
	return t.executor.out.outcome(protect(fn))
}

func protect(fn func() error) (err error) {
	defer catch(&err)
	return fn()
}

// outcome returns the result of a call that returned err: a refused emit fails it too.
func (o *outbox) outcome(err error) error {
	if o.refusal != nil {
		err, o.refusal = errors.Join(o.refusal, err), nil
	}
	return err
}
