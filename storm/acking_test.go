package storm_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

// witness emits the ids from 0 to count-1 once each, and writes down what it hears and when.
type witness struct {
	count, next int
	started     time.Time

	mu    sync.Mutex
	heard []string
}

func (w *witness) open(*storm.Task) (*witness, error) {
	w.started = time.Now()
	return w, nil
}

func (w *witness) Next(out *storm.SpoutOut[int]) error {
	if w.next == w.count {
		return storm.ErrEndOfInput
	}
	out.EmitID(uint64(w.next), w.next)
	w.next++
	return nil
}

func (w *witness) Ack(id uint64)               { w.note(id, "ack") }
func (w *witness) Fail(id uint64, cause error) { w.note(id, cause) }

func (w *witness) note(id uint64, what any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = append(w.heard, fmt.Sprintf("%d at %v: %v", id, time.Since(w.started).Truncate(time.Second), what))
}

// hear runs a witness of count records into some bolts, and checks what it heard. Timeouts take 24 s.
func hear(t *testing.T, count int, bolts func(storm.Stream[int]), want []string, opts ...storm.RunOption) (report stormtest.Report) {
	t.Helper()
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		w := &witness{count: count}
		report = stormtest.Run(t, func(topology *storm.Topology) error {
			topology.Config.Set("topology.message.timeout.secs", 24)
			bolts(storm.AddSpout(topology, "witness", w.open))
			return nil
		}, append(opts, placement)...)
		same(t, "the spout heard", sorted(w.heard), want)
	})
	return report
}

var errBad = errors.New("bad")

func failOn(bad int) func(int) error {
	return func(n int) error {
		if n == bad {
			return errBad
		}
		return nil
	}
}

func TestATreeEndsWithItsLastTuple(t *testing.T) {
	hear(t, 1, func(s storm.Stream[int]) {
		fanned := storm.AddFunc(s.All(), "fan", func(_ int, out *storm.Out[int]) error {
			for n := range 4 {
				out.Emit(n)
			}
			return nil
		}, storm.Parallelism(2))
		storm.AddSinkFunc(fanned.Fields(), "quick", failOn(-1), storm.Parallelism(3))
		storm.AddSinkFunc(fanned.Global(), "slow", func(int) error {
			time.Sleep(time.Second)
			return nil
		})
	}, []string{"0 at 8s: ack"})
}

func TestErrorsAndPanicsFailOnlyTheirTree(t *testing.T) {
	report := hear(t, 4, func(s storm.Stream[int]) {
		passed := storm.AddFunc(s.Global(), "pass", func(n int, out *storm.Out[int]) error {
			if out.Emit(n); n == 1 {
				panic("after emitting")
			}
			return nil
		})
		storm.AddSinkFunc(passed.Global(), "sink", failOn(2))
	}, []string{"0 at 0s: ack", "1 at 0s: pass: panic: after emitting", "2 at 0s: sink: bad", "3 at 0s: ack"})
	mentions(t, report["pass"].Errors, "acking_test.go")
	equal(t, "pass", fmt.Sprint(report["pass"].Executed, report["pass"].Acked, report["pass"].Failed), "4 3 1")
}

func TestATreeWithNoReceiverIsComplete(t *testing.T) {
	hear(t, 2, func(storm.Stream[int]) {}, []string{"0 at 0s: ack", "1 at 0s: ack"})
}

func TestAnUnanchoredTupleFailsNothing(t *testing.T) {
	hear(t, 2, func(s storm.Stream[int]) {
		passed := storm.AddFunc(s.Global(), "pass", func(n int, out *storm.Out[int]) error {
			out.EmitUnanchored(1)
			out.Emit(n)
			return nil
		})
		storm.AddSinkFunc(passed.Global(), "sink", failOn(1))
	}, []string{"0 at 0s: ack", "1 at 0s: sink: bad"})
}

func TestMultiAnchoring(t *testing.T) {
	hear(t, 6, func(s storm.Stream[int]) {
		var held []*storm.Held
		sums := withTask(s.Global(), "triples", func(task *storm.Task, n int, out *storm.Out[int]) error {
			if n%3 < 2 {
				held = append(held, task.Hold())
				return nil
			}
			out.EmitAnchored(n/3, held...)
			for _, h := range held {
				h.Ack()
			}
			held = nil
			return nil
		})
		storm.AddSinkFunc(storm.AddFunc(sums.Global(), "pass", pass).Global(), "sink", func(n int) error {
			time.Sleep(time.Second)
			return failOn(1)(n)
		})
	}, []string{"0 at 1s: ack", "1 at 1s: ack", "2 at 1s: ack", "3 at 2s: sink: bad", "4 at 2s: sink: bad", "5 at 2s: sink: bad"})
}

