package storm

import (
	"iter"
	"time"

	"github.com/stormcell-io/stormcell/internal/runtime"
	"github.com/stormcell-io/stormcell/internal/state"
)

// Timers holds at most one timer for each key, on the wall clock. It is state, and is declared as [State] is. When a
// timer is due the bolt's Alarm method is called, which takes it from Due.
//
// Timers that are not due when bounded input ends do not hold up the end.
type Timers[K comparable] struct{ timers[K] }

func (t *Timers[K]) bind(task *Task) error { return t.open(task, false) }

// EventTimers is like [Timers], but a timer is due when the watermark has reached it. At the end of bounded input all
// are, before Finish is called.
type EventTimers[K comparable] struct{ timers[K] }

func (t *EventTimers[K]) bind(task *Task) error { return t.open(task, true) }

// timers keeps each time as its entry's deadline.
type timers[K comparable] struct {
	table     table[K, struct{}]
	eventTime bool
}

func (t *timers[K]) describe() (string, bool, error) {
	schema, err := state.Schema[K, struct{}]()
	return schema, true, err
}

func (t *timers[K]) open(task *Task, eventTime bool) error {
	if err := t.table.open(task); err != nil {
		return err
	}
	t.eventTime = eventTime
	task.inner.AddTable(t.table.entries)
	task.inner.AddAlarm(runtime.Alarm{EventTime: eventTime, Next: func() (int64, bool) {
		if e := t.table.entries.Earliest(); e != nil {
			return timeOf(e), true
		}
		return 0, false
	}})
	return nil
}

// A deadline of zero is none, so times up to zero are kept one lower.
func deadlineFor(at int64) int64 {
	if at <= 0 {
		return at - 1
	}
	return at
}

func timeOf[K comparable](e *state.Entry[K, struct{}]) int64 {
	if e.Deadline() < 0 {
		return e.Deadline() + 1
	}
	return e.Deadline()
}

// Set starts a key's timer, in place of any that it has.
func (t *timers[K]) Set(k K, at time.Time) {
	e := t.table.write(k, t.table.ready().Find(k))
	t.table.entries.SetDeadline(e, deadlineFor(runtime.UnixNanos(at)))
}

// Cancel stops a key's timer, if it has one.
func (t *timers[K]) Cancel(k K) { t.table.delete(t.table.ready().Find(k)) }

// Get returns the time of a key's timer.
func (t *timers[K]) Get(k K) (at time.Time, ok bool) {
	if e := t.table.ready().Find(k); e != nil {
		return time.Unix(0, timeOf(e)), true
	}
	return at, false
}

// Due removes and visits the timers that are due, earliest first. The loop's body may set timers and use state, as if
// it were handling the tuple that set the timer.
func (t *timers[K]) Due() iter.Seq2[K, time.Time] {
	return func(yield func(K, time.Time) bool) {
		entries, now := t.table.ready(), time.Now().UnixNano()
		if t.eventTime {
			now = t.table.task.Watermark()
		}
		for e := entries.Earliest(); e != nil && timeOf(e) <= now; e = entries.Earliest() {
			k, group, at := e.Key, e.Group(), time.Unix(0, timeOf(e))
			t.table.delete(e)
			if !t.table.task.Within(group, func() bool { return yield(k, at) }) {
				return
			}
		}
	}
}
