package window_test

import (
	"context"
	"fmt"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
	"github.com/stormcell-io/stormcell/storm/window"
)

type Sale struct {
	Shop          string
	Second, Cents int64
}

func Example() {
	err := storm.Run(context.Background(), func(t *storm.Topology) error {
		sales := stormtest.Feed(t, "sales", Sale{"north", 10, 250}, Sale{"north", 70, 100}, Sale{"north", 55, 300})
		timed := window.EventTime(sales, "clock", func(s Sale) time.Time { return time.Unix(s.Second, 0) }, window.Lag(30*time.Second))
		takings := window.Aggregate(window.By(timed, func(s Sale) string { return s.Shop }), "takings", window.Tumbling(time.Minute),
			func(sum *int64, s Sale) { *sum += s.Cents },
			func(sum *int64, more int64) { *sum += more })
		storm.AddSinkFunc(takings.Global(), "print", func(r window.Result[string, int64]) error {
			fmt.Println(r.End.Format(time.TimeOnly), r.Key, r.Value)
			return nil
		})
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// 00:01:00 north 550
	// 00:02:00 north 100
}

func ExampleAddFunc() {
	err := storm.Run(context.Background(), func(t *storm.Topology) error {
		letters := window.ProcessingTime(stormtest.Feed(t, "letters", "a", "b", "c", "d", "e"))
		window.AddFunc(letters.Global(), "print", window.Sliding(window.Tuples(3), window.Tuples(2)),
			func(w window.Window[window.NoKey, string], _ *storm.Out[string]) error {
				fmt.Println(w.All(), w.New(), w.Expired())
				return nil
			})
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// [a b] [a b] []
	// [b c d] [c d] [a]
	// [d e] [e] [b c]
}
