package storm

import (
	"errors"
	"fmt"

	"github.com/stormcell-io/stormcell/internal/codec"
	"github.com/stormcell-io/stormcell/internal/runtime"
	"github.com/stormcell-io/stormcell/internal/state"
)

var errUnbound = errors.New("this state is not ready: it must be a field of the struct that open returns a pointer to, " +
	"not behind an interface or a pointer with no `state` tag, and can be used from Restore on")

// table is a task's entries, filed under the right key groups.
type table[K comparable, V any] struct {
	entries *state.Table[K, V]
	task    *runtime.Task
}

func (t *table[K, V]) open(task *Task) (err error) {
	if t.entries != nil {
		return errors.New("it belongs to another task: have open return a new struct each time")
	}
	t.task = task.inner
	t.entries, err = state.NewTable[K, V]()
	return err
}

func (t *table[K, V]) ready() *state.Table[K, V] {
	if t.entries == nil {
		runtime.Abandon(Final(errUnbound))
	}
	return t.entries
}

// write returns k's entry, which is made if e is nil, marked as changed.
func (t *table[K, V]) write(k K, e *state.Entry[K, V]) *state.Entry[K, V] {
	group, known := t.task.Group()
	if e == nil {
		if !known {
			group = t.ownGroup(k)
		}
		t.task.Touch()
		return t.entries.Insert(k, group)
	}
	if known && e.Group() != group {
		runtime.Abandon(Final(fmt.Errorf("the state key %v is used under two grouping keys, which may come to run in "+
			"different tasks: make the grouping key part of it", k)))
	}
	t.change(e)
	return e
}

func (t *table[K, V]) change(e *state.Entry[K, V]) {
	t.task.Touch()
	t.entries.Change(e)
}

func (t *table[K, V]) delete(e *state.Entry[K, V]) {
	if e != nil {
		t.task.Touch()
		t.entries.Delete(e)
	}
}

// ownGroup returns the group that k has if it is a grouping key.
func (t *table[K, V]) ownGroup(k K) uint32 {
	whole, err := wholeKey[K]()
	if err != nil {
		runtime.Abandon(Final(err))
	}
	group := codec.KeyGroup(whole.Hash(&k))
	if !t.task.Owns(group) {
		runtime.Abandon(Final(fmt.Errorf("the state key %v is new, and no tuple says which grouping key it belongs to: "+
			"add it while handling one", k)))
	}
	return group
}

// wholeKey returns the hash of values that are used as keys.
func wholeKey[K comparable]() (*codec.Key[K], error) {
	plan, err := codec.For[K]()
	if err != nil {
		return nil, fmt.Errorf("its key cannot be hashed: %w", err)
	}
	if !plan.Flat() {
		return nil, fmt.Errorf("its key is a %s: use a string, a number, or a struct or array of those", plan.Type())
	}
	return plan.Key()
}
