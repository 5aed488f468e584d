package window_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/window"
)

type view struct {
	Campaign string
	Millis   int64
}

// views emits a thousand tuples for each millisecond of event time, over a hundred keys.
type views struct {
	campaigns [100]string
	next, end int
}

func (s *views) Next(out *storm.SpoutOut[view]) error {
	for stop := min(s.next+256, s.end); s.next < stop; s.next++ {
		out.EmitUntracked(view{s.campaigns[s.next%len(s.campaigns)], int64(s.next / 1000)})
	}
	if s.next == s.end {
		return storm.ErrEndOfInput
	}
	return nil
}

func benchmark(b *testing.B, consume func(storm.Stream[view])) {
	b.ReportAllocs()
	err := storm.Run(b.Context(), func(t *storm.Topology) error {
		consume(storm.AddSpout(t, "views", func(*storm.Task) (*views, error) {
			s := &views{end: b.N}
			for i := range s.campaigns {
				s.campaigns[i] = fmt.Sprintf("%036d", i)
			}
			return s, nil
		}))
		return nil
	}, storm.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		b.Fatal(err)
	}
}

func campaign(v view) string { return v.Campaign }

// BenchmarkCount runs whole topologies. "no window" is the cost of the spout and one keyed edge.
func BenchmarkCount(b *testing.B) {
	b.Run("no window", func(b *testing.B) {
		benchmark(b, func(s storm.Stream[view]) {
			storm.AddSinkFunc(storm.By(s, campaign), "discard", func(view) error { return nil }, storm.Parallelism(2))
		})
	})
	for _, shape := range []window.Shape{
		window.Tumbling(10 * time.Second), window.Sliding(1000*time.Second, time.Second),
		window.Sliding(window.Tuples(1000), window.Tuples(10)), window.Sessions(time.Second),
	} {
		b.Run(shape.String(), func(b *testing.B) {
			benchmark(b, func(s storm.Stream[view]) {
				timed := window.EventTime(s, "clock", func(v view) time.Time { return time.UnixMilli(v.Millis) })
				window.Count(window.By(timed, campaign), "count", shape, storm.Parallelism(2))
			})
		})
	}
}
