package window

import "github.com/stormcell-io/stormcell/storm"

// A Pair is two tuples that have the same key and are in the same window.
type Pair[K comparable, L, R any] struct {
	Bounds
	Key   K
	Left  L
	Right R
}

// Joined is the stream that a join makes from tuples of types L and R.
type Joined[L, R, O any] struct {
	storm.Stream[O]
	lateLeft  func() storm.Stream[L]
	lateRight func() storm.Stream[R]
}

// LateLeft is [Output.Late] for the left input.
func (j Joined[L, R, O]) LateLeft() storm.Stream[L] { return j.lateLeft() }

// LateRight is [Output.Late] for the right input.
func (j Joined[L, R, O]) LateRight() storm.Stream[R] { return j.lateRight() }

// Join adds a bolt that emits every pair of a left and a right tuple in each window, in the order in which the left
// ones arrived and then the right. Windows that overlap repeat pairs. A counted length or slide counts both inputs.
func Join[K comparable, L, R any](left Input[K, L], right Input[K, R], name string, shape Shape, opts ...storm.BoltOption) Joined[L, R, Pair[K, L, R]] {
	return addJoin(left, right, name, shape, func(r *R) (match R, ok bool) {
		if r == nil {
			return match, false
		}
		return *r, true
	}, opts)
}

// LeftJoin is [Join], but also emits a left tuple that has no match, with a nil Right.
func LeftJoin[K comparable, L, R any](left Input[K, L], right Input[K, R], name string, shape Shape, opts ...storm.BoltOption) Joined[L, R, Pair[K, L, *R]] {
	return addJoin(left, right, name, shape, func(r *R) (*R, bool) { return r, true }, opts)
}

// either is a tuple of one input or the other.
type either[L, R any] struct {
	Left    L
	Right   R
	IsRight bool
}

func addJoin[K comparable, L, R, M any](left Input[K, L], right Input[K, R], name string, shape Shape, match func(*R) (M, bool), opts []storm.BoltOption) Joined[L, R, Pair[K, L, M]] {
	type bolt = joiner[K, L, R, M]
	if left.eventTime() != right.eventTime() {
		refuse(left.timed.topology, name, errMixedTime)
	}
	node := addNode(left.timed.topology, name, shape, func(task *storm.Task) (*bolt, error) {
		b := &bolt{match: match}
		b.init(task, rules{Shape: shape}, left.eventTime(), b.emit)
		return b, nil
	}, opts)
	engineOf := func(b *bolt) *engine[K, either[L, R]] { return &b.engine }
	return Joined[L, R, Pair[K, L, M]]{
		Stream: storm.Output(node, storm.DefaultStream, func(b *bolt) *storm.Out[Pair[K, L, M]] { return &b.out }),
		lateLeft: inlet[*bolt, K, L, either[L, R]]{
			engine: engineOf,
			late:   func(b *bolt) *lateOut[L] { return &b.lateLeft },
			take:   func(b *bolt, key K, at int64, v L) error { return b.add(key, at, either[L, R]{Left: v}) },
		}.connect(node, name, left, "late-left"),
		lateRight: inlet[*bolt, K, R, either[L, R]]{
			engine: engineOf,
			late:   func(b *bolt) *lateOut[R] { return &b.lateRight },
			take: func(b *bolt, key K, at int64, v R) error {
				return b.add(key, at, either[L, R]{Right: v, IsRight: true})
			},
		}.connect(node, name, right, "late-right"),
	}
}

type joiner[K comparable, L, R, M any] struct {
	engine[K, either[L, R]]
	// match gives a pair's Right for a tuple, or for nil if there is none, and says whether to emit the pair.
	match     func(*R) (M, bool)
	out       storm.Out[Pair[K, L, M]]
	lateLeft  lateOut[L]
	lateRight lateOut[R]
}

func (b *joiner[K, L, R, M]) emit(t *track[K, either[L, R]], f frame) error {
	var lefts []*L
	var rights []*R
	tuples := t.inArrivalOrder(f.all)
	for i := range tuples {
		if v := &tuples[i]; v.IsRight {
			rights = append(rights, &v.Right)
		} else {
			lefts = append(lefts, &v.Left)
		}
	}
	if len(rights) == 0 {
		rights = append(rights, nil)
	}
	bounds := f.bounds()
	for _, l := range lefts {
		for _, r := range rights {
			if right, ok := b.match(r); ok {
				b.out.Emit(Pair[K, L, M]{bounds, t.key, *l, right})
			}
		}
	}
	return nil
}
