package window_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
	"github.com/stormcell-io/stormcell/storm/window"
)

func TestOneTupleDoesNotRewriteItsWindow(t *testing.T) {
	var queue stormtest.Queue[[]byte]
	var sizes *stormtest.Collected[int]
	stormtest.Drive(t, func(t *storm.Topology) error {
		timed := window.ProcessingTime(storm.AddSpout(t, "in", queue.Open))
		sizes = stormtest.Collect(window.AddFunc(timed.Global(), "size", window.Sliding(time.Hour, time.Second),
			func(w window.Window[window.NoKey, []byte], out *storm.Out[int]) error {
				out.Emit(len(w.All()))
				return nil
			}).Global(), "sizes")
		return nil
	}, func(c *stormtest.Cluster) {
		for range 2000 {
			queue.Send(make([]byte, 100))
		}
		c.Advance(5500 * time.Millisecond)
		for range 3 {
			queue.Send(make([]byte, 100))
			c.Advance(time.Second)
			if k := c.Checkpoints(); k.WrittenBytes == 0 || k.WrittenBytes > k.TotalBytes/100 {
				t.Errorf("a checkpoint wrote %d of %d bytes", k.WrittenBytes, k.TotalBytes)
			}
		}
		c.Advance(2 * time.Second)
	})
	if got := sizes.Values(); got[len(got)-1] != 2003 {
		t.Errorf("the sizes are %v", got)
	}
}

func TestQuietKeysAreForgotten(t *testing.T) {
	var queue stormtest.Queue[int]
	stormtest.Drive(t, func(t *storm.Topology) error {
		in := window.By(window.ProcessingTime(storm.AddSpout(t, "in", queue.Open)), func(n int) int { return n })
		window.Count(in, "sessions", window.Sessions(5*time.Second))
		window.AddFunc(in, "sliding", window.Sliding(6*time.Second, 2*time.Second), func(window.Window[int, int], *storm.Out[int]) error { return nil })
		return nil
	}, func(c *stormtest.Cluster) {
		for n := range 2000 {
			queue.Send(n)
		}
		c.Advance(3 * time.Second)
		full := c.Checkpoints().TotalBytes
		c.Advance(10 * time.Second)
		if left := c.Checkpoints().TotalBytes; left > full/20 {
			t.Errorf("%d of %d bytes are left", left, full)
		}
	})
}

func TestStateOfAnotherShapeIsRefused(t *testing.T) {
	run := func(shape window.Shape, dir string) error {
		return storm.Run(t.Context(), func(t *storm.Topology) error {
			window.Count(keyed(t, "in", at(1, 2)...), "count", shape)
			return nil
		}, storm.WithSetting("topology.state.dir", dir))
	}
	dir := t.TempDir()
	for range 2 {
		if err := run(window.Tumbling(time.Minute), dir); err != nil {
			t.Fatal(err)
		}
	}
	if err := run(window.Sessions(time.Minute), dir); err == nil || !strings.Contains(err.Error(), "cannot become sessions") {
		t.Errorf("got %v", err)
	}
}

// strides has each of its tasks emit the times from 1 to 100 at a pace of its own.
func strides(task *storm.Task) (*paced, error) {
	p := &paced{pause: time.Duration(1+task.Index*task.Index) * 10 * time.Millisecond, index: task.Index}
	for i := range int64(100) {
		p.events = append(p.events, event{Key: "k", At: i + 1})
	}
	return p, nil
}

func TestEachSendingTaskIsAPartition(t *testing.T) {
	for executors := 1; executors <= 3; executors++ {
		var y tally
		stormtest.Drive(t, func(t *storm.Topology) error {
			return y.of(window.EventTime(storm.AddSpout(t, "in", strides, storm.Parallelism(executors), storm.Tasks(3)), "clock", event.time))
		}, func(c *stormtest.Cluster) {
			c.Advance(2500 * time.Millisecond)
			if len(y.counts.Values()) == 0 {
				t.Error("no window has closed")
			}
			c.Restart("clock")
			c.Finish()
		})
		y.expect(t, "10:30 20:30 30:30 40:30 50:30 60:30 70:30 80:30 90:30 100:30")
	}
}

func TestWindowsOfWindows(t *testing.T) {
	events := make([]event, 200)
	for i := range events {
		events[i] = event{Key: string(rune('a' + i%7)), At: int64(i + 1)}
	}
	var totals *stormtest.Collected[count]
	stormtest.Run(t, func(t *storm.Topology) error {
		counts := window.Count(keyed(t, "in", events...), "count", window.Tumbling(10*time.Second), storm.Parallelism(2))
		timed := window.EventTime(counts.Stream, "ends", func(c count) time.Time { return c.End })
		totals = stormtest.Collect(window.Aggregate(window.By(timed, func(count) string { return "" }), "total", window.Tumbling(100*time.Second),
			func(n *int64, c count) { *n += c.Value }, func(n *int64, more int64) { *n += more }).Global(), "totals")
		return nil
	})
	expect(t, "totals", spell(totals.Values()), "100:100", "200:100")
}

func TestPanicInAddLeavesNoTrace(t *testing.T) {
	var counts *stormtest.Collected[count]
	var panicked atomic.Bool
	stormtest.Run(t, func(t *storm.Topology) error {
		counts = stormtest.Collect(window.Aggregate(keyed(t, "in", at(1, 2, 3, 4)...), "count", window.Tumbling(10*time.Second),
			func(n *int64, e event) {
				if *n++; e.At == 3 && !panicked.Swap(true) {
					panic("half way")
				}
			}, func(n *int64, more int64) { *n += more }).Global(), "counts")
		return nil
	})
	expect(t, "counts", spell(counts.Values()), "10:4")
}
