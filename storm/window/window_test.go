package window_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
	"github.com/stormcell-io/stormcell/storm/window"
)

func keyed(t *storm.Topology, name string, events ...event) window.Input[string, event] {
	return window.By(window.EventTime(stormtest.Feed(t, name, events...), name+"-clock", event.time), event.key)
}

type ticking struct{}

func (ticking) Process(window.Window[string, event], *storm.Out[int]) error { return nil }
func (ticking) Tick() error                                                 { return nil }

func TestRefusals(t *testing.T) {
	shaped := func(shape window.Shape) func(*storm.Topology) {
		return func(t *storm.Topology) { window.Count(keyed(t, "in"), "w", shape) }
	}
	clocked := func(opts ...window.ClockOption) func(*storm.Topology) {
		return func(t *storm.Topology) { window.EventTime(stormtest.Feed[event](t, "in"), "w", event.time, opts...) }
	}
	minute := window.Tumbling(time.Minute)
	for want, build := range map[string]func(*storm.Topology){
		"its windows have no shape":      shaped(window.Shape{}),
		"its length is 0 tuples":         shaped(window.Tumbling(window.Tuples(0))),
		"its length is 10ns":             shaped(window.Tumbling(time.Duration(10))),
		"its slide is -1s":               shaped(window.Sliding(time.Minute, -time.Second)),
		"its gap is 0s":                  shaped(window.Sessions(0)),
		"its lag is -1s":                 clocked(window.Lag(-time.Second)),
		"its watermark interval is 0s":   clocked(window.WatermarkInterval(0)),
		"its idle limit is -1s":          clocked(window.IdleAfter(-time.Second)),
		"its longest jump is 0s":         clocked(window.MaxJump(0)),
		"it has CloseWhenIdle but is ne": clocked(window.IdleAfter(0), window.CloseWhenIdle()),
		"its inputs mix event time and processing time": func(t *storm.Topology) {
			window.Join(keyed(t, "left"), window.By(window.ProcessingTime(stormtest.Feed[event](t, "right")), event.key), "w", minute)
		},
		"its method Tick would never be called": func(t *storm.Topology) {
			window.AddBolt(keyed(t, "in"), "w", minute, func(*storm.Task) (ticking, error) { return ticking{}, nil })
		},
	} {
		err := storm.Run(context.Background(), func(t *storm.Topology) error { build(t); return nil })
		if err == nil || !strings.Contains(err.Error(), `bolt "w": `+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLateTuplesThatNobodyTakesAreReported(t *testing.T) {
	stormtest.Drive(t, func(t *storm.Topology) error {
		window.Count(keyed(t, "in", at(20, 21, 1, 2, 3)...), "count", window.Tumbling(time.Second))
		return nil
	}, func(c *stormtest.Cluster) {
		c.Finish()
		if got := strings.Join(c.Report()["count"].Errors, "\n"); !strings.Contains(got, "late tuples are in no window (3 so far)") {
			t.Errorf("its errors are %q", got)
		}
		expectNote(t, c, "count", "late tuples: 3")
	})
}

func TestWindowsOutlastTimeoutAndPendingCap(t *testing.T) {
	var byTime, thousands *stormtest.Collected[window.Result[window.NoKey, int64]]
	var queue stormtest.Queue[int]
	report := stormtest.Drive(t, func(t *storm.Topology) error {
		timed := window.ProcessingTime(storm.AddSpout(t, "in", queue.Open, storm.MaxPending(100)))
		byTime = stormtest.Collect(window.Count(timed.Global(), "minutes", window.Tumbling(2*time.Minute)).Global(), "by-time")
		thousands = stormtest.Collect(window.Count(timed.Global(), "thousand", window.Tumbling(window.Tuples(1000))).Global(), "thousands")
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(time.Second)
		queue.Send(make([]int, 2500)...)
		c.Advance(40 * time.Second)
		c.Restart("minutes")
		c.Advance(90 * time.Second)
	})
	values := func(results []window.Result[window.NoKey, int64]) (values []int64) {
		for _, r := range results {
			values = append(values, r.Value)
		}
		return values
	}
	expect(t, "by time", values(byTime.Values()), 2500)
	expect(t, "by count", values(thousands.Values()), 1000, 1000)
	if report["in"].TimedOut > 0 {
		t.Error(report)
	}
}

func TestProcessingTimePutsEachTupleInOneWindow(t *testing.T) {
	events := make([]event, 300)
	for i := range events {
		events[i] = event{Key: string(rune('a' + i%3)), ID: i}
	}
	for _, shape := range []window.Shape{window.Tumbling(100 * time.Millisecond), window.Sessions(40 * time.Millisecond), window.Tumbling(window.Tuples(7))} {
		var ids *stormtest.Collected[int]
		stormtest.Drive(t, func(t *storm.Topology) error {
			in := window.By(window.ProcessingTime(pace(t, "in", 10*time.Millisecond, events)), event.key)
			ids = stormtest.Collect(window.AddFunc(in, "slow", shape, func(w window.Window[string, event], out *storm.Out[int]) error {
				// This makes the timers of other windows late.
				time.Sleep(rand.N(60 * time.Millisecond))
				for _, e := range w.All() {
					out.Emit(e.ID)
				}
				return nil
			}, storm.Parallelism(2)).Global(), "ids")
			return nil
		}, func(c *stormtest.Cluster) {
			c.Advance(1500 * time.Millisecond)
			c.Restart("slow")
			c.Finish()
		})
		got := slices.Sorted(slices.Values(ids.Values()))
		if n := len(got); n != len(events) || len(slices.Compact(got)) != n {
			t.Errorf("%v: got %v", shape, got)
		}
	}
}

// runningSum works from what is new and what has expired, in state of its own.
type runningSum struct{ sums storm.State[string, int64] }

func (b *runningSum) Process(w window.Window[string, event], out *storm.Out[count]) error {
	sum := b.sums.Ref(w.Key)
	if w.First {
		*sum = 0
	}
	for _, e := range w.New() {
		*sum += e.At
	}
	for _, e := range w.Expired() {
		*sum -= e.At
	}
	out.Emit(count{Bounds: w.Bounds, Key: w.Key, Value: *sum})
	return nil
}

func TestBoltKeepsARunningSumAcrossGapsAndRescaling(t *testing.T) {
	var sums *stormtest.Collected[count]
	stormtest.Drive(t, func(t *storm.Topology) error {
		in := window.By(window.EventTime(pace(t, "in", time.Second, at(1, 6, 12, 51, 57, 101)), "clock", event.time), event.key)
		open := func(*storm.Task) (*runningSum, error) { return new(runningSum), nil }
		sums = stormtest.Collect(window.AddBolt(in, "sum", window.Sliding(10*time.Second, 5*time.Second), open).Global(), "sums")
		return nil
	}, func(c *stormtest.Cluster) {
		c.Advance(2900 * time.Millisecond)
		c.Rescale("sum", 3)
		c.Finish()
	}, storm.WithSetting("topology.state.checkpoint.interval.ms", 100))
	expect(t, "sums", spell(sums.Values()), "5:1", "10:7", "15:18", "20:12", "55:51", "60:108", "65:57", "105:101", "110:101")
}

func TestCostDoesNotGrowWithOverlap(t *testing.T) {
	events := make([]event, 2000)
	for i := range events {
		events[i] = event{Key: "k", At: int64(i)}
	}
	for _, shape := range []window.Shape{
		window.Sliding(500*time.Second, time.Second), window.Sliding(500*time.Second, window.Tuples(1)),
		window.Sliding(window.Tuples(500), time.Second), window.Sliding(window.Tuples(500), window.Tuples(1)),
	} {
		var calls atomic.Int64
		var counts *stormtest.Collected[count]
		stormtest.Run(t, func(t *storm.Topology) error {
			counts = stormtest.Collect(window.Aggregate(keyed(t, "in", events...), "count", shape,
				func(n *int64, _ event) { *n++; calls.Add(1) },
				func(n *int64, more int64) { *n += more; calls.Add(1) }).Global(), "counts")
			return nil
		})
		if got := counts.Values()[1500].Value; got != 500 || calls.Load() > 7*int64(len(events)) {
			t.Errorf("%v: a window has %d tuples, after %d calls", shape, got, calls.Load())
		}
	}
}

func TestJoins(t *testing.T) {
	users := []event{{Key: "ann", At: 1, ID: 1}, {Key: "bo", At: 2, ID: 2}, {Key: "ann", At: 3, ID: 3}, {Key: "di", At: 15, ID: 4}, {Key: "bo", At: 4, ID: 5}}
	orders := []event{{Key: "ann", At: 5, ID: 10}, {Key: "ann", At: 10, ID: 11}, {Key: "cy", At: 10, ID: 12}, {Key: "bo", At: 11, ID: 13}, {Key: "bo", At: 9, ID: 14}}
	var inner *stormtest.Collected[window.Pair[string, event, event]]
	var outer *stormtest.Collected[window.Pair[string, event, *event]]
	var lateLeft, lateRight *stormtest.Collected[event]
	stormtest.Run(t, func(t *storm.Topology) error {
		left, right, shape := keyed(t, "users", users...), keyed(t, "orders", orders...), window.Tumbling(10*time.Second)
		joined := window.Join(left, right, "inner", shape, storm.Parallelism(3))
		inner = stormtest.Collect(joined.Global(), "pairs")
		lateLeft, lateRight = stormtest.Collect(joined.LateLeft().Global(), "late-users"), stormtest.Collect(joined.LateRight().Global(), "late-orders")
		outer = stormtest.Collect(window.LeftJoin(left, right, "outer", shape, storm.Parallelism(2)).Global(), "padded")
		return nil
	})
	var got []string
	for _, p := range inner.Values() {
		got = append(got, fmt.Sprint(p.Key, " ", p.End.Unix(), p.Left.ID, p.Right.ID))
	}
	expect(t, "inner", got, "ann 10 1 10", "ann 10 1 11", "ann 10 3 10", "ann 10 3 11")
	got = nil
	for _, p := range outer.Values() {
		if p.Right == nil {
			got = append(got, fmt.Sprint(p.Left.ID, " alone"))
		} else {
			got = append(got, fmt.Sprint(p.Left.ID, p.Right.ID))
		}
	}
	expect(t, "left", canonical(got), "1 10", "1 11", "2 alone", "3 10", "3 11", "4 alone")
	expect(t, "late left", lateLeft.Values(), users[4])
	expect(t, "late right", lateRight.Values(), orders[4])
}
