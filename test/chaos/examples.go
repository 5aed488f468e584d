package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

var (
	wordCount = example{generate: generateText, compute: countWords, elastic: []string{"count", "report"}}
	windows   = example{generate: generateEvents, compute: countWindows, elastic: []string{"count", "counts"}}
)

func generateText(rng *rand.Rand, lines int) (text []byte) {
	words := rand.NewZipf(rng, 1.1, 1, 20_000)
	for range lines {
		for range rng.IntN(10) {
			text = fmt.Appendf(text, "wört%d%c", words.Uint64(), " \t"[rng.IntN(2)])
		}
		text = append(text, '\n')
	}
	return text
}

func countWords(input string) rows {
	counts := map[string]int{}
	for word := range strings.FieldsSeq(input) {
		counts[word]++
	}
	want := rows{}
	for word, count := range counts {
		want.add(".tsv", fmt.Sprintf("%s\t%d\n", word, count))
	}
	return want
}

// The defaults of examples/windows, in milliseconds.
const length, slide, lag = 10_000, 5_000, 2_000

// generateEvents puts a third of the events out of order, some of them by more than the lag. Times are coarse, so that
// many fall right on a window's bound or on the limit of lateness.
func generateEvents(rng *rand.Rand, lines int) (text []byte) {
	const grain = 50
	keys := rand.NewZipf(rng, 1.2, 1, 60)
	now := int64(1_700_000_000_000)
	for range lines {
		now += grain * rng.Int64N(2)
		at := now
		if rng.IntN(3) == 0 {
			at -= grain * rng.Int64N(lag/grain*5/4)
		}
		text = fmt.Appendf(text, "key%d %d\n", keys.Uint64(), at)
	}
	return text
}

func countWindows(input string) rows {
	type window struct {
		key string
		end int64
	}
	want, counts, highest := rows{}, map[window]int{}, int64(0)
	for line := range strings.Lines(input) {
		key, millis, _ := strings.Cut(strings.TrimSpace(line), " ")
		at, _ := strconv.ParseInt(millis, 10, 64) // generated
		if highest = max(highest, at); at < highest-lag {
			want.add(".late", line)
			continue
		}
		for end := (at + slide - 1) / slide * slide; end-length < at; end += slide {
			counts[window{key, end}]++
		}
	}
	for w, count := range counts {
		want.add(".tsv", fmt.Sprintf("%d\t%d\t%s\t%d\n", w.end-length, w.end, w.key, count))
	}
	return want
}
