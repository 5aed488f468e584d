package window_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
	"github.com/stormcell-io/stormcell/storm/window"
)

const (
	aDay  = 24 * 3600
	aYear = 365 * aDay
)

// tally counts in tumbling windows of ten seconds.
type tally struct {
	counts *stormtest.Collected[count]
	late   *stormtest.Collected[event]
}

func (y *tally) of(timed window.Timed[event]) error {
	counts := window.Count(window.By(timed, event.key), "count", window.Tumbling(10*time.Second), storm.Parallelism(2))
	y.counts, y.late = stormtest.Collect(counts.Global(), "counts"), stormtest.Collect(counts.Late().Global(), "late")
	return nil
}

func (y *tally) expect(t *testing.T, counts string, late ...int64) {
	t.Helper()
	expect(t, "counts", spell(y.counts.Values()), strings.Fields(counts)...)
	expect(t, "late", times(y.late.Values()), late...)
}

func expectNote(t *testing.T, c *stormtest.Cluster, component, want string) {
	t.Helper()
	if got := strings.Join(c.Report()[component].Notes, "\n"); !strings.Contains(got, want) {
		t.Errorf("the notes of %s are %q, want %q", component, got, want)
	}
}

func TestLatenessAndJumps(t *testing.T) {
	const d, y = aDay, aYear
	for name, c := range map[string]struct {
		times  []int64
		counts string
		late   []int64
	}{
		"the lag itself is on time":   {[]int64{5, 12, 10, 9}, "10:2 20:1", []int64{9}},
		"before 1970":                 {[]int64{-15, -10, -9, 0, 1}, "-10:2 0:2 10:1", nil},
		"one event":                   {[]int64{y + 1}, "31536010:1", nil},
		"wild":                        {[]int64{1, 2, y, 3, 4, 5, 11}, "10:5 20:1", []int64{y}},
		"wild first":                  {[]int64{y, 1, 2, 3, 11}, "10:3 20:1", []int64{y}},
		"wild second":                 {[]int64{1, y, 2, 3, 11}, "10:3 20:1", []int64{y}},
		"wild last":                   {[]int64{1, 2, y}, "10:2", []int64{y}},
		"wild last but one":           {[]int64{1, 2, d, 3}, "10:3", []int64{d}},
		"a burst of wild":             {[]int64{1, 2, y, y, y, y, 3, 4, 5, 6}, "10:6", []int64{y, y, y, y}},
		"wildly early":                {[]int64{y + 1, 0, y + 2, y + 3, y + 4}, "31536010:4", []int64{0}},
		"beyond all times":            {[]int64{1, 9000 * y, -9000 * y, 2}, "10:2", []int64{9000 * y, -9000 * y}},
		"a gap":                       {[]int64{1, 2, y + 1, y + 2, y + 3}, "10:2 31536010:3", nil},
		"a gap before the last":       {[]int64{1, 2, d + 1}, "10:2 86410:1", nil},
		"a gap and a straggler":       {[]int64{1, 2, d + 1, 3, d + 2, d + 3}, "10:2 86410:3", []int64{3}},
		"a gap and a wild":            {[]int64{1, 2, d + 1, y, d + 2, d + 3, d + 4}, "10:2 86410:4", []int64{y}},
		"nothing but gaps":            {[]int64{d, 2 * d, 3 * d, 4 * d}, "86400:1 172800:1 259200:1 345600:1", nil},
		"a jump that is not too long": {[]int64{1, 2, 3000, 3, 4, 5}, "10:2 3000:1", []int64{3, 4, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			// The pause decides how many watermarks come between the tuples, and must decide nothing else.
			for _, pause := range []time.Duration{0, time.Second} {
				var y tally
				stormtest.Run(t, func(t *storm.Topology) error {
					return y.of(window.EventTime(pace(t, "events", pause, at(c.times...)), "clock", event.time, window.Lag(2*time.Second)))
				})
				y.expect(t, c.counts, c.late...)
			}
		})
	}
}

// live is a tally of events that a test sends as it goes.
type live struct {
	tally
	stormtest.Queue[event]
}

func (l *live) drive(t *testing.T, script func(*stormtest.Cluster), opts ...window.ClockOption) {
	t.Helper()
	stormtest.Drive(t, func(t *storm.Topology) error {
		return l.of(window.PartitionedEventTime(storm.AddSpout(t, "events", l.Open), "clock", event.time, event.partition, opts...))
	}, script)
}

func (l *live) send(partition int, times ...int64) {
	for _, t := range times {
		l.Send(event{Key: "k", At: t, Partition: partition})
	}
}

func TestWildTimestampLeavesNoTraceAfterRestart(t *testing.T) {
	var l live
	l.drive(t, func(c *stormtest.Cluster) {
		l.send(0, 1, 2, 50*aYear, 3)
		c.Advance(3 * time.Second)
		c.Restart("clock")
		l.send(0, 4, 5, 11)
		c.Advance(10 * time.Second)
		l.expect(t, "10:5", 50*aYear)

		c.Restart("clock")
		l.send(0, 10, 12, 21)
		c.Advance(10 * time.Second)
		l.expect(t, "10:5 20:2", 50*aYear, 10)
		expectNote(t, c, "clock", "1 late, 1 wild")
	})
}

