package storm

import "github.com/stormcell-io/stormcell/internal/runtime"

// Key is the grouping key of the tuple that is being handled, and the state under it. See [AddKeyed].
type Key[K comparable, S any] struct {
	// Name is the key itself.
	Name  K
	state State[K, S]
}

// Get is [State.Get] for this key.
func (k *Key[K, S]) Get() (S, bool) { return k.state.Get(k.Name) }

// Put is [State.Put] for this key.
func (k *Key[K, S]) Put(v S) { *k.Ref() = v }

// Ref is [State.Ref] for this key.
func (k *Key[K, S]) Ref() *S {
	e := k.state.find(k.Name)
	if e == nil {
		return k.state.Ref(k.Name)
	}
	// The entry cannot be under another grouping key, so there is no need to work out which this is.
	k.state.table.change(e)
	return k.state.renew(e)
}

// Delete is [State.Delete] for this key.
func (k *Key[K, S]) Delete() { k.state.Delete(k.Name) }

// AddKeyed adds a bolt that is one function with one value of state for each key:
//
//	storm.AddKeyed(storm.By(words, Word.Lower), "count", func(k *storm.Key[string, int], w Word, out *storm.Out[Total]) error {
//		*k.Ref()++
//		return nil
//	})
//
// Its state is named "state", so a bolt with a [State] of that name can take over from it.
func AddKeyed[K comparable, T, S, O any](in Keyed[K, T], name string, process func(*Key[K, S], T, *Out[O]) error, opts ...BoltOption) Stream[O] {
	open := func(*Task) (*Key[K, S], error) { return new(Key[K, S]), nil }
	return addStep(in, name, open, func(k *Key[K, S], out *Out[O]) runtime.Handler[T] {
		return runtime.Handler[T]{Handle: func(v T) error {
			k.Name = in.key(v)
			return process(k, v, out)
		}}
	}, opts)
}

// warmable is a table that can be told which keys are coming.
type warmable[K comparable] interface {
	Cold() bool
	Warm([]K)
}

// warmer returns a preview that has the task's states fetch the entries of a batch from memory together, on the
// guess that they are stored under the grouping key.
func warmer[K comparable, T any](t *Task, key func(T) K) func([]T) {
	var coming []K
	return func(tuples []T) {
		coming = coming[:0]
		for _, table := range t.tables {
			if table, ok := table.(warmable[K]); ok && table.Cold() {
				for _, v := range tuples[len(coming):] {
					coming = append(coming, key(v))
				}
				table.Warm(coming)
			}
		}
	}
}
