package storm

import (
	"errors"
	"reflect"

	"github.com/stormcell-io/stormcell/internal/runtime"
)

// A Bolt turns tuples of one type into tuples of another. It may also have any of these methods, each with or
// without the argument:
//
//	Tick(*Out[O]) error    // called regularly: see TickEvery
//	Flush(*Out[O]) error   // called after a run of tuples, which are acked only if it succeeds
//	Finish(*Out[O]) error  // called when bounded input has ended; an error halts the bolt
//	Alarm(*Out[O]) error   // called when one of its Timers is due
//	Close() error          // called when the worker stops in good order
//
// Flush lets a bolt gather tuples and write them together. It comes as soon as no more input is waiting, so batches
// grow with the load. If it fails, the bolt should drop what it has gathered, since those tuples will come again.
//
// What Flush emits is anchored to all the tuples that it flushes. What the others emit is anchored to nothing, unless
// they use [Out.EmitAnchored]. After Finish there are no more ticks or alarms.
//
// A bolt keeps what must outlive a failure in fields of type [State].
type Bolt[I, O any] interface {
	Process(I, *Out[O]) error
}

// A Sink is a bolt that emits nothing. It may have the other methods of a [Bolt], without the argument.
type Sink[I any] interface {
	Process(I) error
}

// AddBolt adds a bolt with one input and one output. open is called once for each task.
func AddBolt[I, O any, B Bolt[I, O]](in Input[I], name string, open func(*Task) (B, error), opts ...BoltOption) Stream[O] {
	return addStep(in, name, open, func(b B, out *Out[O]) runtime.Handler[I] {
		return runtime.Handler[I]{Handle: func(v I) error { return b.Process(v, out) }}
	}, opts)
}

// AddFunc adds a bolt that is one function. All its tasks share the function, so it must keep no state.
func AddFunc[I, O any](in Input[I], name string, process func(I, *Out[O]) error, opts ...BoltOption) Stream[O] {
	return addStep(in, name, stateless, func(_ struct{}, out *Out[O]) runtime.Handler[I] {
		return runtime.Handler[I]{Handle: func(v I) error { return process(v, out) }}
	}, opts)
}

func addStep[I, O, B any](in Input[I], name string, open func(*Task) (B, error), handler func(B, *Out[O]) runtime.Handler[I], opts []BoltOption) Stream[O] {
	g := in.grouped()
	c := addBolt[B, O](g.from.source.topology, name, opts)
	g.subscribe(c)
	stream := newStream[O](c, DefaultStream)
	c.open = func(t *Task) (runtime.Hooks, error) {
		b, err := open(t)
		if err != nil {
			return runtime.Hooks{}, err
		}
		out := &Out[O]{runtime.NewWriter(t.inner, &stream.shared)}
		g.connect(t, handler(b, out))
		return boltHooks(c, t, reflect.ValueOf(b), out)
	}
	return stream
}

// AddSink adds a bolt with one input and no output. open is called once for each task.
func AddSink[I any, S Sink[I]](in Input[I], name string, open func(*Task) (S, error), opts ...BoltOption) {
	g := in.grouped()
	on(AddNode(g.from.source.topology, name, open, opts...), g, func(s S) func(I) error { return s.Process })
}

// AddSinkFunc adds a sink that is one function. All its tasks share the function.
func AddSinkFunc[I any](in Input[I], name string, process func(I) error, opts ...BoltOption) {
	g := in.grouped()
	on(AddNode(g.from.source.topology, name, stateless, opts...), g, func(struct{}) func(I) error { return process })
}

func stateless(*Task) (struct{}, error) { return struct{}{}, nil }

// A Node is a bolt with any number of inputs and outputs, which [On] and [Output] give it. Its tasks are values of
// type B, which may have the methods of a [Bolt] other than Process, without the argument.
type Node[B any] struct {
	*wiring[B]
}

// wiring is a component whose streams are added one by one.
type wiring[B any] struct {
	component *component
	connect   []func(*Task, B) error
}

// AddNode adds a bolt in its general form. open is called once for each task.
func AddNode[B any](t *Topology, name string, open func(*Task) (B, error), opts ...BoltOption) *Node[B] {
	w := &wiring[B]{component: addBolt[B, noOutput](t, name, opts)}
	w.openWith(open, func(t *Task, b B) (runtime.Hooks, error) {
		return boltHooks[noOutput](w.component, t, reflect.ValueOf(b), nil)
	})
	return &Node[B]{w}
}

func (w *wiring[B]) openWith(open func(*Task) (B, error), hooks func(*Task, B) (runtime.Hooks, error)) {
	w.component.open = func(t *Task) (runtime.Hooks, error) {
		b, err := open(t)
		for _, connect := range w.connect {
			if err == nil {
				err = connect(t, b)
			}
		}
		if err != nil {
			return runtime.Hooks{}, err
		}
		return hooks(t, b)
	}
}

// On gives a node an input, and the handler for its tuples, which is usually a method:
//
//	storm.On(join, users.Fields("ID"), (*Join).User)
func On[B, I any](n *Node[B], in Input[I], handle func(B, I) error) {
	on(n, in.grouped(), func(b B) func(I) error { return func(v I) error { return handle(b, v) } })
}

func on[B, I any](n *Node[B], g grouping[I], handler func(B) func(I) error) {
	g.subscribe(n.component)
	n.connect = append(n.connect, func(t *Task, b B) error {
		g.connect(t, runtime.Handler[I]{Handle: handler(b)})
		return nil
	})
}

// Output gives a node a named stream. field returns the address of an [Out] in the task's value, which is ready for
// use once open has returned:
//
//	pairs := storm.Output(join, "pairs", func(j *Join) *storm.Out[Pair] { return &j.pairs })
func Output[B, O any](n *Node[B], name string, field func(B) *Out[O]) Stream[O] {
	stream := newStream[O](n.component, name)
	n.connect = append(n.connect, func(t *Task, b B) error {
		return bind(func() *Out[O] { return field(b) }, Out[O]{runtime.NewWriter(t.inner, &stream.shared)})
	})
	return stream
}

// bind sets a field of a task's value.
func bind[F comparable](field func() *F, value F) error {
	var unset F
	if f := field(); f == nil || f != field() || *f != unset {
		return errors.New("each of its outputs needs a field of its own in each task's value: have open return a pointer to a new struct")
	}
	*field() = value
	return nil
}

func addBolt[B, O any](t *Topology, name string, opts []BoltOption) *component {
	c := t.add(name, false)
	for _, opt := range opts {
		opt.applyToBolt(&c.options)
	}
	c.inspect(reflect.TypeFor[B](), boltSignatures[O]())
	return c
}
