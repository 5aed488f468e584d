// Wordcount counts the words of a text file.
//
//	go run ./examples/wordcount -c input=FILE [-c output=FOLDER] [-c rate=LINES_PER_SECOND]
//	stormctl submit ./examples/wordcount wc -c input=FILE -c output=FOLDER -c topology.workers=3
//
// The folder's *.tsv files get one line for each word. Without a folder, the commonest words are printed.
package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stormcell-io/stormcell/connector/file"
	"github.com/stormcell-io/stormcell/storm"
)

func main() { storm.Main(wordCount) }

func wordCount(t *storm.Topology) error {
	t.Config.Require("input")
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
	tallies map[string]*tally
	changed []*tally
}

type tally struct {
	Total
	reported int
}

func newCounter(*storm.Task) (*counter, error) { return &counter{tallies: map[string]*tally{}}, nil }

func (c *counter) Process(w Word, _ *storm.Out[Total]) error {
	t := c.tallies[w.Text]
	if t == nil {
		// The word is a slice of a longer string, which the clone lets go.
		t = &tally{Total: Total{Word: strings.Clone(w.Text)}}
		c.tallies[t.Word] = t
	}
	if t.Count == t.reported {
		c.changed = append(c.changed, t)
	}
	t.Count++
	return nil
}

func (c *counter) Tick(out *storm.Out[Total]) error {
	for _, t := range c.changed {
		out.Emit(t.Total)
		t.reported = t.Count
	}
	c.changed = c.changed[:0]
	return nil
}

func (c *counter) Finish(out *storm.Out[Total]) error { return c.Tick(out) }

// ranking prints the commonest words at the end.
type ranking map[string]int

func newRanking(*storm.Task) (ranking, error) { return ranking{}, nil }

func (r ranking) Process(t Total) error {
	r[t.Word] = t.Count
	return nil
}

func (r ranking) Finish() error {
	words := slices.SortedFunc(maps.Keys(r), func(a, b string) int { return cmp.Or(r[b]-r[a], cmp.Compare(a, b)) })
	for _, word := range words[:min(len(words), 10)] {
		fmt.Printf("%7d  %s\n", r[word], word)
	}
	return nil
}