func TestHolding(t *testing.T) {
	report := hear(t, 6, func(s storm.Stream[int]) {
		late := withTask(s.Global(), "hold", func(task *storm.Task, n int, out *storm.Out[int]) error {
			h := task.Hold()
			switch n {
			case 0:
				time.AfterFunc(3*time.Second, h.Ack)
			case 1:
				time.AfterFunc(5*time.Second, func() { h.Fail(errBad) })
			case 2: // forgotten
			case 3:
				time.AfterFunc(7*time.Second, func() {
					task.Do(func() error {
						out.EmitAnchored(n, h)
						h.Ack()
						return nil
					})
				})
			case 4:
				return errBad
			case 5:
				h.Ack()
				h.Ack()
			}
			return nil
		})
		storm.AddSinkFunc(late.Global(), "sink", failOn(3))
	}, []string{
		"0 at 3s: ack", "1 at 5s: hold: bad", "2 at 25s: the message timed out", "3 at 7s: sink: bad", "4 at 0s: hold: bad", "5 at 0s: ack",
	})
	mentions(t, report["hold"].Errors, "after it had been acked")
	equal(t, "tuples still held", report["hold"].Held, 1)
	equal(t, "timeouts", report["witness"].TimedOut, 1)
}

func TestResetTimeout(t *testing.T) {
	work := func(steps int) func(storm.Stream[int]) {
		return func(s storm.Stream[int]) {
			withTask(s.Global(), "slow", func(task *storm.Task, _ int, _ *storm.Out[int]) error {
				for range steps {
					time.Sleep(20 * time.Second)
					task.ResetTimeout()
				}
				return nil
			})
		}
	}
	hear(t, 1, work(4), []string{"0 at 1m20s: ack"})
	hear(t, 1, work(30), []string{"0 at 8m1s: the message timed out"})
}

func TestTimeoutsCanBeTurnedOff(t *testing.T) {
	hear(t, 1, func(s storm.Stream[int]) {
		storm.AddSinkFunc(s.Global(), "slow", func(int) error {
			time.Sleep(5 * time.Minute)
			return nil
		})
	}, []string{"0 at 5m0s: ack"}, storm.WithSetting("topology.enable.message.timeouts", false))
}

func TestTrackingOff(t *testing.T) {
	report := hear(t, 2, func(s storm.Stream[int]) {
		storm.AddSinkFunc(s.Global(), "sink", func(int) error {
			time.Sleep(time.Minute)
			return errBad
		})
	}, []string{"0 at 0s: ack", "1 at 0s: ack"}, storm.WithSetting("topology.acker.executors", 0))
	equal(t, "tuples executed", report["sink"].Executed, 2)
}

func TestMaxPending(t *testing.T) {
	hear(t, 5, func(s storm.Stream[int]) {
		withTask(s.Global(), "hold", func(task *storm.Task, _ int, _ *storm.Out[int]) error {
			time.AfterFunc(time.Second, task.Hold().Ack)
			return nil
		})
	}, []string{"0 at 1s: ack", "1 at 1s: ack", "2 at 2s: ack", "3 at 2s: ack", "4 at 3s: ack"},
		storm.WithSetting("topology.max.spout.pending", 2))
}

// batcher writes its tuples on Flush, and loses every third batch.
type batcher struct {
	gathered []int
	flushes  int
	written  *[]int
}

func (b *batcher) Process(n int) error {
	b.gathered = append(b.gathered, n)
	return nil
}

func (b *batcher) Flush() error {
	batch := b.gathered
	b.gathered = nil
	time.Sleep(20 * time.Millisecond)
	if b.flushes++; b.flushes%3 == 0 {
		return storm.Outage(errBad)
	}
	*b.written = append(*b.written, batch...)
	return nil
}

func TestNothingIsAckedBeforeItIsFlushed(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var written []int
		report := stormtest.Run(t, func(topology *storm.Topology) error {
			storm.AddSink(stormtest.Feed(topology, "numbers", upTo(20_000)...).Global(), "batcher",
				func(*storm.Task) (*batcher, error) { return &batcher{written: &written}, nil })
			return nil
		}, placement)
		same(t, "written", sorted(written), upTo(20_000))
		equal(t, "tuples acked", report["batcher"].Acked, 20_000)
		if report["batcher"].Failed == 0 {
			t.Error("no flush failed")
		}
	})
}

