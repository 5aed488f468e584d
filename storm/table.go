package storm

import (
	"errors"
	"fmt"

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
			runtime.Abandon(Final(fmt.Errorf("the state key %v is new, and there is no grouping key to file it under: in a bolt with a "+
				"Fields or By input, add entries while handling a tuple of such an input, or inside a loop over All or Due", k)))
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
