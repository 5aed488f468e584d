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
	if t := b.tracks[key]; t != nil && t.draft.ready && t.draft.pane == b.paneEnd {
		b.addToDraft(t, v)
		return nil
	}
	return b.addToPane(key, v)
}

func (b *aggregator[K, T, A]) addToDraft(t *track[K, A], v T) {
	if !t.draft.filled {
		t.draft.filled = true
		b.drafted = append(b.drafted, t)
	}
	added := false
	defer func() {
		if !added {
			// A panic may have left the draft half changed. Touching state has that rolled back.
			b.cells.Ref(slot[K]{t.key, t.draft.pane})
		}
	}()
	b.addTo(&t.draft.value, v)
	added = true
}

func (b *aggregator[K, T, A]) addToPane(key K, v T) error {
	end := b.paneEnd
	pane := b.cells.Ref(slot[K]{key, end})
	t, err := b.track(key)
	if err != nil {
		return err
	}
	b.addTo(&pane.Value, v)
	if !pane.Filled {
		// A pane's end is also its id.
		pane.At, pane.Filled = end, true
		t.waiting.push(item{end, end})
		b.save(t)
	}
	if !t.draft.ready || t.draft.pane < end {
		t.commitDraft()
		t.draft.pane, t.draft.ready = end, true
	}
	return nil
}

func (b *aggregator[K, T, A]) emit(t *track[K, A], f frame) error {
	b.out.Emit(Result[K, A]{f.bounds(), t.key, t.totals.total(f, t.value, b.merge)})
	return nil
}
