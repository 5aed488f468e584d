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
// It is the fastest way to keep many keys, since it fetches those of the coming tuples from memory together. Its
// state is named "state", so a bolt with a [State] of that name can take over from it.
func AddKeyed[K comparable, T, S, O any](in Keyed[K, T], name string, process func(*Key[K, S], T, *Out[O]) error, opts ...BoltOption) Stream[O] {
	open := func(*Task) (*Key[K, S], error) { return new(Key[K, S]), nil }
	return addStep(in, name, open, func(k *Key[K, S], out *Out[O]) runtime.Handler[T] {
		var coming []K
		return runtime.Handler[T]{
			Preview: func(tuples []T) {
				coming = coming[:0]
				for _, v := range tuples {
					coming = append(coming, in.key(v))
				}
				k.state.table.entries.Warm(coming)
			},
			Handle: func(v T) error {
				k.Name = in.key(v)
				return process(k, v, out)
			},
		}
	}, opts)
}
