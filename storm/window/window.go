package window

import (
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/stormcell-io/stormcell/storm"
)

// Bounds are the times of a window, in UTC. It holds the tuples after Start, up to and including End.
//
// A session includes its Start too. A window whose length is counted has a zero Start. One whose slide is counted
// ends at the time of its latest tuple.
type Bounds struct{ Start, End time.Time }

func (f frame) bounds() Bounds {
	if f.start == beginning {
		return Bounds{End: toTime(f.end)}
	}
	return Bounds{toTime(f.start), toTime(f.end)}
}

// A Window is the tuples between two bounds. Its methods may be used until the call that was given it returns. Each
// makes a new slice, in order of arrival. The maps and slices inside the tuples are state, and must not be changed.
type Window[K comparable, T any] struct {
	Bounds
	Key K
	// First says that the window follows no other, so a running total starts from zero. That is so for each session,
	// and can be so for a key whose windows have been empty, since such a key is forgotten.
	First bool

	track *track[K, T]
	frame frame
}

// Len returns the number of tuples.
func (w Window[K, T]) Len() int { return len(w.frame.all) }

// All returns the tuples.
func (w Window[K, T]) All() []T { return w.track.inArrivalOrder(w.frame.all) }

// New returns the tuples that were not in the previous window.
func (w Window[K, T]) New() []T { return w.track.inArrivalOrder(w.frame.fresh) }

// Expired returns the tuples of the previous window that are not in this one, and those that fell between the two.
func (w Window[K, T]) Expired() []T { return w.track.inArrivalOrder(w.frame.expired) }

// A Bolt is given each window. It may have state of its own, as a [storm.Bolt] may, and a method Close() error.
type Bolt[K comparable, T, O any] interface {
	Process(Window[K, T], *storm.Out[O]) error
}

// AddFunc adds a bolt that calls a function with each window. All its tasks share the function.
func AddFunc[K comparable, T, O any](in Input[K, T], name string, shape Shape, process func(Window[K, T], *storm.Out[O]) error, opts ...storm.BoltOption) Output[T, O] {
	return AddBolt(in, name, shape, func(*storm.Task) (funcBolt[K, T, O], error) { return process, nil }, opts...)
}

type funcBolt[K comparable, T, O any] func(Window[K, T], *storm.Out[O]) error

func (f funcBolt[K, T, O]) Process(w Window[K, T], out *storm.Out[O]) error { return f(w, out) }

// AddBolt adds a bolt that is given each window. open is called once for each task.
func AddBolt[K comparable, T, O any, B Bolt[K, T, O]](in Input[K, T], name string, shape Shape, open func(*storm.Task) (B, error), opts ...storm.BoltOption) Output[T, O] {
	type bolt = presenter[K, T, O, B]
	refuse(in.timed.topology, name, checkHooks[B]())
	node := addNode(in.timed.topology, name, shape, func(task *storm.Task) (*bolt, error) {
		user, err := open(task)
		b := &bolt{user: user}
		b.init(task, rules{Shape: shape, reportsExpired: true, lingers: in.perTask}, in.eventTime(), b.present)
		return b, err
	}, opts)
	results := storm.Output(node, storm.DefaultStream, func(b *bolt) *storm.Out[O] { return &b.out })
	late := inlet[*bolt, K, T, T]{
		engine: func(b *bolt) *engine[K, T] { return &b.engine },
		late:   func(b *bolt) *lateOut[T] { return &b.lateOut },
		take:   (*bolt).add,
	}.connect(node, name, in, "late")
	return Output[T, O]{results, late}
}

// checkHooks refuses the methods that a plain bolt may have and a windowed one may not.
func checkHooks[B any]() error {
	for _, name := range []string{"Tick", "Flush", "Finish", "Alarm", "Watermark", "Restore", "Prepare", "Commit"} {
		if _, has := reflect.TypeFor[B]().MethodByName(name); has {
			return fmt.Errorf("its method %s would never be called, since it is windowed: move that work to a bolt behind it", name)
		}
	}
	return nil
}

type presenter[K comparable, T, O any, B Bolt[K, T, O]] struct {
	engine[K, T]
	user    B `state:"bolt"`
	out     storm.Out[O]
	lateOut lateOut[T]
}

func (b *presenter[K, T, O, B]) present(t *track[K, T], f frame) error {
	return b.user.Process(Window[K, T]{Bounds: f.bounds(), Key: t.key, First: f.first, track: t, frame: f}, &b.out)
}

func (b *presenter[K, T, O, B]) Close() error {
	if closer, ok := any(b.user).(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
