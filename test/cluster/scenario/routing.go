package scenario

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"time"

	"github.com/stormcell-io/stormcell/storm"
)

// Fan is the number of tasks behind each grouping.
const Fan = 4

func groupings(t *storm.Topology) {
	s := storm.AddSpout(t, "numbers", newNumbers, storm.Parallelism(2))
	for name, in := range map[string]storm.Input[Message]{
		"shuffle": s.Shuffle(), "none": s.None(), "local": s.LocalOrShuffle(), "all": s.All(), "global": s.Global(),
		"fields": s.Fields("Key"), "by": storm.By(s, func(m Message) int { return m.Key }), "partial": s.PartialKey("Key"),
		"direct": storm.AddBolt(s.Shuffle(), "dealer", newDealer, storm.Parallelism(2)).Direct(),
		"custom": s.Custom(func(_ int, targets []int) func(Message) []int {
			return func(m Message) []int { return targets[:m.N%Fan] }
		}),
	} {
		addSink(in, name, Fan, record)
	}
}

type dealer []int

func newDealer(t *storm.Task) (dealer, error) { return t.TasksOf("direct"), nil }

func (d dealer) Process(m Message, out *storm.Out[Message]) error {
	out.To(d[m.Key%Fan]).Emit(message(m.N))
	return nil
}

type idle struct{}

func (idle) Next(*storm.SpoutOut[Message]) error { return nil }

// ticks has bolts with no input emit 0, 1, 2 and so on.
func ticks(t *storm.Topology) {
	s := storm.AddSpout(t, "idle", func(*storm.Task) (idle, error) { return idle{}, nil })
	open := func(*storm.Task) (*clock, error) { return new(clock), nil }
	addRemoteSink(storm.AddBolt(s.Shuffle(), "clock", open, storm.Parallelism(2), storm.TickEvery(20*time.Millisecond)), "tick", record)
}

type clock struct{ ticks int }

func (*clock) Process(Message, *storm.Out[Message]) error { return nil }

func (c *clock) Tick(out *storm.Out[Message]) error {
	out.Emit(message(c.ticks))
	c.ticks++
	return nil
}

// Sample is a value of every kind that a row can hold, as JSON.
const Sample = `{"big":9007199254740993,"list":[1.5,"é",null,true],"map":{"empty":[]}}`

func rows(t *storm.Topology) {
	s := storm.AddSpout(t, "numbers", newNumbers, storm.Parallelism(2))
	made := storm.AddFunc(s.Shuffle(), "rows", func(m Message, out *storm.Out[storm.Row]) error {
		sample := map[string]any{"big": int64(1<<53 + 1), "list": []any{1.5, "é", nil, true}, "map": map[string]any{"empty": []any{}}}
		out.Emit(storm.Row{Values: []any{m.N, m.Key, os.Getpid(), sample}})
		return nil
	}, storm.Parallelism(2))
	addSink(storm.Declare(made, "n", "key", "from", "sample").Fields("key"), "row", Fan, func(w witness, r storm.Row) error {
		sample, err := json.Marshal(r.Values[3])
		w.saw("row", Message{N: int(r.Values[0].(int64)), Key: int(r.Values[1].(int64)), From: int(r.Values[2].(int64)), Text: string(sample)})
		return err
	})
}

// Sizes are the lengths of the texts in the "sizes" scenario.
var Sizes = []int{10, 5 << 20, 17 << 20, 20}

// Filler returns a text of that length.
func Filler(length int) string { return strings.Repeat("0123456", length/7+1)[:length] }

// Checksum stands for a long text.
func Checksum(text string) string { return fmt.Sprint(len(text), crc32.ChecksumIEEE([]byte(text))) }

func sizes(t *storm.Topology) {
	t.Config.Set("count", len(Sizes))
	t.Config.Set("topology.max.attempts", 1)
	s := storm.AddSpout(t, "numbers", newNumbers)
	inflated := storm.AddFunc(s.Shuffle(), "inflate", func(m Message, out *storm.Out[Message]) error {
		m.From, m.Text = os.Getpid(), Filler(Sizes[m.N])
		out.Emit(m)
		return nil
	})
	addRemoteSink(inflated, "sink", func(w witness, m Message) error {
		m.Text = Checksum(m.Text)
		return record(w, m)
	})
	addGraveyard(s)
}