func TestRetriesAndDeadLetters(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var dead *stormtest.Collected[storm.DeadLetter[string]]
		attempts := map[string][]time.Duration{}
		report := stormtest.Run(t, func(topology *storm.Topology) error {
			start := time.Now()
			records := stormtest.Feed(topology, "records", "poison", "final", "outage", "good")
			storm.AddSinkFunc(records.Global(), "sink", func(record string) error {
				attempts[record] = append(attempts[record], time.Since(start).Round(10*time.Millisecond))
				switch {
				case record == "poison":
					return errBad
				case record == "final":
					return storm.Final(errBad)
				case record == "outage" && time.Since(start) < time.Minute:
					return fmt.Errorf("wrapped: %w", storm.Outage(errBad))
				}
				return nil
			})
			dead = stormtest.Collect(storm.DeadLetters(records).Global(), "dead")
			return nil
		}, placement)
		equal(t, "attempts at the poison", fmt.Sprint(attempts["poison"]), "[0s 50ms 150ms 350ms 750ms]")
		equal(t, "attempts during the outage", len(attempts["outage"]), 14)
		equal(t, "attempts at the good record", len(attempts["good"]), 1)
		same(t, "dead letters", dead.Values(), []storm.DeadLetter[string]{
			{Record: "final", Attempts: 1, Component: "sink", Cause: "bad"},
			{Record: "poison", Attempts: 5, Component: "sink", Cause: "bad"},
		})
		equal(t, "dead-lettered", report["records"].DeadLettered, 2)
	})
}

func TestWithNoDeadLetterStreamNothingIsDropped(t *testing.T) {
	stormtest.Drive(t, func(topology *storm.Topology) error {
		storm.AddSinkFunc(stormtest.Feed(topology, "numbers", upTo(100)...).Shuffle(), "sink", failOn(7))
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(10 * time.Minute)
		numbers := c.Report()["numbers"]
		equal(t, "acked", numbers.Acked, 99)
		equal(t, "retrying", numbers.Retrying, 1)
		if numbers.Failed < 60 || numbers.Failed > 70 {
			t.Errorf("%d attempts in ten minutes, want about one every ten seconds", numbers.Failed)
		}
	})
}

func TestARetrySendsWhatWasEmitted(t *testing.T) {
	var got [][]int
	stormtest.Run(t, func(topology *storm.Topology) error {
		lists := addSpout(topology, "lists", func(out *storm.SpoutOut[[]int]) error {
			list := []int{1}
			out.Emit(list)
			list[0] = -1
			return storm.ErrEndOfInput
		})
		storm.AddSinkFunc(lists.Global(), "sink", func(list []int) error {
			got = append(got, slices.Clone(list))
			list[0] = -2
			return failOn(1)(len(got))
		})
		return nil
	}, stormtest.Workers(1))
	equal(t, "attempts", fmt.Sprint(got), "[[1] [1]]")
}

func TestAnOversizedTupleFailsAlone(t *testing.T) {
	report := hear(t, 3, func(s storm.Stream[int]) {
		texts := storm.AddFunc(s.Global(), "grow", func(n int, out *storm.Out[string]) error {
			out.Emit(strings.Repeat("x", []int{5 << 20, 7 << 20, 1}[n]))
			return nil
		})
		stormtest.Collect(texts.Global(), "sink")
	}, []string{
		"0 at 0s: ack",
		`1 at 0s: grow: a tuple of 7340048 bytes on the stream "default" is over the limit of 6291456: emit smaller ones or raise topology.max.tuple.bytes`,
		"2 at 0s: ack",
	}, storm.WithSetting("topology.max.tuple.bytes", 6<<20))
	equal(t, "tuples received", report["sink"].Executed, 2)
}

// gatherer emits its tuples on Flush.
type gatherer struct{ gathered []int }

func (g *gatherer) Process(n int, _ *storm.Out[int]) error {
	g.gathered = append(g.gathered, n)
	return nil
}

func (g *gatherer) Flush(out *storm.Out[int]) error {
	for _, n := range g.gathered {
		out.Emit(n)
	}
	g.gathered = nil
	return nil
}

func TestWhatFlushEmitsIsAnchored(t *testing.T) {
	everywhere(t, func(t *testing.T, placement storm.RunOption) {
		var got []int
		calls := 0
		stormtest.Run(t, func(topology *storm.Topology) error {
			flushed := storm.AddBolt(stormtest.Feed(topology, "numbers", upTo(3000)...).Global(), "gather", zero[gatherer])
			storm.AddSinkFunc(flushed.Global(), "sink", func(n int) error {
				if calls++; calls == 1 || calls == 2000 {
					return errBad
				}
				got = append(got, n)
				return nil
			})
			return nil
		}, placement)
		same(t, "received", distinct(got), upTo(3000))
	})
}

func TestARecordThatCannotBeSentStillHasADeadLetter(t *testing.T) {
	for _, epochs := range []bool{false, true} {
		var got *stormtest.Collected[string]
		var dead *stormtest.Collected[storm.DeadLetter[string]]
		stormtest.Run(t, func(topology *storm.Topology) error {
			if epochs {
				topology.ExactlyOnce()
			}
			records := stormtest.Feed(topology, "records", strings.Repeat("x", 2000), "fits")
			got, dead = stormtest.Collect(records.Global(), "out"), stormtest.Collect(storm.DeadLetters(records).Global(), "dead")
			return nil
		}, storm.WithSetting("topology.max.tuple.bytes", 1024))
		same(t, "records", got.Values(), []string{"fits"})
		mentions(t, []string{fmt.Sprint(dead.Values())}, "over the limit of 1024")
	}
}