func TestSilenceDecidesOnAJump(t *testing.T) {
	var l live
	l.drive(t, func(c *stormtest.Cluster) {
		// Nothing speaks for this one, however long the silence.
		l.send(0, aYear)
		c.Advance(2 * time.Minute)
		l.send(0, 1, 2, aDay+1, aDay+2)
		c.Advance(20 * time.Second)
		l.expect(t, "10:2", aYear)

		// The wall clock speaks for this one.
		l.send(0, time.Now().Unix())
		c.Advance(10 * time.Second)
		l.expect(t, "10:2 86410:2", aYear)

		// And against these.
		l.send(0, 50*aYear, 50*aYear)
		c.Advance(10 * time.Second)
		l.expect(t, "10:2 86410:2", aYear)
		l.send(0, time.Now().Unix())
		c.Advance(10 * time.Second)
		expect(t, "late", times(l.late.Values()), aYear, 50*aYear, 50*aYear)
	})
}

func TestSilentPartition(t *testing.T) {
	var l live
	l.drive(t, func(c *stormtest.Cluster) {
		l.send(0, 1, 2, 25)
		c.Advance(time.Second)
		l.send(1, 3, 4)
		for range 5 {
			l.send(0, 25)
			c.Advance(10 * time.Second)
		}
		l.expect(t, "")
		expectNote(t, c, "clock", "held by events[0] partition 1")

		l.send(0, 25)
		c.Advance(15 * time.Second)
		l.expect(t, "10:4")

		// It is on time by its own partition, but its window has gone, and a restart does not bring it back.
		c.Restart("count")
		l.send(1, 5, 22)
		c.Advance(5 * time.Minute)
		l.expect(t, "10:4", 5)
		expectNote(t, c, "clock", "all input idle")

		// The first to come back does not close the windows of the other.
		l.send(0, 45)
		c.Advance(2 * time.Second)
		l.send(1, 26, 45)
		c.Advance(10 * time.Second)
		l.expect(t, "10:4 30:9", 5)
	})
}

func TestCloseWhenIdle(t *testing.T) {
	var l live
	l.drive(t, func(c *stormtest.Cluster) {
		l.send(0, 1, 2)
		c.Advance(15 * time.Second)
		l.expect(t, "")
		c.Advance(10 * time.Second)
		l.expect(t, "10:2")
	}, window.IdleAfter(20*time.Second), window.CloseWhenIdle())
}

func TestInputThatNeverSpeaks(t *testing.T) {
	var y tally
	var loud, silent stormtest.Queue[event]
	stormtest.Drive(t, func(t *storm.Topology) error {
		return y.of(window.Union(
			window.EventTime(storm.AddSpout(t, "loud", loud.Open), "clock0", event.time),
			window.EventTime(storm.AddSpout(t, "silent", silent.Open), "clock1", event.time, window.IdleAfter(10*time.Second))))
	}, func(c *stormtest.Cluster) {
		loud.Send(at(1, 2, 11)...)
		c.Advance(8 * time.Second)
		y.expect(t, "")
		expectNote(t, c, "clock1", "held by silent[0]")
		c.Advance(8 * time.Second)
		y.expect(t, "10:2")
	})
}

func TestBlockedInputIsNotIdle(t *testing.T) {
	backlog := make([]event, 100_000)
	for i := range backlog {
		backlog[i] = event{Key: "k", At: 1, ID: i}
	}
	var y tally
	var ahead stormtest.Queue[event]
	stormtest.Drive(t, func(t *storm.Topology) error {
		behind := stormtest.Feed(t, "behind", backlog...)
		// Neither the clock nor the window can see that this bolt holds the spout up.
		storm.AddSinkFunc(behind.Shuffle(), "stuck", func(e event) error {
			if e.ID == 100 {
				time.Sleep(20 * time.Second)
			}
			return nil
		})
		idle := window.IdleAfter(3 * time.Second)
		return y.of(window.Union(
			window.EventTime(behind, "clock0", event.time, idle),
			window.EventTime(storm.AddSpout(t, "ahead", ahead.Open), "clock1", event.time, idle)))
	}, func(c *stormtest.Cluster) {
		for range 15 {
			ahead.Send(at(100)...)
			c.Advance(time.Second)
		}
		if sent := c.Report()["behind"].Emitted; sent == len(backlog) {
			t.Error("the spout was not held up")
		}
		ahead.End()
		c.Finish()
	})
	y.expect(t, "10:100000 100:15")
}

func TestDeactivatedInputIsNotIdle(t *testing.T) {
	var l live
	l.drive(t, func(c *stormtest.Cluster) {
		l.send(0, 1, 2)
		l.send(1, 101, 102)
		c.Advance(time.Second)
		c.Deactivate()
		l.send(0, 3)
		c.Advance(3 * time.Minute)
		c.Activate()
		l.End()
		c.Finish()
		l.expect(t, "10:3 110:2")
	})
}
