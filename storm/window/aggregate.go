package window

import "github.com/stormcell-io/stormcell/storm"

// A Result is the aggregate of one window.
type Result[K comparable, A any] struct {
	Bounds
	Key   K
	Value A
}

// Count adds a bolt that emits the number of tuples in each window.
func Count[K comparable, T any](in Input[K, T], name string, shape Shape, opts ...storm.BoltOption) Output[T, Result[K, int64]] {
	return Aggregate(in, name, shape, func(n *int64, _ T) { *n++ }, func(n *int64, more int64) { *n += more }, opts...)
}

// Aggregate adds a bolt that emits an aggregate of each window. It keeps aggregates in place of tuples, and its cost
// for a tuple does not grow with the number of windows that the tuple is in.
//
// The zero A stands for no tuples. add adds a tuple to an aggregate. merge adds to one aggregate the tuples of
// another, which is never empty; it must neither change that one nor keep its maps or slices. The result should not
// depend on the order of the tuples.
func Aggregate[K comparable, T, A any](in Input[K, T], name string, shape Shape, add func(*A, T), merge func(*A, A), opts ...storm.BoltOption) Output[T, Result[K, A]] {
	type bolt = aggregator[K, T, A]
	node := addNode(in.timed.topology, name, shape, func(task *storm.Task) (*bolt, error) {
		b := &bolt{addTo: add}
		b.init(task, rules{Shape: shape, folds: true}, in.eventTime(), b.emit)
		b.merge = merge
		return b, nil
	}, opts)
	results := storm.Output(node, storm.DefaultStream, func(b *bolt) *storm.Out[Result[K, A]] { return &b.out })
	late := inlet[*bolt, K, T, A]{
		engine: func(b *bolt) *engine[K, A] { return &b.engine },
		late:   func(b *bolt) *lateOut[T] { return &b.lateOut },
		take:   (*bolt).take,
	}.connect(node, name, in, "late")
	return Output[T, Result[K, A]]{results, late}
}

type aggregator[K comparable, T, A any] struct {
	engine[K, A]
	addTo   func(*A, T)
	out     storm.Out[Result[K, A]]
	lateOut lateOut[T]
	// The pane of the last tuple is most likely that of the next, which saves two divisions.
	paneStart, paneEnd int64
}

func (b *aggregator[K, T, A]) take(key K, at int64, v T) error {
	if b.rules.kind != timeByTime {
		// Its pane depends on the tuples around it, so it is folded into one when the watermark has passed.
		var single A
		b.addTo(&single, v)
		return b.add(key, at, single)
	}
	if at <= b.paneStart || at > b.paneEnd {
		b.paneStart, b.paneEnd = b.rules.pane(at)
	}
	pane := b.cells.Ref(slot[K]{key, b.paneEnd})
	b.addTo(&pane.Value, v)
	if pane.Filled {
		return nil
	}
	pane.At, pane.Filled = b.paneEnd, true
	return b.addPane(key, b.paneEnd)
}

func (b *aggregator[K, T, A]) emit(t *track[K, A], f frame) error {
	b.out.Emit(Result[K, A]{f.bounds(), t.key, t.totals.total(f, t.value, b.merge)})
	return nil
}
