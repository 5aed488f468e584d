package window

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/operator"
)

// A slot names the state entry of one item.
type slot[K comparable] struct {
	Key K
	ID  int64
}

// A cell is the state entry of one item: a tuple, or the aggregate of a pane.
type cell[C any] struct {
	At     int64
	Filled bool
	Value  C
}

// engine is the part of a task that all windowed steps share. It keeps a series for each key, and has each stepped
// by a timer, so that a watermark costs only what it makes due.
//
// Each item has a state entry of its own, so a checkpoint writes only those that have changed. The order among them
// is kept in memory, and is rebuilt on restore.
type engine[K comparable, C any] struct {
	cells       storm.State[slot[K], cell[C]] `state:"window-contents"`
	cursors     storm.State[K, cursor]        `state:"window-cursors"`
	eventTimers storm.EventTimers[K]          `state:"window-event-timers"`
	wallTimers  storm.Timers[K]               `state:"window-timers"`

	task      *storm.Task
	rules     rules
	eventTime bool
	merge     func(*C, C)
	deliver   func(*track[K, C], frame) error

	tracks map[K]*track[K, C]
	// drafted lists the tracks whose drafts may hold something.
	drafted []*track[K, C]
	// closed is how far windows have been delivered, also before a restart.
	closed int64
	late   lateCount
}

// A track is a key's series, joined to the key's state.
type track[K comparable, C any] struct {
	series
	key    K
	engine *engine[K, C]
	totals stacks[C]
	draft  draft[C]
}

func (t *track[K, C]) value(it item) C {
	c, _ := t.engine.cells.Peek(slot[K]{t.key, it.ID})
	return c.Value
}

func (t *track[K, C]) inArrivalOrder(items []item) []C {
	if !slices.IsSortedFunc(items, byArrival) {
		items = slices.SortedFunc(slices.Values(items), byArrival)
	}
	values := make([]C, len(items))
	for i, it := range items {
		values[i] = t.value(it)
	}
	return values
}

func (t *track[K, C]) drop(it item) { t.engine.cells.Delete(slot[K]{t.key, it.ID}) }

func (t *track[K, C]) fold(into, from item) {
	value := t.value(from)
	t.drop(from)
	t.engine.merge(&t.engine.cells.Ref(slot[K]{t.key, into.ID}).Value, value)
}

func (e *engine[K, C]) init(task *storm.Task, r rules, eventTime bool, deliver func(*track[K, C], frame) error) {
	r.repeats = !eventTime
	e.task, e.rules, e.eventTime, e.deliver = task, r, eventTime, deliver
	e.tracks, e.closed = map[K]*track[K, C]{}, beginning
}

var errNaN = storm.Final(errors.New("the key of a window holds a NaN, which equals nothing: give such tuples another key"))

func (e *engine[K, C]) track(key K) (*track[K, C], error) {
	t := e.tracks[key]
	if t == nil {
		t = &track[K, C]{series: newSeries(), key: key, engine: e}
		if e.tracks[key] = t; e.tracks[key] == nil {
			return nil, errNaN
		}
	}
	return t, nil
}

// now is the processing time of a tuple. Whatever the clock or a timer does, it never falls in a closed window.
func (e *engine[K, C]) now() int64 {
	now := time.Now().UnixNano()
	if !e.rules.timedSlide() {
		e.closed = max(e.closed, now)
		return e.closed
	}
	return max(now, e.closed+1)
}

// add takes in a tuple as an item of its own.
func (e *engine[K, C]) add(key K, at int64, value C) error {
	t, err := e.track(key)
	if err != nil {
		return err
	}
	it := t.add(at)
	e.cells.Put(slot[K]{key, it.ID}, cell[C]{At: at, Filled: true, Value: value})
	if !e.eventTime && !e.rules.timedSlide() {
		// No earlier tuple can come, so there is nothing to wait for.
		return e.advance(t, at)
	}
	if t.waiting[0] == it {
		e.save(t)
	}
	return nil
}

// advance delivers a key's windows up to a time.
func (e *engine[K, C]) advance(t *track[K, C], through int64) error {
	for at, ok := t.due(&e.rules); ok && at <= through; at, ok = t.due(&e.rules) {
		if f, ok := t.step(&e.rules, at, t); ok {
			if err := e.show(t, f); err != nil {
				return err
			}
		}
	}
	e.save(t)
	return nil
}

func (e *engine[K, C]) show(t *track[K, C], f frame) error {
	e.closed = max(e.closed, f.end)
	if err := e.deliver(t, f); err != nil {
		return fmt.Errorf("the window that ends at %s: %w", toTime(f.end).Format(time.RFC3339Nano), err)
	}
	t.release(&e.rules, f, t)
	return nil
}

// timers is what the two kinds have in common.
type timers[K comparable] interface {
	Set(K, time.Time)
	Cancel(K)
}

// save records a key's cursor and sets its timer, or forgets the key if it holds nothing.
func (e *engine[K, C]) save(t *track[K, C]) {
	var timer timers[K] = &e.wallTimers
	if e.eventTime {
		timer = &e.eventTimers
	}
	if at, ok := t.due(&e.rules); ok {
		timer.Set(t.key, toTime(at))
	} else {
		timer.Cancel(t.key)
	}
	if t.empty() {
		e.cursors.Delete(t.key)
		delete(e.tracks, t.key)
	} else {
		e.cursors.Put(t.key, t.cursor)
	}
}

// Watermark notes which windows can no longer be entered.
func (e *engine[K, C]) Watermark() error {
	if mark := operator.Watermark(e.task); e.eventTime && !mark.IsZero() && mark.Before(operator.EndOfTime) {
		e.closed = max(e.closed, mark.UnixNano())
	}
	return nil
}

// Alarm takes each key only as far as its timer, so that the task's windows come out in the order of their ends.
func (e *engine[K, C]) Alarm() error {
	e.commitDrafts()
	due := e.wallTimers.Due
	if e.eventTime {
		due = e.eventTimers.Due
	}
	for key, at := range due() {
		e.closed = max(e.closed, at.UnixNano())
		if err := e.advance(e.tracks[key], at.UnixNano()); err != nil {
			return err
		}
	}
	return nil
}

// Flush reports late tuples.
func (e *engine[K, C]) Flush() error {
	e.late.report(e.task, false)
	return nil
}

// Finish closes every window.
func (e *engine[K, C]) Finish() error {
	e.late.report(e.task, true)
	e.commitDrafts()
	e.rules.repeats = false
	for key := range e.cursors.All() {
		t := e.tracks[key]
		if err := e.advance(t, endOfTime); err != nil {
			return err
		}
		if f, ok := t.remainder(&e.rules, t); ok {
			if err := e.show(t, f); err != nil {
				return err
			}
		}
		t.evict(len(t.held), t)
		t.series = newSeries()
		e.save(t)
	}
	return nil
}
