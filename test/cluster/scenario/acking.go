package scenario

import (
	"errors"
	"fmt"
	"time"

	"github.com/stormcell-io/stormcell/storm"
)

// replayer is a [numbers] that hears of its failures.
type replayer struct {
	*numbers
	failed []int
}

func newReplayer(t *storm.Task) (*replayer, error) {
	s, err := newNumbers(t)
	return &replayer{numbers: s}, err
}

func (r *replayer) Next(out *storm.SpoutOut[Message]) error {
	if len(r.failed) == 0 {
		return r.numbers.Next(out)
	}
	m := message(r.failed[0])
	m.Text, r.failed = "again", r.failed[1:]
	out.EmitID(uint64(m.N), m)
	return nil
}

func (r *replayer) Fail(id uint64, cause error) {
	r.saw("fail", Message{N: int(id), Text: cause.Error()})
	r.failed = append(r.failed, int(id))
}

// anchors joins messages 2n and 2n+1, from the spouts of two workers, into n. Every fifth pair fails once.
func anchors(t *storm.Topology) {
	s := storm.AddSpout(t, "numbers", newReplayer, storm.Parallelism(2))
	open := func(t *storm.Task) (*pairer, error) { return &pairer{t, map[int]*storm.Held{}}, nil }
	addRemoteSink(storm.AddBolt(s.Global(), "pair", open), "judge", func(w witness, m Message) error {
		if m.N%5 == 0 && m.Text == "" {
			return errors.New("not this time")
		}
		return record(w, m)
	})
}

type pairer struct {
	task    *storm.Task
	waiting map[int]*storm.Held
}

func (p *pairer) Process(m Message, out *storm.Out[Message]) error {
	pair := message(m.N / 2)
	pair.Text = m.Text
	first := p.waiting[pair.N]
	if first == nil {
		p.waiting[pair.N] = p.task.Hold()
		return nil
	}
	delete(p.waiting, pair.N)
	out.EmitAnchored(pair, first)
	first.Ack()
	return nil
}

// held has other goroutines ack each message, a while after it has come.
func held(t *storm.Topology) {
	addRemoteSink(storm.AddSpout(t, "numbers", newNumbers, storm.MaxPending(100)), "sink", func(w witness, m Message) error {
		tuple := w.Hold()
		time.AfterFunc(200*time.Millisecond, func() {
			w.saw("release", m)
			tuple.Ack()
		})
		return nil
	})
}

// hoard never acks a message until it has been sent again.
func hoard(t *storm.Topology) {
	addRemoteSink(storm.AddSpout(t, "numbers", newReplayer), "sink", func(w witness, m Message) error {
		if m.Text == "" {
			w.Hold()
		}
		return record(w, m)
	})
}

// Poison is the message that always fails in the "poison" scenario.
const Poison = 7

func poison(t *storm.Topology) {
	s := storm.AddSpout(t, "numbers", newNumbers)
	addRemoteSink(s, "sink", func(w witness, m Message) error {
		if m.N == Poison {
			w.saw("attempt", m)
			return errors.New("indigestible")
		}
		return record(w, m)
	})
	if t.Config.Bool("dead.letters", false) {
		addGraveyard(s)
	}
}

func addGraveyard(s storm.Stream[Message]) {
	addSink(storm.DeadLetters(s).Shuffle(), "dead", 1, func(w witness, d storm.DeadLetter[Message]) error {
		d.Record.Text = fmt.Sprintf("%d at %s: %s", d.Attempts, d.Component, d.Cause)
		return record(w, d.Record)
	})
}

// SlowCall is the least time that the "slow" scenario's sink takes for a message.
const SlowCall = 10 * time.Millisecond

func slow(t *storm.Topology) {
	addRemoteSink(storm.AddSpout(t, "numbers", newNumbers), "sink", func(w witness, m Message) error {
		time.Sleep(SlowCall)
		return record(w, m)
	})
}

// secret is careless with the settings "db.password" and "db.url" in a log line, an error and a panic.
func secret(t *storm.Topology) {
	addRemoteSink(storm.AddSpout(t, "numbers", newReplayer), "sink", func(w witness, m Message) error {
		password, url := w.Config.String("db.password"), w.Config.String("db.url")
		w.Log.Info("connecting", "url", url, "with", password)
		switch {
		case m.Text != "":
			return record(w, m)
		case m.N == 0:
			return fmt.Errorf("%s refused %s", url, password)
		default:
			panic("choked on " + password)
		}
	})
}
