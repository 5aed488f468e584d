package storm_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/stormcell-io/stormcell/storm"
)

type verses struct{ left []string }

func (v *verses) Next(out *storm.SpoutOut[string]) error {
	if len(v.left) == 0 {
		return storm.ErrEndOfInput
	}
	out.Emit(v.left[0])
	v.left = v.left[1:]
	return nil
}

type wordTally map[string]int

func (t wordTally) Process(word string) error {
	t[word]++
	return nil
}

func (t wordTally) Finish() error {
	fmt.Println(map[string]int(t))
	return nil
}

func Example() {
	// A program would pass build to storm.Main.
	build := func(t *storm.Topology) error {
		lines := storm.AddSpout(t, "verses", func(*storm.Task) (*verses, error) {
			return &verses{[]string{"water water everywhere", "nor any drop"}}, nil
		})
		words := storm.AddFunc(lines.Shuffle(), "split", func(line string, out *storm.Out[string]) error {
			for word := range strings.FieldsSeq(line) {
				out.Emit(word)
			}
			return nil
		}, storm.Parallelism(2))
		storm.AddSink(words.Global(), "tally", func(*storm.Task) (wordTally, error) { return wordTally{}, nil })
		return nil
	}
	if err := storm.Run(context.Background(), build); err != nil {
		log.Fatal(err)
	}
	// Output: map[any:1 drop:1 everywhere:1 nor:1 water:2]
}
