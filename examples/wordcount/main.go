// Wordcount counts the words of a text file.
//
//	go run ./examples/wordcount -c input=FILE [-c output=FOLDER] [-c rate=LINES_PER_SECOND]
//	stormctl submit ./examples/wordcount wc -c input=FILE -c output=FOLDER -c topology.workers=3
//
// The folder's *.tsv files get one line for each word. Without a folder, the commonest words are printed.
// The counts are state, so they are exact through any crash or rebalance.
package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stormcell-io/stormcell/connector/file"
	"github.com/stormcell-io/stormcell/connector/redis"
	"github.com/stormcell-io/stormcell/storm"
)

func main() { storm.Main(wordCount) }

func wordCount(t *storm.Topology) error {
	t.Config.Require("input")
	t.Stores(redis.Store)
	lines := storm.AddSpout(t, "lines", file.Lines(t.Config.Path("input"), file.Rate(t.Config.Float("rate", 0))))
	words := storm.AddFunc(lines.Shuffle(), "split", split, storm.Parallelism(3))
	totals := storm.AddBolt(words.Fields("Text"), "count", newCounter,
		storm.Parallelism(3), storm.Tasks(5), storm.TickEvery(time.Second))

	if output := t.Config.Path("output"); output != "" {
		storm.AddSink(totals.Fields("Word"), "report", file.Table(output, Total.columns), storm.Parallelism(4))
	} else {
		storm.AddSink(totals.Global(), "report", newRanking)
	}
	return nil
}

// Word is a run of characters other than white space.
type Word struct{ Text string }

func split(line string, out *storm.Out[Word]) error {
	for text := range strings.FieldsSeq(line) {
		out.Emit(Word{text})
	}
	return nil
}

// Total is how often a word has been seen so far.
type Total struct {
	Word  string
	Count int
}

func (t Total) columns() []string { return []string{t.Word, strconv.Itoa(t.Count)} }

// counter passes on the totals that have changed, on each tick and at the end.
type counter struct {
	tallies storm.State[string, tally]
	changed []string
}

type tally struct {
	Count   int
	Changed bool
}

func newCounter(*storm.Task) (*counter, error) { return new(counter), nil }

func (c *counter) Process(w Word, _ *storm.Out[Total]) error {
	t := c.tallies.Ref(w.Text)
	t.Count++
	if !t.Changed {
		t.Changed = true
		c.changed = append(c.changed, w.Text)
	}
	return nil
}

// Restore works out again what is not state.
func (c *counter) Restore(storm.Restored) error {
	for word, t := range c.tallies.All() {
		if t.Changed {
			c.changed = append(c.changed, word)
		}
	}
	return nil
}

func (c *counter) Tick(out *storm.Out[Total]) error {
	for _, word := range c.changed {
		t := c.tallies.Ref(word)
		t.Changed = false
		out.Emit(Total{word, t.Count})
	}
	c.changed = nil
	return nil
}

func (c *counter) Finish(out *storm.Out[Total]) error { return c.Tick(out) }

// ranking prints the commonest words at the end.
type ranking struct {
	totals storm.State[string, int]
}

func newRanking(*storm.Task) (*ranking, error) { return new(ranking), nil }

func (r *ranking) Process(t Total) error {
	r.totals.Put(t.Word, t.Count)
	return nil
}

func (r *ranking) Finish() error {
	var totals []Total
	for word, count := range r.totals.All() {
		totals = append(totals, Total{word, count})
	}
	slices.SortFunc(totals, func(a, b Total) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Word, b.Word)) })
	for _, t := range totals[:min(len(totals), 10)] {
		fmt.Printf("%7d  %s\n", t.Count, t.Word)
	}
	return nil
}
