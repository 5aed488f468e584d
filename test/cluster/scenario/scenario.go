// Package scenario holds the graphs of the cluster tests. Their tasks say what they see by appending an [Event] to
// the file that the "events" setting names.
//
// With two workers, a component with an even number of executors has half of them in each.
package scenario

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/stormcell-io/stormcell/storm"
)

var scenarios = map[string]func(*storm.Topology){
	"groupings": groupings, "ticks": ticks, "rows": rows, "sizes": sizes,
	"anchors": anchors, "held": held, "hoard": hoard, "poison": poison, "slow": slow, "secret": secret,
}

// Build builds the graph that the "scenario" setting names.
func Build(t *storm.Topology) error {
	build := scenarios[t.Config.String("scenario")]
	if build == nil {
		return fmt.Errorf("there is no scenario %q", t.Config.String("scenario"))
	}
	build(t)
	return nil
}

// Keys is the number of different values of [Message.Key].
const Keys = 37

// Message is a tuple that knows which process emitted it.
type Message struct {
	N, Key int
	From   int // a pid
	Text   string
}

func message(n int) Message { return Message{N: n, Key: n % Keys, From: os.Getpid()} }

func (m Message) remote() bool { return m.From != os.Getpid() }

// Event is something that a task saw.
type Event struct {
	What       string
	Index, PID int // of the task
	Message
}

// Crossed reports whether the message came from another process.
func (e Event) Crossed() bool { return e.From != e.PID }

// witness writes a task's events. Each is one append, so the file has the events of all processes in their true order.
type witness struct {
	*storm.Task
	events *os.File
}

func newWitness(t *storm.Task) (witness, error) {
	events, err := os.OpenFile(t.Config.String("events"), os.O_WRONLY|os.O_APPEND, 0)
	return witness{t, events}, err
}

func (w witness) saw(what string, m Message) {
	w.ReportError(json.NewEncoder(w.events).Encode(Event{what, w.Index, os.Getpid(), m}))
}

// numbers is a spout whose tasks share the messages from 0 up to the "count" setting.
type numbers struct {
	witness
	next, count int
}

func newNumbers(t *storm.Task) (*numbers, error) {
	w, err := newWitness(t)
	return &numbers{w, t.Index, t.Config.Int("count", 0)}, err
}

func (s *numbers) Next(out *storm.SpoutOut[Message]) error {
	if s.next >= s.count {
		return storm.ErrEndOfInput
	}
	s.saw("emit", message(s.next))
	out.EmitID(uint64(s.next), message(s.next))
	s.next += s.Count
	return nil
}

func (s *numbers) Ack(id uint64) { s.saw("ack", message(int(id))) }

// sink is a function with a witness.
type sink[T any] struct {
	witness
	process func(witness, T) error
}

func (s sink[T]) Process(v T) error { return s.process(s.witness, v) }

func addSink[T any](in storm.Input[T], name string, executors int, process func(witness, T) error) {
	storm.AddSink(in, name, func(t *storm.Task) (sink[T], error) {
		w, err := newWitness(t)
		return sink[T]{w, process}, err
	}, storm.Parallelism(executors))
}

// record is a sink's function that notes each message under the component's name.
func record(w witness, m Message) error {
	w.saw(w.Component, m)
	return nil
}

// addRemoteSink adds a sink that processes each message once, in the other of two workers than the one that sent it.
func addRemoteSink(s storm.Stream[Message], name string, process func(witness, Message) error) {
	addSink(s.All(), name, 2, func(w witness, m Message) error {
		if !m.remote() {
			return nil
		}
		return process(w, m)
	})
}
