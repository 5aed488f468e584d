package storm_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stormcell-io/stormcell/storm"
	"github.com/stormcell-io/stormcell/storm/stormtest"
)

type wrongTick struct{}

func (wrongTick) Process(int) error { return nil }
func (wrongTick) Tick()             {}

type pointerClose struct{}

func (pointerClose) Process(int) error { return nil }
func (*pointerClose) Close() error     { return nil }

func TestMistakesAreNamedBeforeAnythingRuns(t *testing.T) {
	type secretive struct{ hidden int }
	type withChannel struct{ Inner []struct{ C chan int } }
	numbers := func(t *storm.Topology) storm.Stream[int] { return stormtest.Feed(t, "numbers", 1) }

	for _, c := range []struct {
		want  []string
		build func(*storm.Topology)
	}{
		{[]string{"has no spout"}, func(*storm.Topology) {}},
		{[]string{`two components are named "numbers"`}, func(t *storm.Topology) { stormtest.Collect(numbers(t).Global(), "numbers") }},
		{[]string{`bolt "sink"`, `"key"`, "Key"}, func(t *storm.Topology) {
			stormtest.Collect(stormtest.Feed(t, "items", item{}).Fields("key"), "sink")
		}},
		{[]string{`spout "odd"`, "Inner", "channel"}, func(t *storm.Topology) { stormtest.Feed(t, "odd", withChannel{}) }},
		{[]string{`spout "odd"`, "hidden", "unexported"}, func(t *storm.Topology) { stormtest.Feed(t, "odd", secretive{1}) }},
		{[]string{`spout "rows"`, "Declare"}, func(t *storm.Topology) { stormtest.Feed(t, "rows", storm.Row{}) }},
		{[]string{`bolt "sink"`, "Tick is a func()", "func() error"}, func(t *storm.Topology) {
			storm.AddSink(numbers(t).Global(), "sink", zero[wrongTick])
		}},
		{[]string{`bolt "sink"`, "Close has a pointer receiver"}, func(t *storm.Topology) {
			storm.AddSink(numbers(t).Global(), "sink", func(*storm.Task) (pointerClose, error) { return pointerClose{}, nil })
		}},
		{[]string{`bolt "pass"`, "no Tick method"}, func(t *storm.Topology) {
			storm.AddFunc(numbers(t).Global(), "pass", pass, storm.TickEvery(time.Second))
		}},
		{[]string{`bolt "pass"`, "parallelism is 0"}, func(t *storm.Topology) { storm.AddFunc(numbers(t).Global(), "pass", pass, storm.Parallelism(0)) }},
		{[]string{`bolt "pass"`, "cannot differ"}, func(t *storm.Topology) {
			storm.AddFunc(numbers(t).Global(), "pass", pass, storm.Set("topology.workers", 2))
		}},
		{[]string{"only a spout's streams"}, func(t *storm.Topology) {
			stormtest.Collect(storm.DeadLetters(storm.AddFunc(numbers(t).Global(), "pass", pass)).Global(), "dead")
		}},
		{[]string{"direct grouping and by another"}, func(t *storm.Topology) {
			s := numbers(t)
			stormtest.Collect(s.Direct(), "a")
			stormtest.Collect(s.Shuffle(), "b")
		}},
		{[]string{"loop, pass -> summary -> pass"}, func(t *storm.Topology) {
			node := storm.AddNode(t, "summary", zero[summary])
			storm.On(node, numbers(t).Global(), (*summary).Number)
			sums := storm.Output(node, "sums", func(s *summary) *storm.Out[int] { return &s.sums })
			storm.On(node, storm.AddFunc(sums.Global(), "pass", pass).Global(), (*summary).Number)
		}},
		{[]string{`bolt "echo"`, "have open return a *"}, func(t *storm.Topology) {
			storm.AddNode(t, "echo", func(*storm.Task) (struct{ s storm.State[int, int] }, error) { panic("not called") })
		}},
		{[]string{`bolt "b"`, `timers "t"`, "no Alarm"}, func(t *storm.Topology) { storm.AddNode(t, "b", zero[struct{ t storm.Timers[int] }]) }},
		{[]string{`bolt "b"`, `state "s"`, "channel"}, func(t *storm.Topology) { storm.AddNode(t, "b", zero[struct{ s storm.State[int, chan int] }]) }},
		{[]string{"hbase", "Stores"}, func(t *storm.Topology) {
			t.ExactlyOnce()
			t.Config.Set("topology.state.provider", "hbase")
		}},
		{[]string{"topology.wokers", "topology.workers"}, func(t *storm.Topology) { t.Config.Set("topology.wokers", 2) }},
		{[]string{"input is missing", "-c input="}, func(t *storm.Topology) { t.Config.Require("input") }},
		{[]string{"size", "big"}, func(t *storm.Topology) {
			t.Config.Set("size", "big")
			t.Config.Int("size", 0)
		}},
	} {
		err := storm.Run(t.Context(), func(t *storm.Topology) error { c.build(t); return nil }, quiet)
		for _, want := range c.want {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want it to mention %s", err, want)
			}
		}
	}
}
